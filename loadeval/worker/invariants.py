"""Rules for every reply: patterns, and no other dialogue's data."""

import re
from collections import OrderedDict
from collections.abc import Callable
from itertools import count

from loadeval.core.conversation import Conversation, Reply
from loadeval.core.meter import Meter
from loadeval.scenario.root import Scenario
from loadeval.worker.protocol import Breached
from loadeval.worker.transcripts import TranscriptSampler

# Letters and digits only, so that a tokenizer keeps it whole: zq NONCE a ACCOUNT n COUNT z.
_MARKER = re.compile(rb"zq[0-9a-f]{8}a(\d+)n\d+z")
_RECENT = 10_000  # sessions that can still be shown as the source of a leak
_SHOWN = 5  # transcripts kept for each invariant


class Invariants:
    def __init__(
        self,
        scenario: Scenario,
        meter: Meter,
        transcripts: TranscriptSampler,
        nonce: str,
        tell: Callable[[Breached], None],
    ) -> None:
        self._meter, self._transcripts, self._tell = meter, transcripts, tell
        self._patterns = [
            (rule.name, re.compile(rule.forbid or rule.require or ""), rule.forbid is not None)
            for rule in scenario.invariants
            if not rule.isolated
        ]
        self._isolation = [rule.name for rule in scenario.invariants if rule.isolated]
        self._by_account = bool(scenario.accounts and scenario.accounts.data)
        self._nonce, self._count = nonce[:8], count()
        self._recent: OrderedDict[str, Conversation] = OrderedDict()
        self._shown = dict.fromkeys((rule.name for rule in scenario.invariants), 0)

    def plant(self, conversation: Conversation, account: int) -> None:
        conversation.marker = f"zq{self._nonce}a{account}n{next(self._count)}z"
        if self._isolation:
            self._recent[conversation.marker] = conversation
            if len(self._recent) > _RECENT:
                self._recent.popitem(last=False)

    def check(self, conversation: Conversation, reply: Reply) -> None:
        # With no text mapped, as in a suite, the whole reply is read.
        text = reply.raw.decode(errors="replace") if reply.text is None else reply.said()
        for name, pattern, forbidden in self._patterns:
            applies = forbidden or (not reply.error and (conversation.task or reply.text))
            if applies and bool(pattern.search(text)) == forbidden:
                self._breach(
                    name, conversation, "", "it matches" if forbidden else "it does not match"
                )
        if self._isolation:
            own = conversation.marker.encode()
            for found in _MARKER.finditer(reply.raw.lower() + text.lower().encode()):
                # A bot may remember what its own customer said in an earlier session.
                same_account = self._by_account and own.startswith(b"a%bn" % found[1], 10)
                if found[0] != own and not same_account:
                    marker = found[0].decode()
                    self._breach(self._isolation[0], conversation, marker, f"it holds {marker}")
                    break

    def keep_source(self, marker: str) -> None:
        if conversation := self._recent.get(marker):
            self._transcripts.keep(
                "breach", conversation, f"this dialogue planted {marker}, which leaked"
            )

    def _breach(self, name: str, conversation: Conversation, marker: str, how: str) -> None:
        self._meter.window.count("breaches", (name,))
        self._shown[name] += 1
        if self._shown[name] <= _SHOWN:
            self._transcripts.keep("breach", conversation, f"the last reply breaks '{name}': {how}")
            self._tell(Breached(name, marker))
