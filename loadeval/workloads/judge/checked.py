"""Puts questions to a judge, remembers its answers, and checks that it can be believed."""

import asyncio
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from hashlib import blake2b
from itertools import compress
from typing import Any, NamedTuple, Protocol, TypeVar

from loadeval.core.conversation import Conversation
from loadeval.core.log import carrying_on
from loadeval.core.redaction import Redactor
from loadeval.core.tasks import wait_at_most
from loadeval.core.window import Window
from loadeval.messages.phrase import phrase
from loadeval.scenario.model import ModelJudge
from loadeval.workloads.hooks import HookError
from loadeval.workloads.judge import figures
from loadeval.workloads.judge.figures import Check
from loadeval.workloads.judge.prompts import MAX_TEXT_CHARS, Prompts
from loadeval.workloads.model import ChatMessage, ModelClient

_Answer = TypeVar("_Answer")
# The answers used last are kept. At about 250 bytes for a verdict, these take 13 MB.
MAX_CACHED = 50_000
# A verdict is asked for again at this use of it, and each time that its uses have grown this many
# times. So one slip is not repeated all run, and a million uses cost 11 calls.
_FIRST_ASKED_AGAIN, _USES_GROWTH = 2, 4
# Each kind of check is made this often at the start, and once in each later round.
_FIRST_CHECKS = 2
# A failed check is repeated on this many other cases, and is a fault if most of those fail too.
# Over a week of checks, a judge that slips one time in 20 is at fault in under 1 run in 100.
_REPEATS = 8
# The pause between rounds is this share of the time so far, within these bounds.
# A round that was brought forward is followed by the least pause, whatever happens.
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


@dataclass(slots=True)
class _Remembered:
    answer: Any
    lead: int = 1  # This is how many more of the judge's answers were for it than against it.
    uses: int = 1
    ask_again_at: int = _FIRST_ASKED_AGAIN


