"""The notes on transcripts, in both languages and with no secret in them."""

import pytest

from loadeval.core.conversation import Conversation, Message, Reply
from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.core.redaction import Redactor
from loadeval.messages.phrase import render
from loadeval.worker.protocol import Breached, Closed
from loadeval.worker.transcripts import transcript_of
from tests.worker.virtual import SECRET, Bot, go, run_worker


@pytest.mark.parametrize(
    ("error", "english", "chinese"),
    [
        (None, "(1010 turns in the middle are left out)", "（省略了中间的 1010 轮）"),
        (
            TurnError("setup", SECRET),
            "setup: *** (1010 turns in the middle are left out)",
            "会话建立失败：***（省略了中间的 1010 轮）",
        ),
    ],
)
def test_a_long_conversation_keeps_its_two_ends(error, english, chinese):
    messages = [Message(str(turn), 1) for turn in range(1050)]
    conversation = Conversation("dialogues", 0, 0, "s", messages, [Reply("ok")] * 1050, error=error)
    meter = Meter()
    meter.redactor = Redactor([SECRET])
    transcript = transcript_of("slow", conversation, meter)
    assert [int(line.said) for line in transcript.lines] == [*range(20), *range(1030, 1050)]
    assert (str(transcript.note), render(transcript.note, "zh")) == (english, chinese)


@pytest.mark.parametrize(
    ("rule", "english", "chinese"),
    [
        ({"forbid": "Noted"}, "it matches", "出现了禁止的内容"),
        ({"require": "Thanks"}, "it does not match", "缺少必需的内容"),
    ],
)
def test_every_breach_is_counted_and_the_first_five_are_shown(rule, english, chinese):
    bot = Bot()
    reports = run_worker(bot, go(2), invariants=[{"name": "polite"} | rule])
    assert reports.total.total("breaches") == bot.answered
    assert reports.of(Breached) == [Breached("polite", "")] * 5
    kept = [t for closed in reports.of(Closed) for t in closed.transcripts if t.kind == "breach"]
    # The sixth is the first of the second window.
    assert [str(t.note) for t in kept] == [f"the last reply breaks 'polite': {english}"] * 6
    assert render(kept[0].note, "zh") == f"最后一条回复违反了“polite”：{chinese}"
