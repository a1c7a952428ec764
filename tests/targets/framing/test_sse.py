"""The stream parsers, with the bytes split everywhere."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.targets.framing.sse import ChunkTimer, EventParser
from loadeval.targets.kinds.openai.answer import Answer


def event(document):
    return f"data: {json.dumps(document, ensure_ascii=False)}\n\n".encode()


def chunk(finish=None, **delta):
    return event({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})


def usage(prompt, completion, **more):
    counts = {"prompt_tokens": prompt, "completion_tokens": completion}
    return event({"choices": [], "usage": counts | more})


def splits(stream):
    yield [stream[at : at + 1] for at in range(len(stream))]
    yield from ([stream[:at], stream[at:]] for at in range(len(stream) + 1))


def answer_to(pieces, times=None):
    meter = Meter()
    answer = Answer(ChunkTimer(meter))
    for at, piece in enumerate(pieces):
        answer.feed(piece, times[at] if times else at + 1)
    answer.finish(b"", 1, meter)
    return answer, meter


def by_the_standard(stream):
    """The HTML standard's algorithm, on the whole stream at once."""
    events, data = [], []
    for line in re.split(rb"\r\n|\r|\n", stream)[:-1]:
        name, _, value = line.partition(b":")
        if name == b"data":
            data.append(value[1:] if value[:1] == b" " else value)
        elif not line and data:
            events.append(b"\n".join(data))
            data = []
    return events


@given(
    st.lists(st.sampled_from([b"data: ", b"data:", b"x", b":", b"\n", b"\n\n", b"\r", b"\r\n"])),
    st.lists(st.integers(0, 60)),
)
def test_the_parser_agrees_with_the_standard(parts, cuts):
    stream, parser, cuts = b"data: " + b"".join(parts), EventParser(), sorted(cuts)
    pieces = [stream[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    assert [data for piece in pieces for data in parser.feed(piece)] == by_the_standard(stream)


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
def test_bytes_may_split_anywhere_and_only_cr_and_lf_end_a_line(newline):
    texts = ["你好", " a\u2028b\u2029", "c\x85d", "🙂"]
    stream = b"\xef\xbb\xbf" + chunk(role="assistant") + b": ping\n\n"
    stream += b"".join(chunk(content=text) for text in texts) + chunk("stop") + usage(7, 9)
    for pieces in splits((stream + b"data: [DONE]\n\n").replace(b"\n", newline)):
        answer, meter = answer_to(pieces)
        assert answer.texts == texts
        assert meter.window.by("tokens", 0) == {"prompt": 7, "completion": 9}  # not the chunks
        assert [len(meter.durations(name)) for name in ("first_token", "chunk_gap")] == [1, 3]


@pytest.mark.parametrize(
    ("ending", "kind"),
    [
        (b"", "bad_reply"),
        (b"data: [DONE]\n\n", "bad_reply"),
        (b'data: {"choi', "bad_reply"),
        (event({"error": {"message": "out of memory"}}) + chunk("stop"), "target_error"),
        (b'error: {"message": "context full"}\n\n', "target_error"),
        (b"event: error\ndata: overloaded\n\n", "target_error"),
        (chunk("abort"), "target_error"),
    ],
)
def test_an_error_or_an_early_end_under_200_is_a_failure(ending, kind):
    for pieces in splits(chunk(content="Hi") + ending):
        with pytest.raises(TurnError) as raised:
            answer_to(pieces)
        assert raised.value.kind == kind


def test_a_stream_is_whole_at_its_finish_reason_and_needs_no_usage():
    for pieces in splits(chunk(content="Hi") + chunk("length")[:-2]):
        answer, meter = answer_to(pieces)
        assert (answer.texts, meter.window.counters) == (["Hi"], {})


@pytest.mark.parametrize("key", ["reasoning", "reasoning_content"])
def test_first_token_is_the_first_text_and_reasoning_is_timed_apart(key, monkeypatch):
    monkeypatch.setattr("loadeval.targets.framing.sse.perf_counter_ns", lambda: 1000)
    pieces = [chunk(role="assistant", content=""), chunk(**{key: "hm"}), chunk(**{key: "so"})]
    pieces += [chunk(content="a"), chunk(content="b"), chunk("stop") + usage(3, 11)]
    _, meter = answer_to(pieces, [1010, 1100, 1200, 1500, 1600, 1900])
    timed = [meter.durations(name) for name in ("first_reasoning", "first_token", "chunk_gap")]
    assert timed == [[100], [500], [100]]
    assert meter.window.by("writing", 0) == {"tokens": 10, "ns": 500}


def test_hidden_reasoning_does_not_count_as_writing():
    counted = usage(3, 103, completion_tokens_details={"reasoning_tokens": 100})
    _, meter = answer_to([chunk(content="a"), chunk("stop", content="b"), counted], [10, 30, 40])
    assert meter.window.by("writing", 0) == {"tokens": 2, "ns": 20}
    assert meter.window.total("tokens", "completion") == 103


def test_tool_calls_come_in_pieces_by_index():
    def piece(index, **function):
        return chunk(tool_calls=[{"index": index, "function": function}])

    stream = piece(0, name="book") + piece(1, name="find", arguments="{")
    stream += piece(0, arguments='{"food": "川') + piece(0, arguments='菜"}') + chunk("tool_calls")
    for pieces in splits(stream):
        calls = answer_to(pieces)[0].calls.values()
        found = [(call.name, "".join(call.arguments)) for call in calls]
        assert found == [("book", '{"food": "川菜"}'), ("find", "{")]
