"""Brings what an earlier format stored up to date, as it is read.

Format 1 has English text where format 2 has phrases, and its windows do not carry the timeline.
No stored value is rewritten, so a folder that may only be read still opens. A run that is resumed
gains the new tables, and goes on in the new format beside its old windows.
"""

from typing import TypeVar

from msgspec import Struct, structs

from loadeval.core.window import Window
from loadeval.messages.phrase import Phrase
from loadeval.record.format1_sentences import phrase_for
from loadeval.scenario.timeline import Timeline

T = TypeVar("T")
UPGRADE_FOR_WRITING = """
BEGIN;
ALTER TABLE details ADD COLUMN era INTEGER NOT NULL DEFAULT 0;
CREATE TABLE series (value BLOB NOT NULL);
PRAGMA user_version = 2;
COMMIT;
"""
# The fields that held a sentence, or a mapping of sentences, in format 1.
_SENTENCE_FIELDS = ("evidence", "cause", "note", "watched")


def upgrade_window(window: Window, timeline: Timeline) -> Window:
    if not window.phases:
        timeline.stamp(window)
    return window


def upgrade_sentences(stored: T, is_sentence: bool = False) -> T:
    """Replaces the English sentences in a stored value with phrases, where they are known."""
    changed: object = stored
    if isinstance(stored, str) and is_sentence:
        changed = phrase_for(stored)
    elif isinstance(stored, list):
        changed = [upgrade_sentences(item) for item in stored]
    elif isinstance(stored, dict):
        changed = {key: upgrade_sentences(item, is_sentence) for key, item in stored.items()}
    elif isinstance(stored, Struct) and not isinstance(stored, Phrase):
        fields = {
            name: upgrade_sentences(item, name in _SENTENCE_FIELDS)
            for name, item in structs.asdict(stored).items()
        }
        changed = structs.replace(stored, **fields)
    return changed  # type: ignore[return-value]
