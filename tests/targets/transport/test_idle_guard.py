"""The idle guard, against a model of a distant server. No real time passes."""

from random import Random

import pytest

from loadeval.targets.transport.idle_guard import IdleGuard
from loadeval.targets.transport.response import head_of


def ns(seconds):
    return round(seconds * 1e9)


def reuses(guard, idle_s, now_s):
    return ns(idle_s) <= guard.unchecked_ns or guard.may_reuse(ns(idle_s), ns(now_s))


def simulate(limit_s, round_trip_s, think_s, announced, turns=2000):
    """One user's lost turns and connections. The round trip varies by up to a fifth."""
    guard, random = IdleGuard(), Random(1)
    now_s, opened_s, lost, connections = 1.0, None, 0, 0
    for _ in range(turns):
        idle_s, trip_s = random.uniform(*think_s), round_trip_s * random.uniform(1, 1.2)
        closes_at_s, now_s = now_s + limit_s, now_s + idle_s
        if opened_s and (idle_s >= limit_s or reuses(guard, idle_s, now_s)):
            if idle_s + trip_s > limit_s:
                crossed = idle_s < limit_s
                guard.note_close(ns(opened_s), ns(limit_s), crossed, ns(closes_at_s))
                lost, opened_s, now_s = lost + crossed, None, max(now_s, closes_at_s) + 0.001
        else:
            opened_s = None
        if not opened_s:
            opened_s, idle_s, connections = now_s, 0, connections + 1
        now_s += trip_s
        guard.note_reply(ns(idle_s), ns(trip_s), ns(limit_s) if announced else None, ns(now_s))
    return lost, connections


SERVERS = [(1, 0.001), (1, 0.16), (1, 0.5), (2, 0.3), (5, 0.8), (75, 0.2)]


@pytest.mark.parametrize(("limit_s", "round_trip_s"), SERVERS)
def test_no_turn_is_lost_to_an_announced_limit(limit_s, round_trip_s):
    assert simulate(limit_s, round_trip_s, (0, 1.5 * limit_s), announced=True)[0] == 0


@pytest.mark.parametrize(("limit_s", "round_trip_s"), SERVERS)
def test_at_most_the_turn_that_shows_an_unannounced_limit_is_lost(limit_s, round_trip_s):
    assert simulate(limit_s, round_trip_s, (0, 1.5 * limit_s), announced=False)[0] <= 1


def test_a_limit_is_learnt_from_lost_turns_where_no_user_pauses_past_it():
    lost, _ = simulate(1, 0.16, (0.5, 0.95), announced=False)
    assert lost == 2  # The first makes the guard suspect the limit, and the second confirms it.


@pytest.mark.parametrize(
    ("limit_s", "round_trip_s", "think_s"), [(5, 0.05, (0, 4.5)), (5, 3, (0, 1)), (1, 0.8, (0, 0))]
)
def test_a_user_who_stays_clear_of_the_limit_keeps_one_connection(limit_s, round_trip_s, think_s):
    assert simulate(limit_s, round_trip_s, think_s, announced=True) == (0, 1)


def test_a_restart_is_not_taken_for_a_limit():
    guard = IdleGuard()
    for restart_s in (100, 200):
        for idle_s in (2.0, 1.9, 0.3, 2.1, 2.0):
            guard.note_close(ns(restart_s - 50), ns(idle_s), False, ns(restart_s))
    assert all(reuses(guard, tenths / 10, 201) for tenths in range(50))


def test_a_single_close_is_soon_forgotten():
    guard = IdleGuard()
    guard.note_close(ns(1), ns(2), False, ns(100))
    assert [reuses(guard, 2, now_s) for now_s in (101, 200)] == [False, True]


def test_a_turn_lost_after_a_pause_that_others_survived_is_the_servers_fault():
    guard = IdleGuard()
    guard.note_reply(ns(3), ns(0.01), None, ns(10))
    guard.note_close(ns(1), ns(2), True, ns(20))
    assert reuses(guard, 2, 21)


def test_a_learnt_limit_holds_below_an_announced_one():
    guard = IdleGuard()
    guard.note_reply(0, ns(0.1), ns(60), ns(10))
    guard.note_close(ns(1), ns(5), False, ns(20))
    assert [reuses(guard, idle_s, 21) for idle_s in (4, 4.9, 59.9)] == [True, False, False]


@pytest.mark.parametrize(
    ("value", "seconds"),
    [(b"timeout=5", 5), (b'max=100, Timeout = "1.5"', 1.5), (b"max=5", 0), (b"timeout=soon", 0)],
)
def test_the_keep_alive_header_is_read(value, seconds):
    assert head_of(200, [(b"Keep-Alive", value)]).terms.idle_limit_ns == (ns(seconds) or None)


@pytest.mark.parametrize(("has_reused", "reused_later"), [(False, False), (True, True)])
def test_a_server_that_ends_every_connection_at_once_gets_a_new_one_each_turn(
    has_reused, reused_later
):
    guard = IdleGuard()
    guard.note_reply(ns(0.01) if has_reused else 0, ns(0.001), None, ns(1))
    for at_s in (2, 3):
        guard.note_close(ns(at_s - 0.01), ns(0.0001), False, ns(at_s))
    assert reuses(guard, 0.0001, 4) is reused_later
    assert reuses(guard, 1, 5)  # A connection that is still open by then was evidently kept.
