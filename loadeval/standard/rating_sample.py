"""Draws a fair sample of a run's conversations, as texts for people to rate."""

import json
from collections.abc import Iterator
from heapq import nsmallest
from pathlib import Path
from random import Random
from typing import Any
from zlib import crc32

from loadeval.record.store import Record

# Excel holds 32,767 characters in a cell.
_MAX_CELL = 30_000


def sample_conversations(record: Record, count: int) -> list[tuple[str, str]]:
    """Each conversation's id and text."""
    random, run = Random(record.manifest.scenario["seed"]), record.manifest.id
    if (results := record.folder / "results.jsonl").exists():
        # Keeping the smallest random keys draws evenly from a file too large to hold in memory.
        conversations = nsmallest(count, _read_results(results), key=lambda _: random.random())
    else:
        conversations = _sample_transcripts(record, count, random)
    # The id follows the text, so that scores from another export never land on the wrong one.
    return [
        (f"t{row}-{crc32((run + text).encode(errors='replace')):08x}", text[:_MAX_CELL])
        for row, text in enumerate(conversations, 1)
    ]


def _sample_transcripts(record: Record, count: int, random: Random) -> list[str]:
    """The record keeps more than its share of failures, so draw them as often as they came."""
    total, transcripts = record.total(), record.transcripts()
    judged = total.total("judged")
    right = total.total("judged", None, "right") / judged if judged else 1.0
    ordinary = [transcript for transcript in transcripts if transcript.kind == "ordinary"]
    failed = [transcript for transcript in transcripts if transcript.kind == "failed"]
    # Where too few of one kind were kept, a smaller sample still has the right shares.
    for pool, share in ((ordinary, right), (failed, 1 - right)):
        if round(count * share) > len(pool):
            count = int(len(pool) / share)
    good = round(count * right)
    drawn = random.sample(ordinary, good) + random.sample(failed, min(count - good, len(failed)))
    random.shuffle(drawn)
    return [
        _text([(line.said, line.heard or line.error) for line in transcript.lines])
        for transcript in drawn
    ]


def _read_results(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8") as lines:
        for line in lines:
            if not line.endswith("\n"):
                # The run was killed while it wrote this line.
                return
            result = json.loads(line)
            turns: list[tuple[str, Any]] = []
            for turn in result.get("turns", [result]):
                said, heard = turn["text"], turn["output"]
                if isinstance(said, list):
                    # A scripted conversation has its texts in one list and its outputs in another.
                    turns += zip(said, heard or [None], strict=False)
                else:
                    turns.append((" / ".join(filter(None, (said, turn.get("text2")))), heard))
            yield _text(turns)


def _text(turns: list[tuple[str, Any]]) -> str:
    lines = []
    for said, heard in turns:
        # A reply with no text is shown by all its fields.
        answer = heard.get("text", heard) if isinstance(heard, dict) else heard or "(no reply)"
        shown = answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False)
        lines += [f"User: {said}", f"System: {shown}"]
    return "\n".join(lines)
