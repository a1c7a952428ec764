"""A log as a workload: sends each session's messages, and judges by the bot's recorded answers."""

from collections.abc import Awaitable, Callable, Iterator
from itertools import chain, count, islice
from math import inf

from msgspec import Struct, structs, to_builtins

from loadeval.core.case import Case
from loadeval.core.conversation import Conversation, Message
from loadeval.core.mistake import Mistake
from loadeval.core.window import Window
from loadeval.datasets.chat_log.store import LogStore, SortedLog
from loadeval.scenario.dialogues import TOKEN_LIMIT
from loadeval.scenario.replay import REPLAY
from loadeval.scenario.root import Scenario
from loadeval.workloads.base import ScriptGenerator
from loadeval.workloads.suite.judge import SuiteJudge
from loadeval.workloads.suite.judgement import Judgement, drain_judgements
from loadeval.workloads.suite.results import CaseResult, answer_part, case_part, judgement_part

# The trial has shown what it can by then, and a session may have thousands of turns.
_TRIAL_TURNS = 3


Turn = tuple[float, Case]  # This is a message after its time in the log.


class Session(Struct):
    """This is a conversation's `item`."""

    is_judged: bool
    first: Turn
    later: Iterator[Turn]
    # Where it holds what was left of a session after a failed turn, these tell of that turn.
    failures: int = 0
    failed_ns: int | None = None
    last_s: float | None = None  # This is the time in the log of the message before.
    turns: list[Case] = []  # These have been sent, or are about to be.
    # The next message is due at this run time. With None, it only follows the last reply.
    due_s: float | None = None
    judgement: Judgement | None = None


class ReplayWorkload:
    """Conversation n is session n of the log, and the numbers run on through each further pass."""

    name = REPLAY
    ask_judge: Callable[[Conversation], Awaitable[None]] | None = None

    def __init__(self, scenario: Scenario, log: SortedLog) -> None:
        assert scenario.replay
        self._replay, self._log, self._store = scenario.replay, log, LogStore(log)
        self.size = log.sessions
        self._judge = SuiteJudge(scenario, scenario.suites[0], ())
        self._judged: list[Judgement] = []
        # What was due before this moment of this pass belongs to an earlier segment.
        self._first_pass, self._since_s = 0, -inf
        self._rests: dict[int, Session] = {}

    def arrivals(self, since_s: float, index: int, workers: int) -> Iterator[tuple[int, float]]:
        """One worker's conversations from this run time on, each with when it is due.

        First come those under way, whose scripts will give only what they have yet to say.
        """
        log = self._log
        passes, into_pass_s = divmod(since_s * self._replay.speed, log.pass_s)
        self._first_pass, self._since_s = int(passes), log.first_s + into_pass_s
        base = self._first_pass * self.size
        for session in self._store.under_way(self._since_s)[index::workers]:
            yield base + session, since_s
        for number in count(base + self._store.started_before(self._since_s) + index, workers):
            passes, session = divmod(number, self.size)
            yield number, self._run_time(passes, self._store.start_s(session))

    def script(self, conversation: Conversation) -> ScriptGenerator:
        passes, number = divmod(conversation.number, self.size)
        if rest := self._rests.get(conversation.number):
            session = structs.replace(rest, turns=[])
            # The target may still be at work on the failed turn, so the rest is a new session.
            conversation.session = f"{conversation.session.partition('.')[0]}.{rest.failures}"
        else:
            since_s = self._since_s if passes == self._first_pass else -inf
            turns = self._store.turns(number, since_s)
            # The bot cannot be held to answers that lean on turns which it was never sent.
            is_judged = self._replay.is_judged and self._store.start_s(number) >= since_s
            later = islice(turns, _TRIAL_TURNS - 1) if conversation.trial else turns
            session = Session(is_judged, next(turns), later)
        # The trial learns from the case which fields a reply must hold.
        conversation.item, conversation.case = session, to_builtins(session.first[1])
        return self._messages(session, passes)

    def keep_rest(self, failed: Conversation, failed_ns: int) -> bool:
        """Has the next script of its number give the unsent messages, if there are any."""
        session: Session = failed.item
        if not (first := next(session.later, None)):
            return False
        self._rests[failed.number] = Session(
            False, first, session.later, session.failures + 1, failed_ns, session.last_s
        )
        return True

    def forget_rest(self, number: int) -> None:
        self._rests.pop(number, None)

    def judge(self, conversation: Conversation) -> bool | None:
        session: Session = conversation.item
        if not (session.is_judged and any(turn.answer for turn in session.turns)):
            judgement = Judgement(outcome="failed" if conversation.error else "finished")
        else:
            replies = None if conversation.error else conversation.replies
            was_cut = conversation.outcome == TOKEN_LIMIT
            judgement = self._judge.judge(Case(turns=session.turns), replies, was_cut)
            self._judged.append(judgement)
        session.judgement, conversation.outcome = judgement, judgement.outcome
        return judgement.right if judgement.counts else None

    def mistake(self, conversation: Conversation) -> Mistake | None:
        session: Session = conversation.item
        return session.judgement.mistake if session.judgement else None

    def results(self, conversation: Conversation) -> list[CaseResult]:
        session: Session = conversation.item
        assert session.judgement
        case, replies = Case(turns=session.turns), conversation.replies
        latency_ns = sum(reply.latency_ns for reply in replies)
        line: CaseResult = {"stream": self.name, "row": conversation.number + 1}
        line |= case_part(case)
        line |= answer_part(case, conversation.error or replies, latency_ns)
        line |= judgement_part(session.judgement)
        return [line]

    def drain(self, window: Window) -> None:
        drain_judgements(self._judged, window, self.name)

    def _run_time(self, passes: int, at_s: float) -> float:
        return (passes * self._log.pass_s + (at_s - self._log.first_s)) / self._replay.speed

    def _messages(self, session: Session, passes: int) -> ScriptGenerator:
        for at_s, turn in chain([session.first], session.later):
            # Two messages with one time cannot both be on time, however quick the target is.
            session.due_s = None if at_s == session.last_s else self._run_time(passes, at_s)
            session.last_s = at_s
            session.turns.append(turn)
            yield Message(turn.text, len(turn.text.encode()))
        yield None
