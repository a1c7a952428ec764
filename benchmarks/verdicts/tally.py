"""Counts simulated turns into windows, as the workers would.

docs/reference/record.md lists the counts.
"""

import numpy as np

from benchmarks.verdicts.answers import count_answers
from benchmarks.verdicts.blocks import Blocks
from benchmarks.verdicts.bulk import QuickTurns
from benchmarks.verdicts.intervals import most_at_once, time_covered_s
from benchmarks.verdicts.single import ANSWERED, TIMED_OUT, Turns
from benchmarks.verdicts.system import PerSecond, System
from loadeval.core import measures
from loadeval.core.counts import CountArray
from loadeval.core.errors import OVERDUE, UNREACHABLE
from loadeval.core.histogram import Histogram, bucket_of

_TEXT_BYTES = 40


class Tally:
    def __init__(self, system: System, blocks: Blocks, rng: np.random.Generator) -> None:
        self._system, self._blocks, self._rng = system, blocks, rng
        self._outcomes = ["ok", "timeout", *(failure.kind for failure in system.failures)]

    def count(self, turns: Turns, quick: list[QuickTurns]) -> None:
        system, blocks = self._system, self._blocks
        self._count_users(turns)
        self._count_failures(turns.where((turns.outcome > 0) & (turns.end_s < system.length_s)))
        for number, workload in enumerate(system.workloads):
            own = turns.where(turns.workload == number) if len(system.workloads) > 1 else turns
            own_quick = [part for part in quick if part.workload == number]
            self._count_waits(workload.name, own)
            # A turn that is still in flight at the end has waited, but has no outcome.
            own = own.where(own.end_s < system.length_s)
            answered, failed = self._count_turns(workload.name, own, own_quick)
            count_answers(blocks, workload, answered, failed, self._rng, not system.imported)
            self._record_latencies(workload.name, own.where(own.outcome <= TIMED_OUT), own_quick)

    def _count_users(self, turns: Turns) -> None:
        system, blocks = self._system, self._blocks
        blocks.count("user_s", (), blocks.sums(system.active))
        blocks.set_seconds(measures.USER_MS, "", system.active * 1000)
        for window in blocks.windows:
            window.observe("load", "users", window.total("user_s") / window.loaded_s)
        paused = turns.free_s > turns.end_s
        # A log does not say why a user sent nothing.
        if paused.any() and not system.imported:
            parked_s = time_covered_s(turns.end_s[paused], turns.free_s[paused], system.length_s)
            blocks.count("parked_s", (), blocks.sums(parked_s))
            blocks.set_seconds(measures.PARKED_MS, "", parked_s * 1000)

    def _count_failures(self, failed: Turns) -> None:
        sorts = {
            measures.FAILED: self._outcomes,
            measures.UNREACHABLE: UNREACHABLE,
            measures.OVERDUE: OVERDUE,
        }
        for name, kinds in sorts.items():
            chosen = np.array([kind in kinds for kind in self._outcomes])[failed.outcome]
            if chosen.any():
                self._blocks.set_seconds(name, "", self._by_second(failed.end_s[chosen]))

    def _count_waits(self, name: str, turns: Turns) -> None:
        starts_s, ends_s, length_s = turns.start_s, turns.end_s, self._system.length_s
        for age_s in measures.WAIT_AGES_S:
            reached = ends_s > starts_s + age_s
            starts_s, ends_s = starts_s[reached], ends_s[reached]
            if not len(starts_s):
                return
            most = most_at_once(starts_s + age_s, ends_s, length_s)
            waited_s = time_covered_s(starts_s + age_s, ends_s, length_s)
            self._blocks.set_seconds(measures.most_waiting(age_s), name, most)
            self._blocks.set_seconds(measures.waiting_ms(age_s), name, waited_s * 1000)

    def _count_turns(
        self, name: str, turns: Turns, quick: list[QuickTurns]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the turns that were answered in each block, and those that failed."""
        blocks, ok, nanos = self._blocks, turns.outcome == ANSWERED, turns.latency_ns
        answered = self._by_second(turns.end_s[ok])
        logs = self._by_second(turns.end_s[ok], measures.log_latency(nanos[ok]))
        block_of_turn, count = self._block_of(turns), len(blocks.windows)
        quick_ns = np.zeros(count)
        for part in quick:
            answered, logs = answered + part.answered, logs + part.log_latency
            quick_ns += part.counts @ part.latency_ns.astype(float)
        blocks.set_seconds(measures.ANSWERED, name, answered)
        blocks.set_seconds(measures.LOG_LATENCY, name, logs)
        by_outcome = [
            np.bincount(block_of_turn[turns.outcome == outcome], minlength=count)
            for outcome in range(len(self._outcomes))
        ]
        by_outcome[ANSWERED] = blocks.sums(answered)
        for kind, by_block in zip(self._outcomes, by_outcome, strict=True):
            blocks.count("turns", (name, kind), by_block)
        blocks.count("started", (), sum(by_outcome))
        blocks.count("text_bytes", (name,), by_outcome[ANSWERED] * _TEXT_BYTES)
        blocks.count("answer_ns", (name,), quick_ns + np.bincount(block_of_turn, nanos * ok, count))
        blocks.count("busy_ns", (), quick_ns + np.bincount(block_of_turn, nanos, count))
        return by_outcome[ANSWERED], sum(by_outcome[TIMED_OUT:])

    def _record_latencies(self, name: str, turns: Turns, quick: list[QuickTurns]) -> None:
        block_of_turn, nanos = self._block_of(turns), turns.latency_ns
        self._record(("latency", name), block_of_turn, nanos)
        streamed = (turns.first_token_s > 0) & (turns.outcome == ANSWERED)
        first_token_ns = (turns.first_token_s[streamed] * 1e9).astype(np.int64)
        self._record(("first_token", ""), block_of_turn[streamed], first_token_ns)
        for part in quick:
            self._record_quick(name, part)

        followed = self._blocks.followed[block_of_turn]
        era_of_turn = np.where(followed, self._blocks.era[block_of_turn], -1)
        for era, window in enumerate(self._blocks.era_windows):
            chosen = np.flatnonzero(era_of_turn == era)
            indexes = measures.user_latency_index(turns.user[chosen], nanos[chosen])
            window.per_item(measures.USER_LATENCY, name).add_each(indexes)
        for part in quick:
            self._share_among_users(name, part)

    def _record(self, key: tuple[str, str], block_of_turn: np.ndarray, nanos: np.ndarray) -> None:
        windows = self._blocks.windows
        # Small whole numbers are sorted in linear time.
        order = np.argsort(block_of_turn.astype(np.uint16), kind="stable")
        stops = np.cumsum(np.bincount(block_of_turn, minlength=len(windows)))
        for window, values in zip(windows, np.split(nanos[order], stops[:-1]), strict=True):
            if len(values):
                window.histograms.setdefault(key, Histogram()).record(values)

    def _record_quick(self, name: str, part: QuickTurns) -> None:
        buckets = bucket_of(part.latency_ns // 1000)
        for window, row in zip(self._blocks.windows, part.counts, strict=True):
            if len(used := np.flatnonzero(row)):
                nanos, turns, first = part.latency_ns[used], row[used], int(buckets[used[0]])
                histogram = Histogram(
                    count=int(turns.sum()),
                    sum_ns=float(nanos.astype(float) @ turns),
                    min_ns=int(nanos[0]),
                    max_ns=int(nanos[-1]),
                    first=first,
                    counts=np.bincount(buckets[used] - first, turns).astype(np.int64),
                )
                window.histograms.setdefault(("latency", name), Histogram()).merge(histogram)

    def _share_among_users(self, name: str, part: QuickTurns) -> None:
        """Each of a group's quick turns is as likely to have been one user's as another's."""
        blocks, users = self._blocks, part.users
        followed = len(range(users.start, min(users.stop, measures.MAX_USERS)))
        if not followed:
            return
        steps = measures.user_latency_index(np.zeros_like(part.latency_ns), part.latency_ns)
        # The last chance is for the users who are not followed.
        chances = np.append(np.ones(followed), len(users) - followed) / len(users)
        by_era = blocks.era_sums(part.counts * blocks.followed[:, None])
        for window, counts in zip(blocks.era_windows, by_era, strict=True):
            by_step = np.bincount(steps, counts, measures.LATENCY_STEPS).astype(np.int64)
            table = self._rng.multinomial(by_step, chances)[:, :followed].T
            first = users.start * measures.LATENCY_STEPS
            window.per_item(measures.USER_LATENCY, name).merge(CountArray(first, table.ravel()))

    def _by_second(self, times_s: np.ndarray, amounts: np.ndarray | None = None) -> PerSecond:
        return np.bincount(times_s.astype(np.int64), amounts, self._system.length_s)

    def _block_of(self, turns: Turns) -> np.ndarray:
        return self._blocks.of_second[turns.end_s.astype(np.int64)]
