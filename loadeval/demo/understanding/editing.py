"""Edits a dictated sentence on command."""

import re

from loadeval.demo.messages import Answer, Memory, is_chinese
from loadeval.demo.understanding.parser import MAX_TEXT

# Each command's pattern, and what takes the place of the `old` words.
_COMMANDS = (
    (r"(?:change|replace) (?P<old>.+?) (?:to|with) (?P<new>.+)", "{new}"),
    (r"(?:把|将)(?P<old>.+?)(?:改成|改为|换成)(?P<new>.+)", "{new}"),
    (r"(?:delete |remove |删除|删掉|去掉)(?P<old>.+)", ""),
    (r"(?:add|insert) (?P<new>.+) after (?P<old>.+)", "{old} {new}"),
    (r"(?:add|insert) (?P<new>.+) before (?P<old>.+)", "{new} {old}"),
    (r"在(?P<old>.+?)后面?加上?(?P<new>.+)", "{old}{new}"),
    (r"在(?P<old>.+?)前面?加上?(?P<new>.+)", "{new}{old}"),
)


def edit(text: str, memory: Memory) -> Answer:
    """A command changes the sentence before it. Anything else is dictation."""
    sentence = memory.get("sentence", "")
    word_edge = "" if is_chinese(text) else r"\b"
    for pattern, layout in _COMMANDS if sentence else ():
        if command := re.fullmatch(pattern, text.strip(), re.IGNORECASE):
            old = word_edge + re.escape(command["old"]) + word_edge
            found = re.search(old, sentence, re.IGNORECASE)
            if not found:
                return {"text": sentence, "rejected": True}
            new = layout.format(old=found[0], new=command.groupdict().get("new"))
            edited = sentence[: found.start()] + new + sentence[found.end() :]
            text = " ".join(edited.split())
            break
    memory["sentence"] = text[:MAX_TEXT]
    return {"text": text}
