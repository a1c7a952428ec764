"""Line charts as inline SVG, drawn by leather."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import ceil, floor, log10
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import leather
import numpy as np
from leather import theme
from markupsafe import Markup
from numpy.typing import ArrayLike

from loadeval.messages.formatting import amount

BLUE, ORANGE, GREEN, PURPLE, RED, GREY = COLOURS = (
    "#1f6fb2", "#d9820b", "#1a8a6a", "#8559b5", "#c2352b", "#9aa4b0",
)  # fmt: skip
WIDE, HALF, THIRD = (880, 124), (430, 160), (300, 130)
_LEFT, _RIGHT, _TOP = 56, 28, 8

# The page gives the background, the legend and the fonts.
theme.margin, theme.background_color, theme.tick_color = 0.0, "none", "#e6e9ee"
theme.legend_font_char_height = theme.legend_gap = 0

Ticks = dict[float, str]


@dataclass
class Line:
    name: str  # left out of the legend if empty
    x: ArrayLike  # NaN here too keeps a break, however long the line
    y: ArrayLike  # None or NaN breaks the line
    colour: str = ""
    dashed: bool = False
    dots: bool = False


@dataclass
class Band:
    """A shaded stretch of the x axis. `kind` is its CSS class: event, gap or maintenance."""

    start: float
    end: float
    kind: str
    label: str = ""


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
    width, height = size
    drawn = [(line, points) for line in lines if (points := _points(line, width // 3, log))]
    if not drawn:
        return Markup()
    known = [point for _, points in drawn for point in points if point[1] is not None]
    xs, ys = [x for x, _ in known], [y for _, y in known if y is not None]
    if log:
        powers = range(floor(min(ys)), max(ceil(max(ys)), floor(min(ys)) + 1) + 1)
        y_ticks = {float(power): format_value(10.0**power) for power in powers}
    else:
        y_ticks = _round_ticks([*ys, *(end for end in y_range if end is not None)], format_value)
    x_ticks = x_ticks or _round_ticks(xs, amount)

    plot = leather.Chart()
    plot.set_x_scale(_Scale(x_ticks))
    plot.set_y_scale(_Scale(y_ticks))
    plot.set_x_axis(_Axis(x_ticks))
    plot.set_y_axis(_Axis(y_ticks))
    plot.add_series(leather.Series(known[:1]), _Bands(bands))
    legend = Markup()
    for place, (line, points) in enumerate(drawn):
        colour = line.colour or COLOURS[place % len(COLOURS)]
        shape = _Line(colour, 1.4, "5 4" if line.dashed else None)
        plot.add_series(leather.Series(points), shape)
        if line.dots:
            plot.add_series(leather.Series(points), _Dots(colour, 3))
        if line.name:
            style = f"border-top: 2px {'dashed' if line.dashed else 'solid'} {colour}"
            legend += Markup('<span><i style="{}"></i>{}</span>').format(style, line.name)
    svg = Element("svg", viewBox=f"0 -{_TOP} {width} {height}", role="img")
    svg.set("aria-label", title)
    svg.append(plot.to_svg_group(width - _RIGHT, height - _TOP))
    return Markup(
        '<figure><figcaption><b>{}</b>{}</figcaption>{}<div class="x-name">{}</div></figure>'
    ).format(title, legend, Markup(tostring(svg, "unicode")), x_name)


def _points(line: Line, columns: int, log: bool) -> list[tuple[float, float | None]]:
    """Each column of a long line keeps its least and greatest point, so spikes stay."""
    x, y = np.asarray(line.x, float), np.asarray(line.y, float)
    if log:
        y = np.log10(np.where(y > 0, y, np.nan))
    if not np.isfinite(y).any():
        return []
    rows: list[int] = list(range(len(y)))
    if len(y) > 2 * columns:
        rows = []
        for part in np.array_split(np.arange(len(y)), columns):
            known = part[np.isfinite(y[part])]
            ends = {known[y[known].argmin()], known[y[known].argmax()]} if len(known) else part[:1]
            rows += sorted({*ends, *part[np.isnan(x[part])][:1]})
    points: list[tuple[float, float | None]] = []
    for finite, group in groupby(rows, lambda row: np.isfinite(y[row])):
        part_points = [(float(x[row]), float(y[row]) if finite else None) for row in group]
        # A lone point is drawn as a stroke of no length.
        points += part_points * (2 if len(part_points) == 1 else 1) if finite else part_points[:1]
    return points


def _round_ticks(values: Sequence[float], format_value: Callable[[float], str]) -> Ticks:
    low, high = min(values), max(values)
    rough = (high - low or abs(high) or 1) / 4
    step = min(s for n in (1, 2, 2.5, 5, 10) if (s := n * 10.0 ** floor(log10(rough))) >= rough)
    first = floor(low / step + 1e-9)
    last = max(ceil(high / step - 1e-9), first + 1)
    return {n * step: format_value(n * step) for n in range(first, last + 1)}


class _Scale(leather.Scale):  # type: ignore[misc]
    """leather's own scale widens the range to round numbers, which a time axis must not."""

    def __init__(self, ticks: Ticks) -> None:
        self._low, self._span = min(ticks), max(ticks) - min(ticks) or 1

    def contains(self, _: float) -> bool:
        return True

    def project(self, value: float, start: float, end: float) -> float:
        return round(start + (end - start) * min(max((value - self._low) / self._span, 0), 1), 1)


class _Axis(leather.Axis):  # type: ignore[misc]
    """Its margin is fixed, so that stacked charts line up."""

    def __init__(self, ticks: Ticks) -> None:
        super().__init__([at for at in ticks if ticks[at]], lambda at, *_: ticks[at])

    def estimate_label_margin(self, _: object, side: str) -> int:
        return _LEFT if side == "left" else 24


class _NoLegend:
    def legend_to_svg(self, *_: object) -> list[object]:
        return []


class _Line(_NoLegend, leather.Line):  # type: ignore[misc]
    pass


class _Dots(_NoLegend, leather.Dots):  # type: ignore[misc]
    pass


@dataclass
class _Bands(_NoLegend):
    bands: Sequence[Band]

    def validate_series(self, _: object) -> None:
        pass

    def to_svg(self, width: float, height: float, x_scale: _Scale, *_: Any) -> Element:
        group = Element("g")
        for band in self.bands:
            left, right = (x_scale.project(at, 0, width) for at in (band.start, band.end))
            box = {"x": left, "width": round(max(right - left, 2.5), 1), "height": height}
            shown = {name: str(value) for name, value in box.items()} | {"class": band.kind}
            shown["opacity"] = "0.35" if right - left > 20 else "1"  # a wide one hides the lines
            SubElement(SubElement(group, "rect", shown), "title").text = band.label
        return group
