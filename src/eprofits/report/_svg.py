"""A chart as a static picture, which a page shows and prints with no script.

Its labels stay text, so the reader's own fonts write any script.
"""

import math
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from eprofits.report import _shapes as shapes
from eprofits.report._chart import GREY, GRID, INK, Axis, Chart, Series
from eprofits.report._scale import Scale
from eprofits.report._shapes import FONT, LINE, SWATCH, Point, text_lines, text_width
from eprofits.report._typesetting import longest_word_ems

WIDTH = 420
_PLOT_HEIGHT = 220
_GAP = 6
_BAR = 13  # the thickness of a horizontal bar
_BARS_SHARE = 0.8  # of a category's width


class _Drawing(NamedTuple):
    shapes: list[str]
    height: float


def svg(chart: Chart, legend: bool) -> str:
    draw = {"plain": _plain, "radar": _radar, "rows": _rows}[chart.layout]
    drawings = [_legend(chart), draw(chart)] if legend else [draw(chart)]
    groups = []
    height = 0.0
    for drawing in drawings:
        groups.append(shapes.shifted(drawing.shapes, right=0, down=height))
        height += drawing.height
    paper = shapes.rectangle((0, 0), (WIDTH, height), "#fff")
    return shapes.document([paper, *groups], WIDTH, height)


def swatch(series: Series) -> str:
    """The sample for a page's legend, where the browser lays out the titles."""
    return shapes.document([shapes.swatch(series)], SWATCH, LINE)


def _legend(chart: Chart) -> _Drawing:
    """In two columns."""
    drawn = []
    top = 0.0
    indent = SWATCH + _GAP
    for first in range(0, len(chart.series), 2):
        rows = 1
        for column, series in enumerate(chart.series[first : first + 2]):
            title = text_lines(series.title, room=WIDTH / 2 - indent - _GAP)
            entry = [shapes.swatch(series), shapes.text(title, indent, top=0)]
            drawn.append(shapes.shifted(entry, right=column * WIDTH / 2, down=top))
            rows = max(rows, len(title))
        top += rows * LINE + 2
    return _Drawing(drawn, top + _GAP)


# Axes


def _scale(axis: Axis, values: list[float]) -> Scale:
    return Scale.covering(values, may_count=not axis.percent)


def _widest(labels: list[str]) -> float:
    return max(map(text_width, labels), default=0)


def _across(axis: Axis, values: list[float], left: float) -> tuple[Scale, dict[float, str]]:
    """A horizontal scale from ``left`` on, with as many ticks as fit, and their labels."""
    scale = _scale(axis, values)
    for most_steps in range(7, 1, -1):
        ticks = scale.ticks(most_steps)
        labels = axis.ticks(ticks)
        overhang = _widest(labels) / 2
        scale = replace(scale, start=max(left, overhang), end=WIDTH - overhang)
        if all(scale(after) - scale(tick) > 2 * overhang + FONT for tick, after in pairwise(ticks)):
            break
    return scale, dict(zip(ticks, labels, strict=True))


def _foot(axis: Axis, x: Scale, labels: dict[float, list[str]], top: float) -> _Drawing:
    """The labels under a horizontal axis, and its title. The height is that of the whole chart."""
    drawn = [shapes.text(lines, x(tick), top, "middle") for tick, lines in labels.items()]
    top += LINE * max(map(len, labels.values()), default=0) + 2
    title = text_lines(axis.title, room=x.end - x.start)
    drawn.append(shapes.text(title, (x.start + x.end) / 2, top, "middle"))
    return _Drawing(drawn, top + LINE * len(title) + 2)


def _category_axis(names: list[str], left: float) -> tuple[Scale, dict[float, list[str]]]:
    """Labels wrap at their spaces. Where they still do not fit, only every so many are named."""
    word = min(FONT * max(map(longest_word_ems, names)), WIDTH / 3)
    overhang = max(word - (WIDTH - left) / len(names), 0) / 2
    x = Scale(low=-0.5, high=len(names) - 0.5, start=max(left, overhang), end=WIDTH - overhang)
    slot = x(1) - x(0)
    step = math.ceil((word + _GAP) / slot)
    labels: dict[float, list[str]] = {}
    for place in range(0, len(names), step):
        to_edge = min(x(place), WIDTH - x(place))
        room = min(step * slot - _GAP, 2 * to_edge)
        labels[place] = text_lines(names[place], room=max(room, word) + 0.1)
    return x, labels


# Lines, bands and upright bars


class _Bar(NamedTuple):
    """In the units of the axes."""

    centre: float
    width: float
    foot: float
    head: float


def _upright_bars(chart: Chart) -> dict[int, list[_Bar]]:
    """By the place of their series. They stand side by side, unless the chart stacks them."""
    places = [place for place, series in enumerate(chart.series) if series.kind == "bars"]
    piles: defaultdict[tuple[float, bool], float] = defaultdict(float)
    bars = defaultdict(list)
    for turn, place in enumerate(places):
        series = chart.series[place]
        for position, height in zip(chart.positions(series), series.y, strict=True):
            if chart.stacked:
                foot = piles[position, height < 0]
                piles[position, height < 0] += height
                bars[place].append(_Bar(position, _BARS_SHARE, foot, head=foot + height))
            else:
                width = _BARS_SHARE / len(places)
                centre = position - _BARS_SHARE / 2 + width * (turn + 0.5)
                bars[place].append(_Bar(centre, width, foot=0, head=height))
    return bars


