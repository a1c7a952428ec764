"""`report.html`: the document that a run is signed off on."""

from collections.abc import Mapping
from functools import partial

from loadeval.analysis.close_ups import all_incidents, chosen_incidents, incident_count
from loadeval.analysis.run import Run
from loadeval.analysis.summary import Summary
from loadeval.core.field_words import fields_in_words
from loadeval.core.reading import MOST_FILES_SHOWN
from loadeval.core.resources import FIXED_OWNERS
from loadeval.core.transcript import TranscriptTurn
from loadeval.messages.formatting import Language
from loadeval.report import gate_words
from loadeval.report.explain import success_notes
from loadeval.report.html.close_ups import close_up
from loadeval.report.html.evidence import MOST_GAPS, Evidence
from loadeval.report.html.page import render
from loadeval.report.html.plots import Plots
from loadeval.report.html.samples import chosen_samples
from loadeval.report.html.standard import StandardTables, is_asked_for
from loadeval.report.html.trends import TrendCells
from loadeval.report.html.words import Words
from loadeval.report.periods import most_grown
from loadeval.report.phases import rest_lines, spike_line
from loadeval.report.standing import gates_failed_by_user
from loadeval.scenario.trace import trace_of
from loadeval.standard.clauses import judge_clauses
from loadeval.standard.evidence import RunEvidence
from loadeval.standard.systems import version_of

_MOST_PERIODS = 10


def report_html(run: Run, summary: Summary, lang: Language) -> str:
    t = Words(lang)
    suites = {n: its for n, its in summary.suites.items() if n not in run.scenario.unjudged}
    transcripts = chosen_samples(run.transcripts, run.total.end_s)
    incidents = all_incidents(summary)
    is_imported = bool(summary.run.imported_from)
    tested = RunEvidence.of(run, summary)
    # Each has a template in templates/report/, and a heading in the catalogue's [section] table.
    sections = {
        "tested": True,
        "periods": summary.last_against_first,
        "incidents": incidents,
        "over_time": len(run.series) > 1,
        "efficiency": True,
        "stability": True,
        "dialogues": summary.dialogues,
        "labels" if is_imported else "suites": suites,
        "invariants": summary.invariants,
        "transcripts": transcripts["failed"] or transcripts["slow"],
        "ratings": summary.ratings,
        "standard": is_asked_for(tested),
        "tester": not is_imported,
    }
    footer = [
        t("report.run_id", id=summary.run.id),
        t("digest.name") + t("report.colon") + summary.digest,
    ]
    shown = [name for name, is_shown in sections.items() if is_shown]
    plots = Plots(run, summary, t)
    timeline = {name: figure for name, figure in plots.timeline() if figure}
    close_ups = [close_up(run, one, plots.bands, t) for one in chosen_incidents(incidents)]
    anchors = {anchor for one in close_ups for anchor in one.incident.anchors}
    return render(
        "report.html",
        lang,
        footer,
        sections=shown,
        s=summary,
        imported=summary.run.imported_from,
        scenario=run.scenario,
        target=tested.target,
        window_s=float(max(run.series["loaded_s"], default=0)),
        cells=TrendCells(t, summary.coverage.loaded_s),
        plots=plots,
        timeline=timeline,
        evidence=Evidence(summary, shown, timeline, anchors),
        close_ups=close_ups,
        incident_count=incident_count(summary, incidents),
        period_owners=most_grown(summary.periods),
        names_a_version=bool(version_of(run.scenario.system)),
        standard=StandardTables([tested], judge_clauses([tested])),
        failed_by_user=gates_failed_by_user(summary),
        recoveries=[*map(spike_line, summary.spikes), *rest_lines(summary.rests)],
        most_files=MOST_FILES_SHOWN,
        most_gaps=MOST_GAPS,
        most_periods=_MOST_PERIODS,
        judged_suites=suites,
        transcripts=transcripts,
        trace=trace_of(run.scenario.target),
        calendar=run.calendar,
        success_notes=success_notes,
        gate_words=gate_words,
        fixed_owners=FIXED_OWNERS,
        pairs=partial(_pairs, t=t),
        read=partial(_read, t=t),
    )


def _pairs(values: Mapping[str, object], t: Words) -> str:
    return fields_in_words(values, t.lang).replace("\n", t("report.semicolon"))


def _read(line: TranscriptTurn, t: Words) -> tuple[str, str]:
    """A reply's text, and the rest of what was read from it."""
    rest = {name: value for name, value in line.heard.items() if value is not False}
    text = rest.pop("text", "")
    return " ".join(map(str, text)) if isinstance(text, list) else str(text), _pairs(rest, t)
