"""Reads a judge's answer. One that could be read in two ways is no answer."""

import json
import re
from collections.abc import Collection
from contextlib import suppress

import msgspec

from loadeval.core.matching import comparable, fold, slot_value
from loadeval.messages.phrase import phrase
from loadeval.workloads.hooks import HookError

_YES = "yes|correct|right|true|pass|acceptable|是的?|正确|对"
_NO = (
    "no|incorrect|wrong|false|fail|unacceptable|not (?:correct|right|acceptable)"
    "|否|不是|不正确|不对|错误"
)
_LABELS = (
    "verdict|answer|judge?ment|result|decision|grade|correct|is_correct|right|same|same_answer"
    "|match|结论|判定|答案"
)
_LABELLED = rf"(?:(?:final|my) )?(?:{_LABELS}) ?[:：] ?"
_VERDICT = re.compile(
    rf"(?:{_LABELLED}"
    r"|(?:so,? |therefore,? )?the (?:reply|answer|response|candidate|verdict) is:? )?"
    rf"(?:(?P<yes>{_YES})|{_NO})"
    # A verdict must end there, so that "No doubt it is" and "Correct answer: 4" give none.
    r"(?=$|[.,!;:，。！：—]| [-–—(]| (?:because|as|since|the|it)\b)"
)
_MARKUP = re.compile(r"```\w*|[*`#\[\]]|</?(?:verdict|answer)>")
_OBJECT_START = re.compile(r'\{\s*["}]')
_SENTENCE_END = re.compile(r"\n|(?<=[.!]) |(?<=。)")
# A reply this short may be the very word that the judge has chosen for itself.
_SHORTEST_QUOTATION = 12
# These stand for null, where a model writes that as a text.
_NOT_SETTLED = ("", "null")


def read_verdict(answer: str, reply: str) -> bool:
    """A verdict opens or closes the answer. `reply` is the judged text, which it may quote."""
    own_words = answer.replace(reply, "…") if len(reply) >= _SHORTEST_QUOTATION else answer
    own_words = own_words.casefold()
    if own_words.strip() in ("0", "1"):
        return own_words.strip() == "1"
    if own_words.startswith(("{", "```")) and (fields := _json_object(own_words)):
        places = [str(value).lower() for key, value in fields.items() if re.fullmatch(_LABELS, key)]
    else:
        bare = _MARKUP.sub("", own_words).strip()
        bare = re.sub(r"""^["'](\w+)\.?["']\.?$""", r"\1", re.sub(r"([:：])\s+", r"\1 ", bare))
        sentences = [*filter(None, map(str.strip, _SENTENCE_END.split(bare)))]
        places = [*sentences[:1], *sentences[-1:]]
        # A labelled last line outweighs how the reasoning began, unless it may be the bot's own.
        last = bare.rpartition("\n")[2].strip()
        is_quoted = comparable(last) in comparable(_MARKUP.sub("", reply))
        if re.match(_LABELLED, last) and _VERDICT.match(last) and not is_quoted:
            places = [last, *sentences[-1:]]
    verdicts = {bool(found["yes"]) for found in map(_VERDICT.match, places) if found}
    if len(verdicts) != 1:
        raise HookError(phrase("model_error.unclear", reply=answer))
    return verdicts.pop()


def verdict_in(word: str) -> bool | None:
    """For a person's verdict in a table, in lower case."""
    found = re.fullmatch(rf"(?P<yes>{_YES}|y|1)|{_NO}|n|0", word)
    return bool(found["yes"]) if found else None


def read_settled(answer: str, slots: Collection[str]) -> dict[str, object]:
    """Each slot's value, from the one JSON object in the answer."""
    fields = _json_object(answer)
    if fields and len(fields) == 1 and isinstance(inner := next(iter(fields.values())), dict):
        fields = inner  # It has put them under a key of its own, such as "settled".
    if fields is None:
        raise HookError(phrase("model_error.no_slots", reply=answer))
    # Only a null says that the bot settled on nothing. A key that is absent may have been renamed.
    keys = set(map(fold, fields))
    if absent := [slot for slot in slots if fold(slot) not in keys]:
        raise HookError(phrase("model_error.no_key", key=repr(absent[0]), reply=answer))
    values = {slot: slot_value(fields, slot) for slot in slots}
    return {slot: None if value in _NOT_SETTLED else value for slot, value in values.items()}


def _json_object(answer: str) -> dict[str, object] | None:
    """A second object, such as one that is quoted from the bot, makes the whole no JSON."""
    if start := _OBJECT_START.search(answer):
        with suppress(ValueError, RecursionError):
            _, end = json.JSONDecoder().raw_decode(answer, start.start())
            if not _OBJECT_START.search(answer, end):
                return msgspec.json.decode(answer[start.start() : end], type=dict[str, object])
    return None
