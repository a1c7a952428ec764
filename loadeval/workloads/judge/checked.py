"""Puts questions to a judge, remembers its answers, and checks that it can be believed."""

import asyncio
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from contextlib import suppress
from hashlib import blake2b
from typing import Any, NamedTuple, Protocol, TypeVar

from loadeval.core.conversation import Conversation
from loadeval.core.log import carrying_on
from loadeval.core.window import Window
from loadeval.scenario.model import ModelJudge
from loadeval.workloads.hooks import HookError
from loadeval.workloads.judge import figures
from loadeval.workloads.judge.figures import Check
from loadeval.workloads.judge.prompts import Prompts
from loadeval.workloads.model import ChatMessage, ModelClient

_Answer = TypeVar("_Answer")
# The answers used last are kept. At about 200 bytes for a verdict, these take 10 MB.
MAX_CACHED = 50_000
# Each kind of check is made this often at the start, and once in each later round.
_FIRST_CHECKS = 2
# A failed check is repeated on this many other cases, and is a fault if most of those fail too.
# Over a week of checks, a judge that slips one time in 20 is at fault in under 1 run in 100.
_REPEATS = 8
# The pause between rounds is this share of the time so far, within these bounds.
_PAUSE_SHARE, _LEAST_PAUSE_S, _MOST_PAUSE_S = 0.1, 5.0, 300.0
# After this many failed calls in a row, only checks are sent, until one of them is answered.
_FAILURES_IF_DOWN = 6
# This many wrong conversations in a row bring the next round forward, as the judge may be why.
_SUSPICIOUS_STREAK = 10
# The latest call has this weight in `call_s`.
_SMOOTHING = 0.1
# This is more than is shown of an error, so that a secret in it is masked before it is cut.
_ERROR_CHARS = 2000


class Probe(NamedTuple):
    """A question whose answer is known."""

    messages: list[ChatMessage]
    # Whether the judge's answer makes it right. It raises HookError for one that it cannot read.
    is_right: Callable[[str], bool]


class CheckedJudge:
    """Run `keep_checking` beside any calls of `ask`, which wait for its first round."""

    def __init__(self, workload: str, section: ModelJudge, probe: Callable[[Check], Probe]) -> None:
        self.section, self.prompts = section, Prompts(section.rubric)
        self.checked = asyncio.Event()
        self.call_s = 0.0  # This is how long an answer has been taking.
        self.asks_while_at_fault = False
        self._workload, self._probe = workload, probe
        self._client = ModelClient(section, {"temperature": 0})
        self._room = asyncio.Semaphore(section.concurrency)
        self._cache: OrderedDict[bytes, Any] = OrderedDict()
        self._being_asked: dict[bytes, asyncio.Event] = {}
        self._failures_in_a_row = self._wrong_in_a_row = 0
        self._is_at_fault = False
        self._check_soon = asyncio.Event()
        self._counts: dict[tuple[str, ...], float] = defaultdict(float)
        self._first_error, self._has_told_error = "", False

    async def ask(self, messages: list[ChatMessage], read: Callable[[str], _Answer]) -> _Answer:
        """Raises HookError if the judge gives no answer that can be read and believed."""
        await self.checked.wait()
        key = blake2b(repr(messages).encode(), digest_size=16).digest()
        while key in self._being_asked:
            await self._being_asked[key].wait()
        if key in self._cache:
            self._cache.move_to_end(key)
            self.count(figures.CACHED)
        else:
            self._being_asked[key] = asyncio.Event()
            try:
                self._cache[key] = await self._call(messages, read)
            finally:
                self._being_asked.pop(key).set()
            if len(self._cache) > MAX_CACHED:
                self._cache.popitem(last=False)
        answer: _Answer = self._cache[key]
        return answer

    async def keep_checking(self) -> None:
        """Runs until it is cancelled."""
        now = asyncio.get_running_loop().time
        started_s = now()
        await self.check(_FIRST_CHECKS)
        self.checked.set()
        while True:
            pause_s = min(_PAUSE_SHARE * (now() - started_s), _MOST_PAUSE_S)
            await asyncio.sleep(_LEAST_PAUSE_S)
            with suppress(TimeoutError):
                async with asyncio.timeout(pause_s - _LEAST_PAUSE_S):
                    await self._check_soon.wait()
            self._check_soon.clear()
            await self.check()

    async def check(self, times: int = 1) -> None:
        """One round of checks."""
        self._is_at_fault = any(await asyncio.gather(*(self._fails(k, times) for k in Check)))
        if self._is_at_fault:
            self._cache.clear()

    def note(self, right: bool | None) -> None:
        """Call it with what came of each conversation that the judge was given."""
        self._wrong_in_a_row = self._wrong_in_a_row + 1 if right is False else 0
        if self._wrong_in_a_row == _SUSPICIOUS_STREAK:
            self._check_soon.set()

    def count(self, what: str, amount: float = 1) -> None:
        self._counts[figures.COUNTS, what] += amount

    def drain(self, window: Window) -> None:
        for (counter, *labels), amount in self._counts.items():
            window.count(counter, (self._workload, *labels), amount)
        self._counts.clear()
        if self._first_error and not self._has_told_error:
            window.detail(figures.ERRORS, (self._workload, self._first_error), 1)
            self._has_told_error = True

    async def close(self) -> None:
        await self._client.close()

    async def _fails(self, kind: Check, times: int) -> bool:
        async def failures(count: int) -> int:
            return sum(await asyncio.gather(*(self._slips(kind) for _ in range(count))))

        if not await failures(times) or await failures(_REPEATS) <= _REPEATS / 2:
            return False
        self._counts[figures.CHECKS, kind, figures.FAULT] += 1
        return True

    async def _slips(self, kind: Check) -> bool:
        """A check that gets no answer is no slip, since it shows nothing of the verdicts."""
        result = figures.UNANSWERED
        with suppress(HookError):
            right = await self._call(*self._probe(kind), is_check=True)
            result = figures.PASSED if right == (kind is Check.OWN_ANSWER) else figures.FAILED
        self._counts[figures.CHECKS, kind, result] += 1
        return result == figures.FAILED

    async def _call(
        self, messages: list[ChatMessage], read: Callable[[str], _Answer], is_check: bool = False
    ) -> _Answer:
        now = asyncio.get_running_loop().time
        async with self._room:
            if not is_check and self._failures_in_a_row >= _FAILURES_IF_DOWN:
                self._check_soon.set()
                raise HookError("the judge is down")
            if not is_check and self._is_at_fault and not self.asks_while_at_fault:
                raise HookError("the judge has failed its checks")
            started_s = now()
            try:
                text = await self._client.ask(messages)
            except HookError as error:
                self._failures_in_a_row += 1
                raise self._noted(error) from None
        self._failures_in_a_row, took_s = 0, now() - started_s
        self.call_s += (took_s - self.call_s) * (_SMOOTHING if self.call_s else 1)
        try:
            return read(text)
        except HookError as error:
            raise self._noted(error) from None

    def _noted(self, error: HookError) -> HookError:
        error = HookError(self.prompts.mask(str(error)[:_ERROR_CHARS]))
        self._first_error = self._first_error or str(error)
        with carrying_on("get an answer from a judge", HookError):
            raise error
        return error


class JudgedByModel(Protocol):
    """A workload's `model_judge`. Its `ask_judge` then raises HookError if there is no verdict."""

    judge: CheckedJudge

    def pass_over(self, conversation: Conversation) -> None:
        """Stands in for `ask_judge` and `judge`, for a conversation that is not in the sample."""
