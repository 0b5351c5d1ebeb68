"""The best simple rule: whom to contact, judged by one column."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import narwhals as nw
import numpy as np
import polars as pl

from eprofits._inputs import Bools, Floats
from eprofits.io._engines import marks, trimmed
from eprofits.metrics._ranking import Ranking
from eprofits.tables._screening import FEW_LEVELS


@dataclass(frozen=True)
class Rule:
    description: str
    column: str | None
    condition: Callable[[nw.Expr], nw.Expr]  # on that column

    def on(self, column: str) -> nw.Expr:
        """``column`` is any column, for a rule that needs none."""
        return self.condition(nw.col(self.column or column)).fill_null(False)

    def contacted(self, frame: pl.DataFrame) -> Bools:
        return marks(frame, self.on(frame.columns[0]))


def _always(answer: bool, values: nw.Expr) -> nw.Expr:
    return values.is_null() | True if answer else values.is_null() & False


def _beyond(sign: int, limit: float, values: nw.Expr) -> nw.Expr:
    # Some engines put NaN above every number.
    return (values.cast(nw.Float64) * sign).is_between(sign * limit, 1e308)


def _among(levels: list[str], values: nw.Expr) -> nw.Expr:
    return trimmed(values).is_in(levels + [""] * ("empty" in levels))


def _rules(values: pl.Series, gain: Floats) -> Iterator[tuple[float, Rule]]:
    name = values.name
    if values.dtype.is_numeric():
        filled = values.is_not_null().to_numpy()
        numbers = values.drop_nulls().cast(pl.Float64).to_numpy()
        for sign, wording in ((1, "at least"), (-1, "at most")):
            ranking = Ranking.of(sign * numbers)
            profits = ranking.totals(gain[filled])
            if cut := int(np.argmax(profits)):
                limit = sign * ranking.thresholds[cut]
                condition = partial(_beyond, sign, float(limit))
                yield profits[cut], Rule(f"{name} is {wording} {limit:.10g}", name, condition)
    elif values.n_unique() <= FEW_LEVELS:
        table = pl.DataFrame({"level": values.cast(pl.String).fill_null("empty"), "gain": gain})
        paying = table.group_by("level").sum().filter(pl.col("gain") > 0).sort("level")
        if levels := paying["level"].to_list():
            rule = Rule(f"{name} is {' or '.join(levels)}", name, partial(_among, levels))
            yield float(paying["gain"].sum()), rule


def best_rule(frame: pl.DataFrame, gain: Floats) -> Rule:
    """Search every limit on each number column and every set of levels of each short category."""
    return best_of(((values, gain) for values in frame), gain)


def best_of(columns: Iterable[tuple[pl.Series, Floats]], gain: Floats) -> Rule:
    """Each column comes with its rows' gains, and ``gain`` adds up to that of everyone."""
    found = [
        (0.0, Rule("nobody", None, partial(_always, False))),
        (gain.sum(), Rule("everyone", None, partial(_always, True))),
    ]
    found += [each for column in columns for each in _rules(*column)]
    # Sums in another order differ in the last digits, which must not unseat a simpler rule.
    enough = max(profit for profit, _ in found) - 1e-9 * np.abs(gain).sum()
    return next(rule for profit, rule in found if profit >= enough)
