"""What a figure draws, in terms that belong to no drawing library."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, Self, get_args

from eprofits._money import Money

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#7F6FC4", "#8C8C00")
BLUE = COLOURS[0]
ORANGE = COLOURS[1]
RED = COLOURS[5]
GREY = "#6B7280"
INK = "#1F2937"
PALE = "#CCE3F0"
GRID = "#E5E7EB"
Symbol = Literal["", "circle", "diamond", "square", "triangle-up", "x", "triangle-down", "cross"]
# Series differ in these as well as in colour. The three lists repeat at different lengths.
SYMBOLS: tuple[Symbol, ...] = get_args(Symbol)[1:]
DASHES = ((), (8, 3), (2, 2), (8, 2, 2, 2), (4, 4))  # the lengths of dash and gap in pixels
_MOST_DECIMALS = 9


@dataclass(frozen=True)
class Axis:
    key: str  # its column in the figure's table
    title: str
    percent: bool = False
    prefix: str = ""
    places: bool = False  # in a ranking, with the first at the top

    @classmethod
    def of_money(cls, key: str, title: str, money: Money) -> Self:
        return cls(key, title, prefix=money.prefix)

    def ticks(self, values: Iterable[float]) -> list[str]:
        """In full, with the decimals that tell them apart, since "m" or "G" would be misread."""
        scale = 100 if self.percent else 1
        suffix = "%" if self.percent else ""
        numbers = [float(tick) * scale for tick in values]
        decimals = _decimals_needed(numbers)
        labels = []
        for number in numbers:
            sign = "-" if round(number, decimals) < 0 else ""
            labels.append(f"{sign}{self.prefix}{abs(number):,.{decimals}f}{suffix}")
        return labels


def _decimals_needed(numbers: list[float]) -> int:
    for decimals in range(_MOST_DECIMALS):
        if all(math.isclose(round(number, decimals), number, abs_tol=1e-10) for number in numbers):
            return decimals
    return _MOST_DECIMALS


@dataclass(frozen=True)
class Series:
    """One entry of a legend, with what is drawn for it."""

    title: str
    x: list[Any]  # numbers, or the names of categories
    y: list[float]
    kind: Literal["line", "point", "band", "bars"] = "line"
    colour: str = BLUE
    width: float = 1.5
    dash: tuple[int, ...] = ()
    symbol: Symbol = ""
    steps: bool = False
    limits: tuple[list[float], list[float]] | None = None  # of a band, or of each bar's interval


@dataclass(frozen=True)
class Chart:
    """Collects series, so that a figure's table is exactly what it draws."""

    x: Axis
    y: Axis
    # With "rows", each category has a horizontal bar that starts from the base.
    layout: Literal["plain", "radar", "rows"] = "plain"
    base: float = 0.0
    stacked: bool = False  # bars stand on each other, and those below zero hang from each other
    from_zero: bool = False  # the axis of y starts there
    series: list[Series] = field(default_factory=list)
    rows: list[tuple[str, Any, float]] = field(default_factory=list)  # series, x and y

    @property
    def data(self) -> dict[str, list[Any]]:
        return {
            "series": [name for name, _, _ in self.rows],
            self.x.key: [x for _, x, _ in self.rows],
            self.y.key: [y for _, _, y in self.rows],
        }

    @property
    def categories(self) -> list[str]:
        names = [x for series in self.series for x in series.x if isinstance(x, str)]
        return list(dict.fromkeys(names))

    @property
    def values(self) -> list[float]:
        """Every y that is drawn, with the ends of the intervals."""
        values = []
        for series in self.series:
            low, high = series.limits or ([], [])
            values += [*series.y, *low, *high]
        return values

    def positions(self, series: Series) -> list[float]:
        """A series' x as numbers, of which a category's is its place."""
        places = {name: place for place, name in enumerate(self.categories)}
        return [places.get(position, position) for position in series.x]

    def add(self, name: str, title: str, x: Any, y: Any, **style: Any) -> None:
        """``name`` is for the table, ``title`` for the legend, and ``style`` for the Series."""
        x, y = self._record(name, x, y)
        self.series.append(Series(title=title, x=x, y=y, **style))

    def model(self, rank: int, name: str, title: str, x: Any, y: Any, marked: bool = False) -> None:
        """Add a line in the look of a model's rank, of which the first is bold."""
        self.add(
            name,
            title,
            x,
            y,
            colour=COLOURS[rank % len(COLOURS)],
            width=3 if rank == 0 else 1.5,
            dash=DASHES[rank % len(DASHES)],
            symbol=SYMBOLS[rank % len(SYMBOLS)] if marked else "",
        )

    def rival(self, rank: int, title: str, x: float, y: float) -> None:
        """Add a point in the look of its rank."""
        self.point(title, x, y, SYMBOLS[rank % len(SYMBOLS)], COLOURS[rank % len(COLOURS)])

    def band(self, x: Any, low: Any, high: Any, **style: Any) -> None:
        x, low = self._record("low", x, low)
        _, high = self._record("high", x, high)
        band = Series(
            title="95% interval", x=x, y=[], kind="band", colour=PALE, limits=(low, high), **style
        )
        self.series.append(band)

    def bars(self, colour: str, title: str, names: list[str], y: Any, **style: Any) -> None:
        self.add(title, title, names, y, kind="bars", colour=colour, **style)

    def guide(self, title: str, x: Any, y: Any, dash: tuple[int, ...] = (2, 3)) -> None:
        """Add a grey line to compare the others with."""
        self.add(title, title, x, y, colour=GREY, dash=dash)

    def point(self, title: str, x: float, y: float, symbol: Symbol, colour: str = INK) -> None:
        self.add(title, title, [x], [y], kind="point", symbol=symbol, colour=colour)

    def _record(self, name: str, x: Any, y: Any) -> tuple[list[Any], list[float]]:
        """Add the points to the table, and return them as plain lists."""
        positions = [position if isinstance(position, str) else float(position) for position in x]
        heights = [float(height) for height in y]
        for position, height in zip(positions, heights, strict=True):
            self.rows.append((name, position, height))
        return positions, heights
