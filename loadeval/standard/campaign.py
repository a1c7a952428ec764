"""Several runs that are reported together, as one test by the standard."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from loadeval.analysis.summary import summarize
from loadeval.analysis.verdict import Status
from loadeval.core.errors import InputError
from loadeval.messages.formatting import Language
from loadeval.messages.phrase import Phrase, Text, phrase
from loadeval.record.load import read_run
from loadeval.record.store import Record
from loadeval.standard.clauses import Clause, judge_clauses
from loadeval.standard.evidence import RunEvidence
from loadeval.standard.run_results import Compliance
from loadeval.standard.systems import by_mode, differing_versions, version_of
from loadeval.standard.text_times import TextTimes, text_times


@dataclass
class Member:
    folder: Path
    run: RunEvidence
    texts: dict[str, TextTimes]  # These are by suite.


@dataclass
class Campaign:
    members: list[Member]  # These are in the order in which they started.
    repeats: list[Phrase]
    lang: Language

    @property
    def runs(self) -> list[RunEvidence]:
        return [member.run for member in self.members]

    @cached_property
    def clauses(self) -> list[Clause]:
        return judge_clauses(self.runs)

    def numbers(self, status: Compliance) -> list[Text]:
        return [clause.number for clause in self.clauses if clause.status is status]

    @property
    def unproved(self) -> list[Text]:
        """The clauses that apply, and are neither met nor failed nor left to the lab."""
        return [
            clause.number
            for clause in self.clauses
            if clause.name != "subjective"
            if clause.status is Compliance.NOT_JUDGED
            or (clause.status is Compliance.NOT_TESTED and not clause.is_optional)
        ]

    @property
    def headline(self) -> Phrase:
        if self.numbers(Compliance.NOT_MET):
            return phrase("campaign.some_not_met")
        if self.unproved:
            return phrase("campaign.some_unproved")
        if any(run.summary.verdict is not Status.PASS for run in self.runs):
            return phrase("campaign.runs_failed")
        return phrase("campaign.all_met")

    def verdict(self, needs_every_clause: bool) -> Status:
        """It is the worst of the runs' own. The data's shortfalls are no failure of the system."""
        verdicts = [run.summary.verdict for run in self.runs]
        not_met = self.numbers(Compliance.NOT_MET)
        if any(needs_every_clause or number != "5.1" for number in not_met):
            verdicts.append(Status.FAIL)
        if self._disputes or self._mixed_modes or (needs_every_clause and self.unproved):
            verdicts.append(Status.INCONCLUSIVE)
        return min(verdicts, key=lambda verdict: verdict.rank)

    def warnings(self) -> Iterator[Phrase]:
        for mode in self._mixed_modes:
            yield phrase("campaign.other_systems", mode=mode)
        real = [run for run in self.runs if run.is_real]
        if unnamed := [run.id for run in real if not version_of(run.scenario.system)]:
            yield phrase("campaign.no_version", runs=[*unnamed])
        if self._disputes:
            yield phrase("campaign.disputed", clauses=self._disputes)
        for run in self.runs:
            summary = run.summary
            if run.is_altered:
                yield phrase("campaign.altered", run=run.id)
            if summary.coverage.ended == "live":
                yield phrase("campaign.live", run=run.id)
            elif summary.coverage.ended != "finished":
                yield phrase("campaign.incomplete", run=run.id)
            if summary.run.demo:
                yield phrase("campaign.demo", run=run.id)
            elif summary.run.imported_from:
                yield phrase("campaign.imported", run=run.id)
            elif run.audit is None:
                yield phrase("campaign.no_audit", run=run.id)
        yield from self.repeats

    @property
    def _disputes(self) -> list[Text]:
        return [c.number for c in self.clauses if any(result.is_disputed for result in c.modes)]

    @property
    def _mixed_modes(self) -> list[str]:
        return [mode for mode, runs in by_mode(self.runs).items() if differing_versions(runs)]


def read_campaign(folders: Sequence[Path], lang: Language | None, zone: str | None) -> Campaign:
    """It writes to no run's folder. By default, the language and zone are the first folder's."""
    manifests = []
    for folder in folders:  # A mistyped name is refused before any long run is judged.
        with Record(folder) as record:
            manifests.append(record.manifest)
    lang, zone = lang or manifests[0].lang, zone or manifests[0].zone
    members: dict[str, Member] = {}
    repeats = []
    for folder, manifest in zip(folders, manifests, strict=True):
        if not (first := members.get(manifest.id)):
            members[manifest.id] = _read_member(folder, lang, zone)
            continue
        is_copy, digest = not folder.samefile(first.folder), first.run.summary.digest
        if is_copy and _read_member(folder, lang, zone).run.summary.digest != digest:
            raise InputError(
                f"{first.folder} and {folder} both hold run {manifest.id}, but their records or "
                "ratings differ. Name only one; `loadeval verify` shows whether each is whole"
            )
        repeats.append(phrase("campaign.repeated", run=manifest.id))
    in_order = sorted(members.values(), key=lambda member: member.run.summary.run.calendar.at(0))
    return Campaign(in_order, repeats, lang)


def _read_member(folder: Path, lang: Language, zone: str) -> Member:
    with Record(folder) as record:
        run = read_run(record, lang=lang, zone=zone)
        return Member(folder, RunEvidence.of(run, summarize(run)), text_times(record.eras()))
