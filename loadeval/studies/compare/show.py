"""A comparison in the terminal and as a page."""

from collections.abc import Callable

from loadeval.analysis.leaks.units import amount_in
from loadeval.messages.formatting import Language, money, percent
from loadeval.messages.phrase import Phrase, Text, name_of, phrase
from loadeval.messages.times import Calendar
from loadeval.report.lines import parts_line
from loadeval.report.terminal.live import show
from loadeval.report.terminal.summary import show_verdict
from loadeval.report.terminal.table import as_columns
from loadeval.studies.compare.judge import Comparison
from loadeval.studies.compare.row import MONEY, Row
from loadeval.studies.compare.side import Side

HEAD = ("figure", "baseline", "candidate", "change", "noise", "tolerance", "status")


def show_comparison(comparison: Comparison) -> None:
    title = name_of("compare", comparison.verdict, "en")
    folders = f"{comparison.candidate.folder} against {comparison.baseline.folder}"
    show_verdict(comparison.verdict, f"{title}: {folders}")
    rows = [
        (row.figure, *map(str, cells(row)), row.status, str(row.note)) for row in comparison.figures
    ]
    runs = {"baseline": comparison.baseline, "candidate": comparison.candidate}
    own = [(name, run.verdict, f"({parts_line(run.parts)})") for name, run in runs.items()]
    lines = as_columns(own, left=(0, 1, 2))
    lines += [f"  - {why}" for why in reasons(comparison, lambda row: row.figure)]
    lines += ["", *as_columns([(*HEAD, ""), *rows], left=(0, 6, 7)), ""]
    show("\n".join(lines + [f"  {note}" for note in comparison.notes]))


def reasons(comparison: Comparison, named: Callable[[Row], Text]) -> list[Phrase]:
    rows = {row.figure: row for row in comparison.figures}
    found = list(comparison.differences)
    if found:
        found.append(phrase("compare.unfair"))
    for row in (rows[name] for name in comparison.regressions):
        old, new = _value(row, row.baseline), _value(row, row.candidate)
        if row.baseline is None or row.candidate is None:
            found.append(phrase("compare.worse", figure=named(row), why=row.note))
        else:
            found.append(phrase("compare.went", figure=named(row), old=old, new=new))
    for row in (rows[name] for name in comparison.undecided):
        why = row.note
        if row.worst is not None:
            size = _size(row, row.worst, "+")
            why = phrase("compare.not_ruled_out", size=size)
            if comparison.candidate.command == "eval":  # It takes each case once, and then ends.
                why = phrase("compare.too_few_cases", size=size)
        found.append(phrase("compare.undecided", figure=named(row), why=why))
    return found + comparison.doubts


def cells(row: Row) -> tuple[Text, ...]:
    """The columns between the figure's name and its status."""
    sizes = _size(row, row.change, "+"), _size(row, row.noise, ""), _size(row, row.tolerance, "")
    return _value(row, row.baseline), _value(row, row.candidate), *sizes


def _value(row: Row, value: float | None) -> Text:
    if row.unit == MONEY:
        return money(value)
    if row.unit == "share" or value is None:
        return percent(value)
    if not row.per:
        return amount_in(row.unit, value)
    unit = row.unit.removesuffix(name_of("in_each", row.per, "en")).strip()
    return phrase("quantity.per", amount=amount_in(unit, value), period=row.per)


def _size(row: Row, size: float | None, sign: str) -> Text:
    """The size of a change: in points for a share, and else against the baseline's value."""
    if size is None:
        return ""
    if row.unit == "share":
        # Adding 0 turns a negative zero into a plain one.
        return phrase("compare.points", size=f"{100 * size + 0:{sign}.2f}")
    if row.unit in ("ms", MONEY) and row.baseline:
        return f"{size / row.baseline:{sign},.1%}"
    return f"{size:{sign}g}"


def comparison_page(comparison: Comparison, before: Side, after: Side, lang: Language) -> str:
    from loadeval.report.html.page import render
    from loadeval.report.html.words import Words
    from loadeval.studies.compare.charts import comparison_charts

    t = Words(lang)
    sides = {"side.baseline": before, "side.candidate": after}
    return render(
        "compare.html",
        lang,
        [
            t("line.of", name=t(name), text=t("report.run_id", id=side.summary.run.id))
            for name, side in sides.items()
        ],
        comparison=comparison,
        reasons=reasons(comparison, lambda row: row.name),
        head=HEAD,
        rows=[(row, cells(row)) for row in comparison.figures],
        # Both are shown in one zone, so that they can be read against each other.
        starts=[Calendar(side.run.started, after.run.manifest.zone)(0) for side in sides.values()],
        charts=comparison_charts(before, after, t),
    )