class CheckedJudge:
    """Run `keep_checking` beside any calls of `ask`, which wait for its first round."""

    def __init__(
        self, workload: str, section: ModelJudge, probe: Callable[[Check, int], Probe]
    ) -> None:
        """`probe` is given a number that rises, by which it takes its wordings in turn."""
        self.section, self.redactor = section, Redactor()
        self.checked = asyncio.Event()
        self.call_s = 0.0  # This is how long an answer has been taking.
        self.asks_while_at_fault = False
        self._workload, self._probe = workload, probe
        self._client = ModelClient(section, {"temperature": 0}, only_whole=True)
        self._room = asyncio.Semaphore(section.concurrency)
        self._cache: OrderedDict[bytes, _Remembered] = OrderedDict()
        self._wordings_used: Counter[Check] = Counter()
        self._being_asked: dict[bytes, asyncio.Event] = {}
        self._failures_in_a_row = self._wrong_in_a_row = 0
        self._is_at_fault = False
        self._check_soon = asyncio.Event()
        self._counts: dict[tuple[str, ...], float] = defaultdict(float)
        self._first_error, self._has_told_error = "", False

    def new_prompts(self) -> Prompts:
        return Prompts(self.section.rubric, self.redactor)

    def require_whole(self, reply: str) -> None:
        """What was cut from a reply could make it right or wrong, so it gets no verdict."""
        if len(reply) > MAX_TEXT_CHARS:
            raise self.noted(HookError(phrase("model_error.too_long", count=MAX_TEXT_CHARS)))

    async def ask(
        self,
        messages: list[ChatMessage],
        read: Callable[[str], _Answer],
        is_right: Callable[[_Answer], bool] = bool,
    ) -> _Answer:
        """Raises HookError if the judge gives no answer that can be read and believed."""
        await self.checked.wait()
        key = blake2b(repr(messages).encode(), digest_size=16).digest()
        while key in self._being_asked:
            await self._being_asked[key].wait()
        if held := self._cache.get(key):
            self._cache.move_to_end(key)
            held.uses += 1
        if held and held.uses < held.ask_again_at:
            self.count(figures.CACHED)
        else:
            self._being_asked[key] = asyncio.Event()
            try:
                if held:
                    await self._ask_again(held, partial(self._call, messages, read), is_right)
                else:
                    held = self._cache[key] = _Remembered(await self._call(messages, read))
            finally:
                self._being_asked.pop(key).set()
            if len(self._cache) > MAX_CACHED:
                self._cache.popitem(last=False)
        answer: _Answer = held.answer
        return answer

    async def _ask_again(
        self,
        held: _Remembered,
        call: Callable[[], Awaitable[_Answer]],
        is_right: Callable[[_Answer], bool],
    ) -> None:
        """Asks until an answer agrees with the majority. With no answer, the verdict stands."""
        held.ask_again_at *= _USES_GROWTH
        with suppress(HookError):
            answer = await call()
            self.count(figures.ASKED_AGAIN)
            self.count(figures.CHANGED, is_right(answer) != is_right(held.answer))
            while is_right(answer) != is_right(held.answer):
                if held.lead:
                    held.lead -= 1
                    answer = await call()
                else:
                    held.answer = answer
                    self.count(figures.OVERTURNED, held.uses - 1)
            held.lead += 1

    async def keep_checking(self) -> None:
        """Runs until it is cancelled."""
        now = asyncio.get_running_loop().time
        started_s = now()
        await self.check(_FIRST_CHECKS)
        self.checked.set()
        while True:
            pause_s = min(_PAUSE_SHARE * (now() - started_s), _MOST_PAUSE_S)
            await wait_at_most(max(pause_s, _LEAST_PAUSE_S), self._check_soon.wait())
            is_early = self._check_soon.is_set()
            self._check_soon.clear()
            await self.check()
            if is_early:
                await asyncio.sleep(_LEAST_PAUSE_S)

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
        async def failed(wordings: Sequence[int]) -> list[int]:
            slips = await asyncio.gather(*(self._slips(kind, one) for one in wordings))
            return list(compress(wordings, slips))

        first = self._wordings_used[kind]
        self._wordings_used[kind] += times
        wordings = await failed(range(first, first + times))
        if not wordings or len(await failed(wordings[:1] * _REPEATS)) <= _REPEATS / 2:
            return False
        self._counts[figures.CHECKS, kind, figures.FAULT] += 1
        return True

    async def _slips(self, kind: Check, wording: int) -> bool:
        """A check that gets no answer is no slip, since it shows nothing of the verdicts."""
        result = figures.UNANSWERED
        with suppress(HookError):
            right = await self._call(*self._probe(kind, wording), is_check=True)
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
                raise HookError(phrase("model_error.down"))
            if not is_check and self._is_at_fault and not self.asks_while_at_fault:
                raise HookError(phrase("model_error.unsound"))
            started_s = now()
            try:
                text = await self._client.ask(messages)
            except HookError as error:
                self._failures_in_a_row += 1
                raise self.noted(error) from None
        self._failures_in_a_row, took_s = 0, now() - started_s
        self.call_s += (took_s - self.call_s) * (_SMOOTHING if self.call_s else 1)
        try:
            return read(text)
        except HookError as error:
            raise self.noted(error) from None

    def noted(self, error: HookError) -> HookError:
        """Logs why a conversation gets no verdict, and returns that error with secrets masked."""
        error = HookError(self.redactor.value(error.cause, _ERROR_CHARS))
        self._first_error = self._first_error or figures.error_label(error.cause)
        with carrying_on("get an answer from a judge", HookError):
            raise error
        return error


class JudgedByModel(Protocol):
    """A workload's `model_judge`. Its `ask_judge` then raises HookError if there is no verdict."""

    judge: CheckedJudge

    def pass_over(self, conversation: Conversation) -> None:
        """Stands in for `ask_judge` and `judge`, for a conversation that is not in the sample."""
