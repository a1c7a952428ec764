"""Line charts as inline SVG. This works out the geometry, and templates/chart.html draws it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from math import ceil, floor, log10

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike
from rich.cells import cell_len

from loadeval.messages.formatting import amount
from loadeval.report.html.page import render

BLUE, ORANGE, GREEN, PURPLE, RED, GREY = COLOURS = (
    "#1f6fb2", "#d9820b", "#1a8a6a", "#8559b5", "#c2352b", "#9aa4b0",
)  # fmt: skip
WIDE, HALF, THIRD = (880, 124), (430, 160), (300, 130)
# The margins are fixed, so that stacked charts line up. They are the padding of .plot in page.css.
_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 20, 8, 24
_PIXELS_A_COLUMN = 3
# A chart is narrowest on a small phone, and else on A4, where it has this share of its width.
_PHONE_WIDTH, _PRINTED_SHARE = 288, 0.75
# A label needs about this many pixels for each letter, and twice as many for a Chinese character.
_LETTER_WIDTH = 6.2
# A band is widened to this, so that a moment in a week can be seen.
_NARROWEST_BAND = 2.5
# A band wider than this is drawn faint, or it would hide the lines.
_WIDEST_SOLID_BAND = 20
_TICKS_WANTED = 4
_ROUNDING = 1e-9

Ticks = dict[float, str]
Point = tuple[float, float]
Label = tuple[float, str]  # The number is its place in pixels.


@dataclass
class Line:
    """A value of None or NaN breaks the line. A NaN in `x` too keeps the break through thinning."""

    name: str  # A line with no name is left out of the legend.
    x: ArrayLike
    y: ArrayLike | Sequence[float | None]
    colour: str = ""
    dashed: bool = False
    dots: bool = False


@dataclass
class Band:
    """A shaded stretch of the x axis. `kind` is its CSS class, such as event or gap."""

    start: float
    end: float
    kind: str
    label: str = ""


@dataclass
class _Stroke:
    """A line in pixels, as its unbroken pieces."""

    name: str
    colour: str
    dashed: bool
    dots: bool
    pieces: list[list[Point]]


class _Axis:
    """Maps the range of some ticks onto the pixels from `first` to `last`."""

    def __init__(self, ticks: Ticks, first: float, last: float) -> None:
        self._low, self._span = min(ticks), max(ticks) - min(ticks) or 1
        self._first, self._length = first, last - first
        self.labels = [(self.pixel(value), label) for value, label in ticks.items() if label]

    def pixel(self, value: float) -> float:
        share = min(max((value - self._low) / self._span, 0), 1)
        return round(self._first + self._length * share, 1)


def chart(
    title: str,
    lines: Sequence[Line],
    *,
    x_ticks: Ticks | None = None,
    x_name: str = "",
    bands: Sequence[Band] = (),
    format_value: Callable[[float], str] = amount,
    y_range: tuple[float | None, float | None] = (0, None),
    log: bool = False,
    size: tuple[int, int] = WIDE,
) -> Markup:
    """A figure with its caption and legend; empty if there is nothing to draw.

    The x axis runs from the least of `x_ticks` to the greatest, and a tick with no label only
    sets that range. The y axis covers the data and `y_range`.
    """
    columns = size[0] // _PIXELS_A_COLUMN
    drawn = [(line, pieces) for line in lines if (pieces := _pieces(line, columns, log))]
    if not drawn:
        return Markup()
    xs, ys = zip(
        *(point for _, pieces in drawn for piece in pieces for point in piece), strict=True
    )
    if log:
        powers = range(floor(min(ys)), max(ceil(max(ys)), floor(min(ys)) + 1) + 1)
        y_ticks = {float(power): format_value(10.0**power) for power in powers}
    else:
        y_ticks = _round_ticks([*ys, *(end for end in y_range if end is not None)], format_value)
    width, height = size[0] - _LEFT - _RIGHT, size[1] - _TOP - _BOTTOM
    across, up = _Axis(x_ticks or _round_ticks(xs, amount), 0, width), _Axis(y_ticks, height, 0)
    strokes = []
    for place, (line, pieces) in enumerate(drawn):
        pixels = [[(across.pixel(x), up.pixel(y)) for x, y in piece] for piece in pieces]
        colour = line.colour or COLOURS[place % len(COLOURS)]
        strokes.append(_Stroke(line.name, colour, line.dashed, line.dots, pixels))
    svg = render(
        "chart.html",
        title=title,
        x_name=x_name,
        across=lambda x: f"{100 * x / width:.2f}%",
        width=width,
        height=height,
        x_labels=_thinned(across.labels, size[0]),
        y_labels=up.labels,
        bands=[_placed(band, across) for band in bands],
        strokes=strokes,
    )
    return Markup(svg)


def _thinned(labels: list[Label], figure_width: int) -> list[tuple[float, str, bool]]:
    """The labels that there is room for on paper, and whether each also has room on a phone."""

    def fitting(labels: list[Label], width: float) -> list[Label]:
        scale = (width - _LEFT - _RIGHT) / (figure_width - _LEFT - _RIGHT)
        for step in range(1, len(labels)):
            pairs = pairwise(sorted(labels[::step]))
            if all((x2 - x1) * scale >= _room(a) + _room(b) for (x1, a), (x2, b) in pairs):
                return labels[::step]
        return labels[:1]

    printed = fitting(labels, figure_width * _PRINTED_SHARE)
    on_a_phone = fitting(printed, _PHONE_WIDTH)
    return [(*label, label in on_a_phone) for label in printed]


def _room(label: str) -> float:
    """The pixels that it needs on each side of its tick."""
    return _LETTER_WIDTH * (cell_len(label) + 1) / 2


def _placed(band: Band, across: _Axis) -> tuple[Band, float, float, float]:
    """The band with its left edge, its width and its opacity."""
    left = across.pixel(band.start)
    width = round(max(across.pixel(band.end) - left, _NARROWEST_BAND), 1)
    return band, left, width, 0.35 if width > _WIDEST_SOLID_BAND else 1


def _pieces(line: Line, columns: int, log: bool) -> list[list[Point]]:
    """Each column of a long line keeps its least and greatest point, so that spikes stay."""
    x, y = np.asarray(line.x, float), np.asarray(line.y, float)
    if log:
        y = np.log10(np.where(y > 0, y, np.nan))
    rows = list(range(len(y)))
    if len(y) > 2 * columns:
        rows = []
        for part in np.array_split(np.arange(len(y)), columns):
            known = part[np.isfinite(y[part])]
            ends = {known[y[known].argmin()], known[y[known].argmax()]} if len(known) else part[:1]
            rows += sorted({*ends, *part[np.isnan(x[part])][:1]})
    pieces = []
    for is_known, group in groupby(rows, lambda row: np.isfinite(y[row])):
        if is_known:
            points = [(float(x[row]), float(y[row])) for row in group]
            # A lone point is drawn as a stroke of no length.
            pieces.append(points * 2 if len(points) == 1 else points)
    return pieces


def _round_ticks(values: Sequence[float], format_value: Callable[[float], str]) -> Ticks:
    low, high = min(values), max(values)
    # A line that is always 0 gets an axis from 0 to 1, since a quarter of a user means nothing.
    rough = (high - low or abs(high)) / _TICKS_WANTED or 1
    decade = 10.0 ** floor(log10(rough))
    step = next(factor * decade for factor in (1, 2, 2.5, 5, 10) if factor * decade >= rough)
    first = floor(low / step + _ROUNDING)
    last = max(ceil(high / step - _ROUNDING), first + 1)
    return {n * step: format_value(n * step) for n in range(first, last + 1)}
