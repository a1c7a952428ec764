"""Finds the answer in one reply, and writes the keys that read such replies."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

from loadeval.demo.copied.credentials import looks_random
from loadeval.demo.copied.request import SESSION_NAME
from loadeval.scenario.placeholders import texts_in
from loadeval.targets.framing.base import NamedDocument
from loadeval.targets.framing.sse import SseFraming
from loadeval.targets.mapping import decoded, is_web_page
from loadeval.targets.path import compile_path, joined, json_in, quoted_key
from loadeval.targets.status import STATUS_TEXT, event_failure_tests, failure_tests

# The values of these keys say what sort of thing an object is, or who said it.
_SORT_KEYS = ("event", "type", "kind", "channel", "phase")
_SPEAKER_KEYS = ("role", "sender", "author", "from")
_ASIDE = (
    "reason|think|thought|analysis|tool|debug|citation|source|suggest|error|typing|heartbeat"
    "|disclaim|notice|warning|footer|footnote|copyright|privacy|placeholder|watermark"
    "|follow[-_]?up|quick[-_]?repl|button"
)
_ASIDE_KEY = re.compile(f"{_ASIDE}|prompt|history|meta", re.IGNORECASE)
_ASIDE_SORT = re.compile(
    f"{_ASIDE}|user|human|system|^status$|progress|^ping$|^log$", re.IGNORECASE
)
_ASIDE_FLAG = re.compile(r"(is_?)?(thinking|thought|reasoning|user)", re.IGNORECASE)
_LABEL_KEY = re.compile(
    r"(?i:(^|[-_])(id|at))$|[a-z](Id|ID|At)$"
    r"|(?i:type|kind|role|event|model|object|status|state|time|timestamp|version|url|name)$"
)
_LABEL = re.compile(r"(ok|success(ful)?|done|\[DONE]|成功|https?://\S+|\d{4}-\d\d-\d\dT\S+)?", re.I)
# A text gains these points where the words of its place match. The most points win.
_POINTS = {
    r"answer|reply|replies|response|completion|output|fulfil|speech|assistant|bot": 2,
    r"(answer|repl(y|ies)|responses?|completion|output|speech|text|content|delta|token|chunk)$": 3,
    r"(messages?|msg|result|data|value|say|body|utterance|markdown)$": 2,
    r"(\btext|message|bubble)s? ": 1,
    # These are seldom the answer, but a bot that recommends may well call its answer so.
    r"related|recommend|legal|terms|banner|welcome|greeting|(question|query|title|label)s?$"
    r"|(\b|_)(hint|tip|note|chip|option)s?(\b|_)": -4,
}
_POINTS_FOR_PROSE, _POINTS_FOR_PIECES = 1, 3
_POINTS_OF_STATUS = -1  # A text that describes the status has only these for its words.
# Between texts with the same points, these words tell more than length does.
_BOILERPLATE = re.compile(r"\bAI\b|make mistakes|rights reserved|terms of|仅供参考|AI ?生成")
_CONTENTS = {"data", "result", "payload"}  # A `msg` beside one of these only describes the status.
_MOST_OTHERS = 4  # A longer list of candidates would not be read.
_PLAINLY_THE_ANSWER = (("answer",), ("reply",), ("response",))  # These may even hold a bare "OK".
_ENDING = re.compile(r"done|end|finish|complete|stop|final|close|last", re.IGNORECASE)
# The items of these lists are alternatives, and not the parts of one answer.
_ALTERNATIVES = ("choices", "candidates", "results", "answers")
_EVENT_LINE = re.compile(r"\A\ufeff?\s*+((id:|retry:|:)[^\r\n]*+\s++)*(data|event):")


@dataclass(frozen=True)
class _Place:
    path: str = "@"
    keys: tuple[str, ...] = ()
    sorts: tuple[str, ...] = ()  # These are the sorts and speakers of the objects around it.
    tests: tuple[str, ...] = ()  # These hold for the events that are of the same sort.
    is_in_list: bool = False  # The path goes through every item of some list.

    def then(self, step: str) -> str:
        return joined(self.path, step)


@dataclass
class Answer:
    text: str
    keys: dict[str, Any]  # These are `reply` or `stream`.
    events: list[Any] = field(default_factory=list)  # A whole reply is one event.
    others: dict[str, str] = field(default_factory=dict)  # These are other candidates, by path.


def find_answer(body: bytes, sent: Sequence[str], is_chunked: bool) -> Answer:
    """`sent` are the message and then the request's other texts, which a reply may echo."""
    text = decoded(body).strip()
    if not text or is_web_page(text):
        raise ValueError(
            "the reply is a web page; is a login needed?" if text else "the reply is empty"
        )
    if _EVENT_LINE.match(text):
        framing = SseFraming()
        return _in_stream(list(map(_event, framing.feed(body) + framing.finish())), "sse", sent)
    if text.startswith(("{", "[")):
        lines = [json_in(line) for line in text.split("\n") if line.strip()]
        if len(lines) > 1 and all(isinstance(line, dict) for line in lines):
            return _in_stream(lines, "ndjson", sent)
        if (document := json_in(text)) is not None:
            return _in_document(document, sent)
    return Answer(text, {"stream": {"format": "text"}} if is_chunked else {"reply": {"text": "@"}})


