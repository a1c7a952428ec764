"""Server-sent events, against the standard's own algorithm."""

import re

from hypothesis import given
from hypothesis import strategies as st

from loadeval.targets.framing.sse import SseFraming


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
    stream, parser, cuts = b"data: " + b"".join(parts), SseFraming(), sorted(cuts)
    pieces = [stream[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    assert [data for piece in pieces for data in parser.feed(piece)] == by_the_standard(stream)
