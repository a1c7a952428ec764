"""Tells a language model's answer from the reasoning that it writes into the same text."""

import re

# Each tag that opens reasoning leads to the one that closes it. They are in lower case.
_CLOSING_TAGS = {
    **{
        f"<{name}>": f"</{name}>"
        for name in ("think", "thinking", "thought", "reasoning", "seed:think")
    },
    "[think]": "[/think]",  # Magistral
    "◁think▷": "◁/think▷",  # Kimi
    "<|begin_of_thought|>": "<|end_of_thought|>",  # OpenThinker
    "<|start_thinking|>": "<|end_thinking|>",  # Command
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",  # gpt-oss
}
_TAG = re.compile(
    "|".join(re.escape(tag) for pair in _CLOSING_TAGS.items() for tag in pair),
    re.IGNORECASE | re.ASCII,
)
_QUOTES = "`\"'"


def without_reasoning(text: str) -> str:
    return split_answer(text)[0]


def split_answer(text: str) -> tuple[str, int]:
    """The answer, and the place in `text` where it begins, which is the end if there is none."""
    spans = _answer_spans(text)
    if spans == [(0, len(text))]:
        return text, 0
    beginnings = (end - len(words) for start, end in spans if (words := text[start:end].lstrip()))
    return "".join(text[start:end] for start, end in spans).strip(), next(beginnings, len(text))


def began_in_reasoning(text: str) -> bool:
    """Whether its first tag closes reasoning. Some chat templates put the other in the prompt."""
    first = _TAG.search(text)
    return bool(first and first[0].lower() not in _CLOSING_TAGS and not _is_quoted(first))


def _answer_spans(text: str) -> list[tuple[int, int]]:
    spans, start = [], 0
    opening: re.Match[str] | None = None
    is_first_tag = True
    for tag in _TAG.finditer(text):
        name = tag[0].lower()
        if opening:
            if name == _CLOSING_TAGS[opening[0].lower()]:
                spans.append((start, opening.start()))
                start, opening = tag.end(), None
        elif not _is_quoted(tag):
            if name in _CLOSING_TAGS:
                opening = tag
            elif is_first_tag:
                start = tag.end()
        is_first_tag = False
    # A tag that is never closed opens reasoning at the start of a line. Elsewhere it is a word.
    if opening and not text[start : opening.start()].rpartition("\n")[2].strip():
        return [*spans, (start, opening.start())]
    return [*spans, (start, len(text))]


def _is_quoted(tag: re.Match[str]) -> bool:
    """An answer may speak of such tags, as in `<think>...</think>` or "</think>"."""
    text, start, end = tag.string, tag.start(), tag.end()
    before = text[start - 1 : start]
    if not before or before not in _QUOTES:
        return False
    return tag[0].lower() in _CLOSING_TAGS or text.startswith(before, end)