def issued_session(answer: Answer, request: str) -> tuple[str, str] | None:
    """The key and the path of a session's id in the reply, unless the `request` held that id."""
    for event in answer.events:
        for place, value in _places(event, _Place(), ""):
            name = "_".join(place.keys[-2:] if place.keys[-1:] == ("id",) else place.keys[-1:])
            if SESSION_NAME.search(name) and not place.is_in_list and value not in request:
                return name, place.path
    return None


def _event(raw: bytes) -> Any:
    """An event as a stream's paths see it."""
    text = decoded(raw)
    event = json_in(text) if text.startswith(("{", "[")) else None
    event = event if isinstance(event, dict | list) else {"data": text}
    if isinstance(raw, NamedDocument) and isinstance(event, dict):
        event.setdefault("event", raw.name)
    return event


def _in_document(document: Any, sent: Sequence[str]) -> Answer:
    top = document if isinstance(document, dict) else {}
    errors = list(failure_tests(document))
    path, [text], others = _best([document], sent, is_stream=False)
    # An `error` that is set beside an answer is a code, whose meaning is not known.
    # It comes last because an `error` of 0 would hide the tests after it.
    if top and not top.get("error"):
        errors.append("error")
    reply = {"text": path} | ({"error": " || ".join(errors)} if errors else {})
    return Answer(text, {"reply": reply}, [document], others)


def _in_stream(events: list[Any], form: str, sent: Sequence[str]) -> Answer:
    # An event of reasoning, or an echo, may differ from the answer's only by one mark.
    marks = dict.fromkeys(mark for event in events for mark in _marks_of_asides(event))
    answering = [e for e in events if not any(_marks_of_asides(e)) and e != {"data": "[DONE]"}]
    path, pieces, others = _best(answering, sent, is_stream=True)
    path = " && ".join([*(test for key, test in marks if f"{key} ==" not in path), path])
    end = next(filter(None, map(_end_test, reversed(events[-3:]))), None)
    stream: dict[str, Any] = {"format": form, "text": path}
    text = "".join(pieces)
    if len(pieces) > 2 and pieces[-1] == "".join(pieces[:-1]) and end:
        stream["text"], text = f"!({end}) && {path}", pieces[-1]  # The last event repeats it all.
    elif len(pieces) > 1 and all(later.startswith(one) for one, later in pairwise(pieces)):
        stream["cumulative"], text = True, pieces[-1]
    stream |= {"end": end} if end else {}
    errors = [*event_failure_tests(answering), "type == 'error' || event == 'error' || error"]
    return Answer(text, {"stream": stream | {"error": " || ".join(errors)}}, events, others)


def _marks_of_asides(event: Any) -> Iterator[tuple[str, str]]:
    """Each key that shows the event to be no answer, with a test that leaves such events out."""
    for key, value in event.items() if isinstance(event, dict) else ():
        if value is True and _ASIDE_FLAG.fullmatch(key):
            yield key, f"!{quoted_key(key)}"
        elif key in _SORT_KEYS + _SPEAKER_KEYS and _is_word(value) and _ASIDE_SORT.search(value):
            yield key, f"{key} != '{value}'"


def _end_test(event: Any) -> str | None:
    for key, value in event.items() if isinstance(event, dict) else ():
        if value is True and _ENDING.search(key):
            return quoted_key(key)
        is_sign = value == "[DONE]" or key in (*_SORT_KEYS, "status")
        if is_sign and _is_word(value) and _ENDING.search(value):
            return f"{quoted_key(key)} == '{value}'"
    return None


def _best(
    events: list[Any], sent: Sequence[str], is_stream: bool
) -> tuple[str, list[str], dict[str, str]]:
    """The likeliest answer's path, its text in each event that has one, and the next likeliest."""
    has_contents = any(
        isinstance(event.get(key), dict | list)
        for event in events
        if isinstance(event, dict)
        for key in _CONTENTS
    )
    ranked = []
    for path, place in _candidates(events, sent[0], is_stream).items():
        pieces = _pieces(path, events)
        # Plain text may have a piece in quotes too, and a mark such as END may follow JSON texts.
        quoted = sum(piece.startswith('"') and type(json_in(piece)) is str for piece in pieces)
        if is_stream and not place.is_in_list and quoted > len(pieces) / 2:
            path = f"{path.removesuffix(place.path)}from_json({place.path})"
            pieces = _pieces(path, events)
        if rank := _rank(place, pieces, sent, has_contents):
            ranked.append((rank, path, pieces))
    if not ranked:
        raise ValueError("no text in the reply looks like an answer")
    (_, path, pieces), *rest = sorted(ranked, key=lambda entry: entry[0], reverse=True)
    others = [(at, "".join(texts)) for _, at, texts in rest if "".join(texts) != "".join(pieces)]
    return path, pieces, dict(others[:_MOST_OTHERS])


