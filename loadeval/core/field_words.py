"""A reply's fields and a case's labels as text, for people who do not read JSON."""

from collections.abc import Iterable, Mapping

from loadeval.messages.formatting import Language
from loadeval.messages.phrase import Text, name_of, phrase, render

# These are kept beside the labels and the replies, and say nothing of what was understood.
_NOT_SHOWN = ("class", "business", "source", "id", "session", "columns")


def fields_in_words(fields: Mapping[str, object], lang: Language) -> str:
    """A reply's text stands first and bare, and each other field has a line of its own."""
    text = fields.get("text")
    lines = [] if not text else [*map(str, text)] if isinstance(text, list) else [str(text)]
    for name, value in fields.items():
        if name == "turns" and isinstance(value, list):
            lines += by_turn((fields_in_words(labels, lang) for labels in value), lang)
        elif name not in ("text", *_NOT_SHOWN):
            words = value_in_words(value, lang)
            lines.append(
                render(phrase("line.of", name=name_of("field", name, lang), text=words), lang)
            )
    return "\n".join(lines)


def by_turn(texts: Iterable[str], lang: Language) -> list[str]:
    numbered = (phrase("sheet.turn", turn=n, text=text) for n, text in enumerate(texts, 1) if text)
    return [render(line, lang) for line in numbered]


def value_in_words(value: object, lang: Language) -> str:
    match value:
        case None | "" | []:
            return name_of("sheet", "nothing", lang)
        case bool():
            return name_of("sheet", "yes" if value else "no", lang)
        case {"entity": kind, **rest}:
            label = ".".join(
                str(part) for part in (kind, rest.get("group"), rest.get("role")) if part
            )
            span = f"[{rest.get('start')}:{rest.get('end')}]"
            return f"{label} = {value_in_words(rest.get('value', span), lang)}"
        case {"title": title, **rest} if rest.keys() <= {"payload"}:
            return str(title)
        case Mapping():
            pairs = [f"{name} = {value_in_words(held, lang)}" for name, held in value.items()]
            return _joined(pairs, lang) if pairs else value_in_words(None, lang)
        case list() | tuple():
            return _joined([_item(item, lang) for item in value], lang)
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _item(item: object, lang: Language) -> str:
    """A list inside a list is a triple, which must stay apart from the next."""
    words = value_in_words(item, lang)
    return f"({words})" if item and isinstance(item, list | tuple) else words


def _joined(texts: list[str], lang: Language) -> str:
    items: list[Text] = [*texts]
    return render(phrase("line.clauses", texts=items), lang)
