"""What a figure draws, in terms that belong to no drawing library."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from eprofits._money import Money

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#7F6FC4", "#8C8C00")
BLUE, ORANGE, RED = COLOURS[0], COLOURS[1], COLOURS[5]
GREY, INK, PALE, GRID = "#6B7280", "#1F2937", "#CCE3F0", "#E5E7EB"
# The lengths of dash and gap in pixels. Past the last colour, these tell the models apart.
DASHES = ((), (7, 3), (2, 2), (7, 2, 2, 2))
Symbol = Literal["", "circle", "diamond", "square", "x"]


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
        scaled = [float(each) * (100 if self.percent else 1) for each in values]
        enough = (
            n for n in range(9) if all(math.isclose(round(e, n), e, abs_tol=1e-10) for e in scaled)
        )
        places = next(enough, 9)
        signs = ("-" * (round(each, places) < 0) + self.prefix for each in scaled)
        digits = (f"{abs(each):,.{places}f}{'%' * self.percent}" for each in scaled)
        return [sign + number for sign, number in zip(signs, digits, strict=True)]


@dataclass(frozen=True)
class Series:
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
    series: list[Series] = field(default_factory=list)
    rows: list[tuple[str, Any, float]] = field(default_factory=list)

    @property
    def data(self) -> dict[str, list[Any]]:
        keys = "series", self.x.key, self.y.key
        return {key: [row[place] for row in self.rows] for place, key in enumerate(keys)}

    @property
    def categories(self) -> list[str]:
        named = dict.fromkeys(x for each in self.series for x in each.x if isinstance(x, str))
        return list(named)

    def add(self, name: str, title: str, x: Any, y: Any, **style: Any) -> None:
        self.series.append(Series(title, *self._kept(name, x, y), **style))

    def model(self, rank: int, name: str, title: str, x: Any, y: Any, **style: Any) -> None:
        turn, place = divmod(rank, len(COLOURS))
        style |= {"colour": COLOURS[place], "dash": DASHES[turn % len(DASHES)]}
        self.add(name, title, x, y, width=1.5 if rank else 3, **style)

    def band(self, x: Any, low: Any, high: Any, **style: Any) -> None:
        (x, low), (_, high) = self._kept("low", x, low), self._kept("high", x, high)
        self.series.append(Series("95% interval", x, [], "band", PALE, limits=(low, high), **style))

    def bars(self, colour: str, title: str, names: list[str], y: Any, **style: Any) -> None:
        self.add(title, title, names, y, kind="bars", colour=colour, **style)

    def guide(self, title: str, x: Any, y: Any, dash: tuple[int, ...] = (2, 3)) -> None:
        self.add(title, title, x, y, colour=GREY, dash=dash)

    def point(self, title: str, x: float, y: float, symbol: Symbol, colour: str = INK) -> None:
        self.add(title, title, [x], [y], kind="point", symbol=symbol, colour=colour)

    def _kept(self, name: str, x: Any, y: Any) -> tuple[list[Any], list[float]]:
        x, y = [each if isinstance(each, str) else float(each) for each in x], [*map(float, y)]
        self.rows.extend((name, *pair) for pair in zip(x, y, strict=True))
        return x, y