def _plain(chart: Chart) -> _Drawing:
    bars = _upright_bars(chart)
    heights = chart.values
    heights += [end for row in bars.values() for bar in row for end in (bar.foot, bar.head)]
    if chart.from_zero:
        heights.append(0)
    title = text_lines(chart.y.title, room=WIDTH)
    top = LINE * len(title) + _GAP
    bottom = top + _PLOT_HEIGHT
    start, end = (top, bottom) if chart.y.places else (bottom, top)
    y = replace(_scale(chart.y, heights), start=start, end=end)
    ticks = y.ticks(most_steps=8)
    y_labels = chart.y.ticks(ticks)
    left = _widest(y_labels) + _GAP

    drawn = [shapes.text(title, x=0, top=0)]
    if chart.categories:
        x, x_labels = _category_axis(chart.categories, left)
    else:
        x, numbers = _across(chart.x, [at for series in chart.series for at in series.x], left)
        x_labels = {tick: [label] for tick, label in numbers.items()}
        drawn += [shapes.line([(x(tick), top), (x(tick), bottom)], GRID) for tick in numbers]
    for tick, label in zip(ticks, y_labels, strict=True):
        drawn.append(shapes.line([(x.start, y(tick)), (x.end, y(tick))], GRID))
        drawn.append(shapes.text([label], x.start - _GAP, y(tick) - LINE / 2, "end"))

    for place, series in enumerate(chart.series):
        if series.kind == "band":
            drawn.append(_band(series, chart.positions(series), x, y))
        elif series.kind == "bars":
            drawn += _bars(series, bars[place], x, y)
    if y.low < 0 < y.high and not chart.y.places:
        drawn.append(shapes.line([(x.start, y(0)), (x.end, y(0))], GREY))
    lines = [series for series in chart.series if series.kind == "line"]
    points = [series for series in chart.series if series.kind == "point"]
    for series in [*reversed(lines), *points]:  # the first line is the winner, and lies on top
        drawn.append(shapes.marks(series, _course(series, chart.positions(series), series.y, x, y)))
    foot = _foot(chart.x, x, x_labels, top=bottom + _GAP)
    return _Drawing(drawn + foot.shapes, foot.height)


def _course(
    series: Series, positions: list[float], heights: list[float], x: Scale, y: Scale
) -> list[Point]:
    points: list[Point] = []
    for position, height in zip(positions, heights, strict=True):
        if series.steps and points:
            _, level = points[-1]
            points.append((x(position), level))
        points.append((x(position), y(height)))
    return points


def _band(series: Series, positions: list[float], x: Scale, y: Scale) -> str:
    assert series.limits is not None
    lower, upper = (_course(series, positions, limit, x, y) for limit in series.limits)
    outline = [point for point in [*lower, *reversed(upper)] if math.isfinite(sum(point))]
    return shapes.area(outline, series.colour)


def _bars(series: Series, bars: list[_Bar], x: Scale, y: Scale) -> list[str]:
    drawn = []
    for bar in bars:
        foot = (x(bar.centre - bar.width / 2), y(bar.foot))
        head = (x(bar.centre + bar.width / 2), y(bar.head))
        drawn.append(shapes.rectangle(foot, head, series.colour))
    if series.limits:
        for bar, low, high in zip(bars, *series.limits, strict=True):
            drawn.append(shapes.line([(x(bar.centre), y(low)), (x(bar.centre), y(high))], INK, 1.5))
    return drawn


# The other layouts


def _rows(chart: Chart) -> _Drawing:
    """Each name stands above its bar, where it has the whole width. The series take turns."""
    x, labels = _across(chart.y, [chart.base, *chart.values], left=0)
    turns = [(row, series) for series in chart.series for row in range(len(series.x))]
    turns.sort(key=lambda turn: turn[0])
    drawn = []
    top = 0.0
    for row, series in turns:
        name = text_lines(series.x[row], room=WIDTH)
        drawn.append(shapes.text(name, x=0, top=top))
        top += LINE * len(name) + 1
        bottom = top + _BAR + _GAP
        middle = (top + bottom) / 2
        drawn += [shapes.line([(x(tick), top), (x(tick), bottom)], GRID) for tick in labels]
        foot = (x(chart.base), middle - _BAR / 2)
        drawn.append(shapes.rectangle(foot, (x(series.y[row]), middle + _BAR / 2), series.colour))
        drawn.append(shapes.line([(x(chart.base), top), (x(chart.base), bottom)], GREY))
        if series.limits:
            drawn.append(shapes.line([(x(ends[row]), middle) for ends in series.limits], INK, 1.5))
        top = bottom + 2
    under = _foot(chart.y, x, {tick: [label] for tick, label in labels.items()}, top)
    return _Drawing(drawn + under.shapes, under.height)


def _radar(chart: Chart) -> _Drawing:
    """Values run from 0, which is a little off the centre, to 1."""
    names = chart.categories
    radius = Scale(low=-0.2, high=1, start=0, end=_PLOT_HEIGHT / 2)
    middle = radius.end + LINE + 2 * _GAP

    def place(spoke: int, value: float) -> Point:
        angle = 2 * math.pi * spoke / len(names)
        return WIDTH / 2 + radius(value) * math.sin(angle), middle - radius(value) * math.cos(angle)

    def ring(values: list[float]) -> list[Point]:
        return [place(spoke, value) for spoke, value in enumerate([*values, values[0]])]

    drawn = [shapes.line(ring([level] * len(names)), GRID) for level in (0, 0.5, 1)]
    for spoke, name in enumerate(names):
        drawn.append(shapes.line([place(spoke, 0), place(spoke, 1)], GRID))
        x, y = place(spoke, 1.2)
        outwards = text_width(name) / 2 * (x - WIDTH / 2) / radius(1.2)
        drawn.append(shapes.text([name], x + outwards, y - LINE / 2, "middle"))
    drawn += [shapes.marks(series, ring(series.y)) for series in reversed(chart.series)]
    return _Drawing(drawn, 2 * middle)
