"""Draws a fair sample of a run's conversations, as texts for people to rate."""

from heapq import nsmallest
from random import Random
from zlib import crc32

from loadeval.core.field_words import fields_in_words
from loadeval.messages.formatting import Language
from loadeval.messages.phrase import name_of, phrase, render
from loadeval.record.results import ResultTurn, has_results, read_results
from loadeval.record.store import Record


def sample_conversations(record: Record, count: int, lang: Language) -> list[tuple[str, str]]:
    """Each conversation's id and text."""
    random, run = Random(record.manifest.scenario["seed"]), record.manifest.id
    if has_results(record.folder):
        # Keeping the smallest random keys draws evenly from a file too large to hold in memory.
        drawn = nsmallest(count, read_results(record.folder), key=lambda _: random.random())
        conversations = [result.exchanges() for result in drawn]
    else:
        conversations = _sample_transcripts(record, count, random)
    # The id follows the text, so that scores from another export never land on the wrong one.
    return [
        (f"t{row}-{crc32((run + text).encode(errors='replace')):08x}", text)
        for row, text in enumerate((_text(turns, lang) for turns in conversations), 1)
    ]


def _sample_transcripts(record: Record, count: int, random: Random) -> list[list[ResultTurn]]:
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
        [ResultTurn(line.said, line.heard) for line in transcript.lines] for transcript in drawn
    ]


def _text(turns: list[ResultTurn], lang: Language) -> str:
    lines = []
    for turn in turns:
        # Raters see what a user would. Only a reply with no text is shown by its other fields.
        heard = {name: value for name, value in (turn.output or {}).items() if value != []}
        seen = {name: heard[name] for name in ("text", "buttons") if heard.get(name)}
        answer = fields_in_words(seen or heard, lang) or name_of("sheet", "no_reply", lang)
        lines += [phrase("sheet.user", text=turn.text), phrase("sheet.system", text=answer)]
    return "\n".join(render(line, lang) for line in lines)
