"""Rules for every reply: patterns that it must or must not match, and no other dialogue's data.

To find a leak between dialogues, each session is given a marker to say. A reply that holds another
session's marker shows that the target has mixed them up.
"""

import re
from collections import Counter, OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

from loadeval.core.conversation import Conversation, Reply
from loadeval.core.meter import Meter
from loadeval.core.patterns import PatternTimeout, UserPattern
from loadeval.messages.phrase import Phrase, phrase
from loadeval.scenario.root import Scenario
from loadeval.worker.protocol import Breached
from loadeval.worker.transcripts import TranscriptSampler

# A marker is `zq NONCE a ACCOUNT n COUNT z`. It has only letters and digits, so that a tokenizer
# keeps it whole.
_NONCE_LENGTH = 8
_MARKER = re.compile(rb"zq[0-9a-f]{%d}a(?P<account>\d+)n\d+z" % _NONCE_LENGTH)
# This many of the latest sessions can still be shown as the source of a leak.
_SESSIONS_REMEMBERED = 10_000
# A rule may be broken by every reply, so only its first few breaches are reported one by one.
_BREACHES_SHOWN = 5


@dataclass(frozen=True, slots=True)
class _PatternRule:
    name: str
    pattern: UserPattern
    forbidden: bool  # Otherwise the pattern is required.


class Invariants:
    def __init__(
        self,
        scenario: Scenario,
        meter: Meter,
        transcripts: TranscriptSampler,
        nonce: str,
        on_breach: Callable[[Breached], None],
    ) -> None:
        self._meter, self._transcripts, self._on_breach = meter, transcripts, on_breach
        self._pattern_rules = [
            _PatternRule(
                rule.name,
                UserPattern(rule.forbid or rule.require or "", rule.name),
                rule.forbid is not None,
            )
            for rule in scenario.invariants
            if not rule.isolated
        ]
        self._isolation_rules = [rule.name for rule in scenario.invariants if rule.isolated]
        self._has_accounts = bool(scenario.accounts and scenario.accounts.data)
        self._nonce, self._marker_numbers = nonce[:_NONCE_LENGTH], count()
        self._recent_by_marker: OrderedDict[str, Conversation] = OrderedDict()
        self._breaches: Counter[str] = Counter()

    def plant(self, conversation: Conversation, account: int) -> None:
        """Gives a new session its marker."""
        conversation.marker = f"zq{self._nonce}a{account}n{next(self._marker_numbers)}z"
        if self._isolation_rules:
            self._recent_by_marker[conversation.marker] = conversation
            if len(self._recent_by_marker) > _SESSIONS_REMEMBERED:
                self._recent_by_marker.popitem(last=False)

    def check(self, conversation: Conversation, reply: Reply) -> None:
        # Where no text is mapped, as in a suite, the whole reply is read.
        text = reply.raw.decode(errors="replace") if reply.text is None else reply.written()
        # Nothing is required of an error page, or of a suite's reply that has no text.
        must_match = not reply.error and (conversation.task or reply.text)
        for rule in self._pattern_rules:
            try:
                if rule.forbidden:
                    if rule.pattern.search(text):
                        self._breach(rule.name, conversation, phrase("transcript.matches"))
                elif must_match and not rule.pattern.search(text):
                    self._breach(rule.name, conversation, phrase("transcript.does_not_match"))
            except PatternTimeout:
                self._meter.window.count("invariant_timeouts", (rule.name,))
        if self._isolation_rules and (marker := self._leaked_marker(conversation, reply, text)):
            cause = phrase("transcript.holds_marker", marker=marker)
            self._breach(self._isolation_rules[0], conversation, cause, marker)

    def keep_source(self, marker: str) -> None:
        """Keeps the transcript of the dialogue that said `marker`, if this worker held it."""
        if conversation := self._recent_by_marker.get(marker):
            note = phrase("transcript.planted_marker", marker=marker)
            self._transcripts.keep("breach", conversation, note)

    def _leaked_marker(self, conversation: Conversation, reply: Reply, text: str) -> str | None:
        own_marker = conversation.marker.encode()
        for found in _MARKER.finditer(reply.raw.lower() + text.lower().encode()):
            if found[0] == own_marker:
                continue
            # A bot may remember what its own customer said in an earlier session.
            own = _MARKER.match(own_marker)
            if not (self._has_accounts and own and own["account"] == found["account"]):
                return found[0].decode()
        return None

    def _breach(
        self, name: str, conversation: Conversation, cause: Phrase, marker: str = ""
    ) -> None:
        self._meter.window.count("breaches", (name,))
        self._breaches[name] += 1
        is_reported = self._breaches[name] <= _BREACHES_SHOWN
        # The first of each window is kept too, so that the samples are from the whole run.
        if is_reported or self._meter.window.counters["breaches"][name,] == 1:
            note = phrase("transcript.breaks_invariant", name=name, cause=cause)
            self._transcripts.keep("breach", conversation, note)
        if is_reported:
            self._on_breach(Breached(name, marker))
