"""Writes a campaign's report, and the response time of each of its texts."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path

from loadeval.core.errors import InputError
from loadeval.core.spreadsheet import BOM, text_row
from loadeval.messages.formatting import Language
from loadeval.record.files import write_file
from loadeval.record.store import FILE
from loadeval.report.html.page import render
from loadeval.report.html.standard import StandardTables
from loadeval.report.html.words import Words
from loadeval.standard.campaign import Campaign, read_campaign
from loadeval.standard.clauses import data_of
from loadeval.standard.data_needs import row_name
from loadeval.standard.evidence import RunEvidence
from loadeval.standard.run_results import Compliance
from loadeval.standard.systems import by_mode, version_of

REPORT, TEXT_TIMES = "report.html", "text-times.csv"
_FOOTER_DIGITS = 16  # The foot of a sheet has no room for several whole digests.


def write_campaign(
    folders: Sequence[Path], out: Path, lang: Language | None, zone: str | None
) -> Campaign:
    if os.path.exists(out / FILE):
        raise InputError(f"--out: {out} holds a run, whose own report would be lost; name another")
    campaign = read_campaign(folders, lang, zone)
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"--out: cannot make the folder {out}: {error.strerror}") from None
    write_file(out / REPORT, _html(campaign))
    write_file(out / TEXT_TIMES, _text_time_lines(campaign))
    return campaign


def _html(campaign: Campaign) -> str:
    t, runs = Words(campaign.lang), campaign.runs
    modes = by_mode(runs)
    return render(
        "campaign.html",
        campaign.lang,
        [
            t(
                "campaign.footer",
                runs=[f"{run.id} ({run.summary.digest[:_FOOTER_DIGITS]})" for run in runs],
            )
        ],
        campaign=campaign,
        standard=StandardTables(runs, campaign.clauses),
        numbers={status: campaign.numbers(status) for status in Compliance},
        # Each mode has one version, unless the runs are of different systems.
        versions={
            mode: list(
                dict.fromkeys(
                    tuple(version_of(run.scenario.system).items()) for run in its if run.is_real
                )
            )
            for mode, its in modes.items()
        },
        data={mode: found for mode, its in modes.items() if (found := data_of(its))},
        files=_files(runs),
        texts={member.run.id: member.texts for member in campaign.members},
        ends_last=max(runs, key=lambda run: run.summary.run.calendar.at(run.end_s)),
        row_name=row_name,
        written_by=version("loadeval"),
    )


def _files(runs: Sequence[RunEvidence]) -> dict[tuple[str, str, int, str], list[str]]:
    """Each data file, and the ids of the runs that used it."""
    files = defaultdict(list)
    for run in runs:
        for file in run.summary.run.data:
            files[file.workload, file.name, file.rows, file.sha256].append(run.id)
    return files


def _text_time_lines(campaign: Campaign) -> Iterator[str]:
    yield BOM + text_row(("run", "suite", "row", "answered", "mean_ms"))
    for member in campaign.members:
        for suite, texts in member.texts.items():
            names = text_row((member.run.id, suite)).rstrip("\n")
            for text in texts:
                yield f"{names},{text.row},{text.answered},{text.mean_ms:.3f}\n"
