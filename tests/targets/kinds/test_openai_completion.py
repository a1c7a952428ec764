"""Chat completions, with their bytes split everywhere."""

import pytest

from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.targets.kinds.chunk_timer import ChunkTimer
from loadeval.targets.kinds.openai.completion import Completion
from tests.targets.kinds.chunks import chunk, event, usage


def splits(stream):
    yield [stream[at : at + 1] for at in range(len(stream))]
    yield from ([stream[:at], stream[at:]] for at in range(len(stream) + 1))


def answer_to(pieces, times=None):
    meter = Meter()
    answer = Completion(ChunkTimer(meter))
    for at, piece in enumerate(pieces):
        answer.feed(piece, times[at] if times else at + 1)
    answer.finish(b"", 1)
    answer.answer = answer.stream.close()
    answer.count_tokens(meter.window, sent_bytes=30)
    return answer, meter


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
def test_bytes_may_split_anywhere_and_only_cr_and_lf_end_a_line(newline):
    texts = ["你好", " a\u2028b\u2029", "c\x85d", "🙂"]
    stream = b"\xef\xbb\xbf" + chunk(role="assistant") + b": ping\n\n"
    stream += b"".join(chunk(content=text) for text in texts) + chunk("stop") + usage(7, 9)
    for pieces in splits((stream + b"data: [DONE]\n\n").replace(b"\n", newline)):
        answer, meter = answer_to(pieces)
        assert answer.stream.texts == texts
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
        assert answer.answer == "Hi"
        assert meter.window.counters == {
            "tokens": {("estimated",): 11},
            "uncounted_requests": {(): 1},
            "estimated_completion_tokens": {(): 1},
        }


@pytest.mark.parametrize("key", ["reasoning", "reasoning_content"])
def test_first_token_is_the_first_text_and_reasoning_is_timed_apart(key, monkeypatch):
    monkeypatch.setattr("loadeval.targets.kinds.chunk_timer.perf_counter_ns", lambda: 1000)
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
        calls = answer_to(pieces)[0].tool_calls.calls
        found = [(call.name, "".join(call.arguments)) for call in calls]
        assert found == [("book", '{"food": "川菜"}'), ("find", "{")]
