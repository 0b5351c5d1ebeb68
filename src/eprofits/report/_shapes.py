"""The SVG elements that a chart is made of. Lengths are in pixels, and y runs downwards."""

import math
from collections.abc import Iterable, Sequence
from html import escape
from typing import Literal, TypeAlias

from eprofits._console import printable
from eprofits.report._chart import INK, Series, Symbol
from eprofits.report._typesetting import ems, isolated, wrapped

Point: TypeAlias = tuple[float, float]

FONT = 12.5
LINE = 16  # of text
SWATCH = 28  # the width of a legend's sample
# The outline of each symbol around its centre, in a box of 12 by 12.
_OUTLINES: dict[Symbol, str] = {
    "circle": "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0z",
    "diamond": "M0-6l6 6-6 6-6-6z",
    "square": "M-4.5-4.5h9v9h-9z",
    "triangle-up": "M0-6l6 11h-12z",
    "x": "M0-2l3-3 2 2-3 3 3 3-2 2-3-3-3 3-2-2 3-3-3-3 2-2z",
    "triangle-down": "M0 6l6-11h-12z",
    "cross": "M-2-6h4v4h4v4h-4v4h-4v-4h-4v-4h4z",
}


def element(tag: str, content: str = "", **attributes: str | float) -> str:
    """``content`` is markup. An underscore in an attribute's name stands for a hyphen."""
    written = ""
    for name, value in attributes.items():
        spelt = escape(value) if isinstance(value, str) else f"{round(value, 1):g}"
        written += f' {name.replace("_", "-")}="{spelt}"'
    return f"<{tag}{written}>{content}</{tag}>"


def document(shapes: Iterable[str], width: float, height: float) -> str:
    return element(
        "svg",
        "".join(shapes),
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {width:g} {height:g}",
        width=width,
        height=height,
        font_family="system-ui, Segoe UI, Helvetica, Arial, sans-serif",
        font_size=FONT,
        fill=INK,
    )


def shifted(shapes: Iterable[str], right: float, down: float) -> str:
    return element("g", "".join(shapes), transform=f"translate({right:g} {down:g})")


def text_width(words: str) -> float:
    return FONT * ems(printable(words))


def text_lines(words: str, room: float) -> list[str]:
    return wrapped(printable(words), room / FONT) if words else []


def text(
    lines: Sequence[str], x: float, top: float, anchor: Literal["start", "middle", "end"] = "start"
) -> str:
    elements = []
    for row, words in enumerate(lines):
        baseline = top + LINE * row + FONT
        elements.append(
            element("text", escape(isolated(words)), x=x, y=baseline, text_anchor=anchor)
        )
    return "".join(elements)


def _path(points: Iterable[Point]) -> str:
    """A point that is not a number leaves a gap."""
    moves = []
    pen = "M"
    for x, y in points:
        if math.isfinite(x + y):
            moves.append(f"{pen}{x:.1f} {y:.1f}")
            pen = "L"
        else:
            pen = "M"
    return "".join(moves)


def line(points: Iterable[Point], colour: str, width: float = 1, dash: Sequence[int] = ()) -> str:
    return element(
        "path",
        d=_path(points),
        fill="none",
        stroke=colour,
        stroke_width=width,
        stroke_dasharray=" ".join(map(str, dash)) or "none",
        stroke_linejoin="round",
    )


def area(points: Iterable[Point], colour: str) -> str:
    return element("path", d=_path(points), fill=colour)


def rectangle(corner: Point, opposite: Point, colour: str) -> str:
    left, top = corner
    right, bottom = opposite
    return area([corner, (right, top), opposite, (left, bottom)], colour)


def marks(series: Series, points: Sequence[Point]) -> str:
    """A series' line and its symbols, or its symbols alone."""
    is_point = series.kind == "point"
    shapes = [] if is_point else [line(points, series.colour, series.width, series.dash)]
    if series.symbol:
        size = 1.2 if is_point else 0.7
        for x, y in points:
            if math.isfinite(x + y):
                place = f"translate({x:.1f} {y:.1f}) scale({size})"
                outline = _OUTLINES[series.symbol]
                shapes.append(
                    element("path", d=outline, transform=place, fill=series.colour, stroke="#fff")
                )
    return "".join(shapes)


def swatch(series: Series) -> str:
    """A legend's sample of a series, which is as high as a line of text."""
    middle = LINE / 2
    if series.kind in ("band", "bars"):
        return rectangle((4, 2), (SWATCH - 4, LINE - 2), series.colour)
    sample = marks(series, [(SWATCH / 2, middle)])
    if series.kind == "point":
        return sample
    return line([(0, middle), (SWATCH, middle)], series.colour, series.width, series.dash) + sample
