"""One run, as evidence for the standard's clauses."""

from dataclasses import dataclass
from typing import Self

from loadeval.analysis.run import Run
from loadeval.analysis.summary import Summary
from loadeval.core.audit import RecordedAudit
from loadeval.core.seal import Seal
from loadeval.messages.phrase import Phrase, phrase
from loadeval.scenario.root import Scenario


@dataclass(eq=False)
class RunEvidence:
    """It holds none of the run's windows, so a campaign of many weeks stays small."""

    summary: Summary
    scenario: Scenario
    audit: RecordedAudit | None
    target: str
    end_s: float
    sent: dict[str, int]  # For each suite that was to be sent, these are the cases that were.

    @classmethod
    def of(cls, run: Run, summary: Summary) -> Self:
        ended = run.total.by("ended", 0)
        sent = {
            # Not every case is judged, but the count of requests includes those for twins.
            suite.name: summary.suites[suite.name].cases
            if suite.perturb
            else int(ended.get(suite.name, 0)) * suite.batch
            for suite in run.scenario.suites
            if suite.weight
        }
        keys = run.manifest.scenario["target"]
        program = (keys.get("command") or [])[:1]
        names = [*map(keys.get, ("kind", "url", "model", "function")), *program]
        target = " · ".join(filter(None, names))
        return cls(summary, run.scenario, run.manifest.audit, target, run.total.end_s, sent)

    @property
    def id(self) -> str:
        return self.summary.run.id

    @property
    def is_real(self) -> bool:
        """Whether this tool sent texts to a real system."""
        return not (self.summary.run.demo or self.summary.run.imported_from)

    @property
    def is_altered(self) -> bool:
        return self.summary.seal is Seal.BROKEN

    @property
    def why_not_real(self) -> Phrase:
        return phrase("why.real_target") if self.summary.run.demo else phrase("why.imported")

    def has_finding(self, code: str) -> bool:
        return any(found.code == code for found in self.summary.findings)

    @property
    def sent_in_part(self) -> list[str]:
        """The audit is of whole files, so it does not speak for these suites."""
        return [name for name, sent in self.sent.items() if sent < self.summary.suites[name].size]

    @property
    def functions(self) -> list[str]:
        return [self.summary.suites[name].function for name, sent in self.sent.items() if sent]
