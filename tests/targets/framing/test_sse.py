"""Server-sent events, against the standard's own algorithm."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from loadeval.targets.framing.sse import SseFraming


def by_the_standard(stream):
    """The HTML standard's algorithm, on the whole stream at once, but a name needs no data."""
    events, data, event = [], [], b""
    for line in re.split(rb"\r\n|\r|\n", stream)[:-1]:
        name, _, value = line.partition(b":")
        value = value.removeprefix(b" ")
        if name == b"data":
            data.append(value)
        elif name == b"event":
            event = value
        elif not line and (data or event):
            events.append((event.decode(), b"\n".join(data)))
            data, event = [], b""
    return events


PARTS = [
    *(b"data: ", b"data:", b"event: ", b"x", b":", b"\n", b"\n\n", b"\r", b"\r\n"),
    *(b"data: x\n\n", b"event: x\ndata: x\n\n"),
]


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PARTS)), st.lists(st.integers(0, 60)))
def test_the_parser_agrees_with_the_standard(parts, cuts):
    stream, parser, cuts = b"".join(parts), SseFraming(), sorted(cuts)
    pieces = [stream[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    events = [(getattr(data, "name", ""), data) for piece in pieces for data in parser.feed(piece)]
    assert events == by_the_standard(stream)
