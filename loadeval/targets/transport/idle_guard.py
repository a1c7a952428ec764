"""Keeps requests off a connection that the server is about to close for being idle.

A request that crosses the server's close is lost. It cannot be sent again, since nothing shows that
it did not arrive, so it would count against a healthy server. A request needs half a round trip to
arrive, and the server's idle time began half a round trip before ours. So a connection is given up
one round trip before the server's limit.

The limit is known from a `Keep-Alive: timeout=` header, or is learnt from the closes themselves.
Believing in a limit that is not there adds needless connecting to the latency, so what is learnt
expires, and closes that have another explanation are set aside. This file does no I/O.
"""

from dataclasses import dataclass

from loadeval.core.clock import NEVER

_MS = 1_000_000
_SECOND = 1000 * _MS
# Timers at either end may run this late.
_TIMER_MARGIN_NS = 50 * _MS
# A reply's time stands in for the round trip. Whatever it takes beyond this is the server's work.
_MAX_ROUND_TRIP_NS = _SECOND
# However slow the replies, a user who does not pause keeps its connection.
_ALWAYS_SAFE_SHARE = 0.1
# A close this soon after a reply is a server ending the connection at once, and no idle limit.
_SHORTEST_LIMIT_NS = 100 * _MS
# After this many of those, with no connection ever used twice, the server is taken to keep none.
_PROMPT_CLOSES = 2
# A lost request is weaker evidence, since a faulty server loses them too, at any idle time.
_SHORTEST_LIMIT_FROM_LOSS_NS = 500 * _MS
# Some servers look for idle connections only now and then, so one limit's closes vary this much.
_SPREAD = 2
# A limit seen once is believed for this many times its own length, and one seen again for an hour.
_SUSPECTED_FOR_LENGTHS = 10
_CONFIRMED_FOR_NS = 3600 * _SECOND


@dataclass
class _Close:
    at_ns: int
    idle_ns: int

    def could_share_limit(self, other: "_Close") -> bool:
        return max(self.idle_ns, other.idle_ns) <= _SPREAD * min(self.idle_ns, other.idle_ns)


@dataclass
class _LearntLimit:
    first_close: _Close
    idle_ns: int  # This is the shortest of its closes.
    expires_ns: int


class IdleGuard:
    """What all users' connections have shown about one origin."""

    def __init__(self) -> None:
        self._announced_ns = NEVER
        self._suspected: _LearntLimit | None = None
        self._confirmed: _LearntLimit | None = None
        self._last_close: _Close | None = None
        self._restarted_ns = 0
        self._has_reused = False
        self._prompt_closes = 0
        self._longest_survived_ns = _SHORTEST_LIMIT_FROM_LOSS_NS
        self._round_trip_ns = self._round_trip_deviation_ns = 0
        # A connection that has been idle for no longer than this is used without `may_reuse`.
        self.unchecked_ns = 0

    def may_reuse(self, idle_ns: int, now_ns: int) -> bool:
        """Whether to send on a connection that is still open after `idle_ns`."""
        if idle_ns > self._safe_before(self._announced_ns):
            return False
        if self._prompt_closes >= _PROMPT_CLOSES and not self._has_reused:
            return idle_ns > _SPREAD * _SHORTEST_LIMIT_NS
        # A connection that is open long after a learnt limit is evidently not bound by it.
        return not any(
            self._safe_before(limit_ns) < idle_ns <= _SPREAD * limit_ns
            for limit_ns in self._learnt_limits(now_ns)
        )

    def note_reply(self, idle_ns: int, took_ns: int, announced_ns: int | None, now_ns: int) -> None:
        """A request that was sent after `idle_ns` got its reply in `took_ns`."""
        if announced_ns:
            self._announced_ns = min(self._announced_ns, announced_ns)
        self._has_reused |= idle_ns > 0
        self._longest_survived_ns = max(self._longest_survived_ns, idle_ns)
        self._measure_round_trip(min(took_ns, _MAX_ROUND_TRIP_NS))
        self._update(now_ns)

    def note_close(self, opened_ns: int, idle_ns: int, lost_request: bool, now_ns: int) -> None:
        """The server closed a connection `idle_ns` after its last reply."""
        self._prompt_closes += idle_ns < _SHORTEST_LIMIT_NS
        shortest_ns = self._longest_survived_ns if lost_request else _SHORTEST_LIMIT_NS
        if idle_ns < shortest_ns or opened_ns < self._restarted_ns:
            return
        close, previous = _Close(now_ns, idle_ns), self._last_close
        self._last_close = close
        if (
            previous
            and now_ns - previous.at_ns < _TIMER_MARGIN_NS
            and not close.could_share_limit(previous)
        ):
            # A restart closes all connections at once, however long each has been idle.
            self._restarted_ns = now_ns
            self._suspected = self._confirmed = None
            self._longest_survived_ns = _SHORTEST_LIMIT_FROM_LOSS_NS
        else:
            self._learn(close, opened_ns)
        self._update(now_ns)

    def _learn(self, close: _Close, opened_ns: int) -> None:
        for limit in (self._confirmed, self._suspected):
            if limit and close.could_share_limit(limit.first_close):
                limit.idle_ns = min(limit.idle_ns, close.idle_ns)
                # Only a newer connection shows that the first close was no single event.
                if opened_ns > limit.first_close.at_ns:
                    limit.expires_ns = close.at_ns + _CONFIRMED_FOR_NS
                    self._confirmed = limit
                return
        expires_ns = close.at_ns + _SUSPECTED_FOR_LENGTHS * close.idle_ns
        self._suspected = _LearntLimit(close, close.idle_ns, expires_ns)

    def _learnt_limits(self, now_ns: int) -> list[int]:
        limits = (self._confirmed, self._suspected)
        return [limit.idle_ns for limit in limits if limit and now_ns < limit.expires_ns]

    def _measure_round_trip(self, sample_ns: int) -> None:
        """TCP's smoothed mean and deviation, with the weights of RFC 6298."""
        if not self._round_trip_ns:
            self._round_trip_ns, self._round_trip_deviation_ns = sample_ns, sample_ns // 2
            return
        error_ns = sample_ns - self._round_trip_ns
        self._round_trip_deviation_ns += (abs(error_ns) - self._round_trip_deviation_ns) // 4
        self._round_trip_ns += error_ns // 8

    def _safe_before(self, limit_ns: int) -> int:
        """The longest idle time after which a request still arrives before `limit_ns`."""
        slow_trip_ns = self._round_trip_ns + 4 * self._round_trip_deviation_ns  # As in RFC 6298.
        allowance_ns = min(slow_trip_ns, _MAX_ROUND_TRIP_NS) + _TIMER_MARGIN_NS
        return max(limit_ns - allowance_ns, int(limit_ns * _ALWAYS_SAFE_SHARE))

    def _update(self, now_ns: int) -> None:
        shortest_limit_ns = min([self._announced_ns, *self._learnt_limits(now_ns)])
        # An idle time longer than any so far is checked too, so that its outcome is noted.
        survived_ns = self._longest_survived_ns if self._has_reused else 0
        self.unchecked_ns = min(self._safe_before(shortest_limit_ns), survived_ns)
