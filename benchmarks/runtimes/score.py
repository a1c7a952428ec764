"""How the part `steady` of each recorded soak compares with what is true of its bot."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from benchmarks.runtimes.bots import BOTS
from benchmarks.runtimes.record import PAGE, PROCESS
from loadeval.analysis.leaks.resources import judge_resources
from loadeval.analysis.steady import steady_findings
from loadeval.analysis.verdict import Status, texts_of, verdict_of
from loadeval.core.resources import HOST
from loadeval.record.load import read_run
from loadeval.record.store import Record

# These bots' pages leave out the open handles, which the client libraries' pages all show.
MISSING_FROM_PAGES = ("handles", "handles_limit")
OUTCOMES = ("right", "inconclusive", "false pass", "false failure")


def score(out: Path, why: bool):
    counts = {PAGE: Counter(), PROCESS: Counter()}
    print(f"### {out.name}\n\n| bot | page watched | process alone |\n| --- | --- | --- |")
    reasons = []
    for bot in (bot for bot in BOTS if (out / bot.name).is_dir()):
        with Record(out / bot.name) as record:
            run = read_run(record)
        cells = []
        for watch, count in counts.items():
            findings = _findings(run, watch)
            cells.append(outcome := _outcome(bot, verdict_of(findings)))
            count[outcome] += 1
            if outcome != "right":
                texts = texts_of(findings, *Status)
                reasons += [f"- {bot.name}: {text}" for text in texts]
        print(f"| {bot.name} | {' | '.join(cells)} |")
    print(f"\n| watch | {' | '.join(OUTCOMES)} |\n" + "| --- " * 5 + "|")
    for watch, count in counts.items():
        print(f"| {watch} | {' | '.join(str(count[outcome]) for outcome in OUTCOMES)} |")
    print("", *reasons if why else (), sep="\n")


def _findings(run, watch):
    """The findings that the run would have had with only this one of its watches."""
    gauges = {
        (watch, name): gauge
        for (owner, name), gauge in run.series.gauges.items()
        if owner == watch or (owner == PROCESS and name in MISSING_FROM_PAGES)
    }
    # The host's memory tells its limit from a control group's.
    gauges[HOST, "memory_total"] = run.series.gauges[HOST, "memory_total"]
    manifest = structs.replace(run.manifest, watched={watch: run.manifest.watched[watch]})
    alone = replace(run, manifest=manifest, series=replace(run.series, gauges=gauges))
    return list(steady_findings(alone, judge_resources(alone.series, run.scenario)))


def _outcome(bot, status):
    if status is Status.INCONCLUSIVE:
        return "inconclusive"
    if (status is Status.FAIL) == bot.leaks:
        return "right"
    return "false pass" if bot.leaks else "false failure"
