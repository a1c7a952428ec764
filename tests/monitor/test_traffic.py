import os
import socket

import pytest

from loadeval.core.addresses import Address
from loadeval.monitor.discovery.sockets import Direction, Socket, sockets_beside
from loadeval.monitor.discovery.traffic import Likeness, Traffic

FRONT, BACK, OTHER = Address("127.0.0.1", 80), Address("10.0.0.1", 90), Address("10.0.0.2", 90)
LISTENER = Socket(1, True, Address("0.0.0.0", 80), Address("0.0.0.0"))
TURN, ANSWER = 200, 300


def directions(request, reply, times, is_waiting):
    answered = times - is_waiting
    asked = Direction(request * times, times, 5 if is_waiting else 50)
    return asked, Direction(reply * answered, answered, 20)


def inbound(times, is_waiting=False):
    asked, answered = directions(TURN, ANSWER, times, is_waiting)
    return Socket(2, False, FRONT, Address("127.0.0.1", 40000), answered, asked)


def outbound(request, reply, times, is_waiting=False, inode=3, to=BACK):
    ends = Address("10.0.0.9", 50000), to
    return Socket(inode, False, *ends, *directions(request, reply, times, is_waiting))


def likeness(*looks, address=FRONT):
    traffic = Traffic(address)
    for sockets in looks:
        traffic.add([LISTENER, *sockets], is_regular=True)
    return set(traffic.likeness(traffic.called()).values())


@pytest.mark.parametrize(
    ("request_bytes", "reply_bytes", "expected"),
    [
        pytest.param(TURN, ANSWER, Likeness.SAME, id="a TCP relay"),
        pytest.param(TURN + 22, ANSWER + 22, Likeness.SAME, id="a TLS tunnel"),
        pytest.param(TURN + 90, ANSWER - 40, Likeness.ALIKE, id="an HTTP proxy"),
        pytest.param(TURN + 400, ANSWER, Likeness.LIKELY, id="an adapter that adds a key"),
        pytest.param(TURN + 1800, ANSWER - 90, Likeness.LIKELY, id="a gateway that adds a token"),
        pytest.param(4000, ANSWER, Likeness.UNRELATED, id="a prompt with a short answer"),
        pytest.param(TURN + 400, 4000, Likeness.POSSIBLE, id="an adapter to a streaming bot"),
        pytest.param(TURN, 1500, Likeness.POSSIBLE, id="a search"),
        pytest.param(2500, 1500, Likeness.UNRELATED, id="a prompt for a model"),
        pytest.param(TURN, 5, Likeness.UNRELATED, id="a write to a store"),
    ],
)
def test_sizes_tell_a_relay_from_a_bot(request_bytes, reply_bytes, expected):
    assert likeness([inbound(50), outbound(request_bytes, reply_bytes, 50)]) == {expected}


def test_a_few_short_connections_caught_before_their_reply_are_enough():
    looks = [[inbound(100 * n, True), outbound(TURN + 19, 0, 1, True, 10 + n)] for n in (1, 2)]
    assert likeness(*looks) == {Likeness.ALIKE}


@pytest.mark.parametrize(
    ("sent", "expected"), [(TURN + 400, Likeness.LIKELY), (2000, Likeness.UNRELATED)]
)
def test_a_handshake_for_each_call_is_not_part_of_the_request(sent, expected):
    """Every other connection is seen when it has sent only its greeting."""
    hosted = Address("10.0.0.1", 443)
    looks = [
        [inbound(n), outbound((600 + sent) // 3, 2000, 3, inode=10 + n, to=hosted)]
        if n % 2
        else [inbound(n), outbound(517, 0, 1, True, 10 + n, hosted)]
        for n in range(1, 20)
    ]
    assert likeness(*looks) == {expected}


@pytest.mark.parametrize(("calls", "expected"), [(2, Likeness.POSSIBLE), (20, Likeness.LIKELY)])
def test_short_connections_must_once_have_been_seen_for_many_turns(calls, expected):
    looks = [[inbound(n + 1), outbound(TURN + 400, 0, 1, True, 10 + n)] for n in range(calls)]
    assert likeness(*looks, [inbound(100_000)]) == {expected}


def test_a_rare_call_of_the_same_size_is_not_forwarding():
    assert likeness([inbound(1000), outbound(TURN, ANSWER, 10)]) == {Likeness.UNRELATED}


def test_replicas_that_each_get_a_small_share_are_weighed_together():
    replicas = [outbound(TURN, ANSWER, 20, inode=3), outbound(TURN, ANSWER, 20, inode=4, to=OTHER)]
    assert likeness([inbound(100), *replicas]) == {Likeness.SAME}


@pytest.mark.parametrize(
    ("waits", "expected"), [(True, Likeness.ALIKE), (False, Likeness.UNRELATED)]
)
def test_a_bot_spends_its_turn_elsewhere_than_in_its_call(waits, expected):
    looks = [[inbound(n, True), outbound(TURN + 90, ANSWER, n, waits)] for n in range(50, 70)]
    assert likeness(*looks) == {expected}


def test_a_health_check_that_sends_nothing_is_no_call():
    assert likeness([inbound(5), outbound(0, 0, 0)]) == set()


def test_the_kernels_counts_are_what_was_sent():
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as client,
        server.accept()[0] as accepted,
    ):
        for _ in range(3):
            client.sendall(b"q" * 123)
            accepted.recv(999)
            accepted.sendall(b"a" * 45)
            client.recv(999)
        (seen,) = sockets_beside(os.getpid(), {os.fstat(client.fileno()).st_ino})
        assert (seen.local, seen.remote) == (
            Address(*client.getsockname()),
            Address(*server.getsockname()),
        )
    assert (seen.sent.bytes, seen.sent.segments) == (369, 3)
    assert (seen.received.bytes, seen.received.segments) == (135, 3)
