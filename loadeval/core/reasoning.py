"""Tells a language model's answer from its reasoning, in a text or among a message's parts."""

import re
from typing import Any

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
    "<|channel>thought": "<channel|>",  # Gemma
    '<details type="reasoning"': "</details>",  # Open WebUI
    '<details style="color:gray': "</details>",  # Older releases of Dify
}
# Without its special tokens, gpt-oss begins with the first of these and closes with the other.
_BARE_OPENING, _BARE_CLOSING = "analysis", "assistantfinal"
# A chat template may put the opening tag in the prompt. But any page may hold `</details>`.
_CLOSE_ALONE = {*_CLOSING_TAGS.values(), _BARE_CLOSING} - {"</details>"}
_TAG = re.compile(
    "|".join(map(re.escape, (*_CLOSING_TAGS, *_CLOSING_TAGS.values(), _BARE_CLOSING))),
    re.IGNORECASE | re.ASCII,
)
_QUOTES = "`\"'"
_REASONING_PARTS = ("thinking", "redacted_thinking", "reasoning", "reasoning_text")


def is_reasoning(part: dict[str, Any]) -> bool:
    return part.get("type") in _REASONING_PARTS or part.get("thought") is True


def without_reasoning(text: str) -> str:
    return split_answer(text)[0] if _may_have_tags(text) else text


def split_answer(text: str) -> tuple[str, int]:
    """The answer, and the place in `text` where it begins, which is the end if there is none."""
    if not _may_have_tags(text) or (spans := _answer_spans(text)) == [(0, len(text))]:
        return text, 0
    beginnings = (end - len(words) for start, end in spans if (words := text[start:end].lstrip()))
    return "".join(text[start:end] for start, end in spans).strip(), next(beginnings, len(text))


def began_in_reasoning(text: str) -> bool:
    """Whether its first tag closes reasoning. Some chat templates put the other in the prompt."""
    first = _may_have_tags(text) and _TAG.search(text)
    return bool(first and _closes_alone(first))


def _may_have_tags(text: str) -> bool:
    """It runs for most turns, and these few searches are far quicker than the pattern."""
    return "<" in text or "[" in text or "◁" in text or _BARE_CLOSING in text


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
        elif name in _CLOSING_TAGS:
            opening = None if _quote_before(tag) else tag
        elif is_first_tag and _closes_alone(tag):
            start = tag.end()
        is_first_tag = False
    # A tag that is never closed opens reasoning at the start of a line. Elsewhere it is a word.
    if opening and not text[start : opening.start()].rpartition("\n")[2].strip():
        return [*spans, (start, opening.start())]
    return [*spans, (start, len(text))]


def _closes_alone(tag: re.Match[str]) -> bool:
    text, name, quote = tag.string, tag[0].lower(), _quote_before(tag)
    if name == _BARE_CLOSING:
        return text.lstrip().startswith(_BARE_OPENING)
    if quote and text.startswith(quote, tag.end()):
        # In `say "No"</think>"No"`, the mark before the tag ends a quotation. An apostrophe has
        # no pair, so that mark is taken to end one only straight after a word.
        line = text[: tag.start()].rpartition("\n")[2]
        if not line[-2:-1].strip() if quote == "'" else line.count(quote) % 2:
            return False
    return name in _CLOSE_ALONE


def _quote_before(tag: re.Match[str]) -> str:
    """An answer may speak of such tags, as in `<think>...</think>` or "</think>"."""
    before = tag.string[tag.start() - 1 : tag.start()]
    return before if before in _QUOTES else ""