def _pieces(path: str, events: list[Any]) -> list[str]:
    found = ("\n".join(texts_in(value)) for value in map(compile_path(path), events))
    return list(filter(None, found))


def _candidates(events: list[Any], said: str, is_stream: bool) -> dict[str, _Place]:
    """By its path, each place of a text whose keys do not show it to be an aside or a label."""
    places: dict[str, _Place] = {}
    for event in events:
        for place, _ in _places(event, _Place(), said):
            if any(map(_ASIDE_SORT.search, place.sorts)) or any(map(_ASIDE_KEY.search, place.keys)):
                continue
            if place.keys and _LABEL_KEY.search(place.keys[-1]):
                continue
            tests = place.tests if is_stream else ()
            places.setdefault(" && ".join([*tests, place.path]), place)
    return places


def _rank(
    place: _Place, pieces: list[str], sent: Sequence[str], has_contents: bool
) -> tuple[int, bool, int] | None:
    """The greater is the likelier to be the answer. None is for a text that cannot be."""
    text = "".join(pieces).strip()
    is_constant = len(pieces) > 1 and len(set(pieces)) == 1
    looks_like_label = _LABEL.fullmatch(text) or (" " not in text and looks_random(text))
    is_named_as_answer = text and place.keys[-1:] in _PLAINLY_THE_ANSWER
    if is_constant or text in sent or (looks_like_label and not is_named_as_answer):
        return None
    words = " ".join((*place.sorts, *place.keys))
    points = sum(gain for name, gain in _POINTS.items() if re.search(name, words, re.IGNORECASE))
    is_prose = " " in text or not text.isascii()
    if points <= 0 and not is_prose:
        return None
    if has_contents and STATUS_TEXT.fullmatch(place.path):
        points = _POINTS_OF_STATUS
    if is_prose:
        points += _POINTS_FOR_PROSE
    if len(pieces) > 1:
        points += _POINTS_FOR_PIECES
    return points, not _BOILERPLATE.search(text), len(text)


def _places(value: Any, at: _Place, said: str) -> Iterator[tuple[_Place, str]]:
    """Each text inside the value, with its place. `said` is the message that was sent."""
    if isinstance(value, dict):
        sorts = _sorts_of(value, _SORT_KEYS + _SPEAKER_KEYS)
        tests = [f"{at.then(key)} == '{sorts[key]}'" for key in _SORT_KEYS if key in sorts]
        flags = [key for key, on in value.items() if on is True and _ASIDE_FLAG.fullmatch(key)]
        at = replace(at, sorts=(*at.sorts, *sorts.values(), *flags))
        at = at if at.is_in_list else replace(at, tests=(*at.tests, *tests))
        for key, inner in value.items():
            below = replace(at, path=at.then(quoted_key(key)), keys=(*at.keys, key))
            yield from _places(inner, below, said)
    elif isinstance(value, list) and value:
        if at.keys and at.keys[-1] in _ALTERNATIVES:
            yield from _places(value[0], replace(at, path=at.then("[0]")), said)
        elif len(value) > 1 and said in texts_in(value[:-1]):
            # It is the whole conversation, which ends with the answer.
            yield from _places(value[-1], replace(at, path=at.then("[-1]")), said)
        else:
            marks = dict.fromkeys(test for item in value for _, test in _marks_of_asides(item))
            for item in value:
                tags = _sorts_of(item, _SPEAKER_KEYS + _SORT_KEYS).items()
                tests = [f"{key} == '{tag}'" for key, tag in tags][:1] or list(marks)
                step = f"[?{' && '.join(tests)}]" if tests else "[*]"
                # The lists within a list are joined first, or a filter would test each as a whole.
                path = f"{at.path}[] | {step}" if at.is_in_list else at.then(step)
                yield from _places(item, replace(at, path=path, is_in_list=True), said)
    elif isinstance(value, str) and value:
        inner = json_in(value) if value.startswith("{") and not at.is_in_list else None
        if inner:
            yield from _places(inner, replace(at, path=f"from_json({at.path})"), said)
        else:
            yield at, value


def _sorts_of(item: Any, keys: tuple[str, ...]) -> dict[str, str]:
    return {key: item[key] for key in keys if isinstance(item, dict) and _is_word(item.get(key))}


def _is_word(value: Any) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"[\w.:/\[\]-]+", value))
