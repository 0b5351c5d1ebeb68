"""The best simple rule: whom to contact, judged by one column."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from eprofits._inputs import Bools, Floats
from eprofits.metrics._ranking import Ranking
from eprofits.tables._screening import FEW_LEVELS


@dataclass(frozen=True)
class Rule:
    description: str
    column: str | None
    condition: pl.Expr  # on that column, under the name "value"

    def contacted(self, frame: pl.DataFrame) -> Bools:
        values = pl.DataFrame({"value": frame[self.column or frame.columns[0]]})
        return values.with_columns(value=self.condition.fill_null(False))["value"].to_numpy()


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
                condition = sign * pl.col("value") >= sign * limit
                yield profits[cut], Rule(f"{name} is {wording} {limit:.10g}", name, condition)
    elif values.n_unique() <= FEW_LEVELS:
        table = pl.DataFrame({"level": values.cast(pl.String).fill_null("empty"), "gain": gain})
        paying = table.group_by("level").sum().filter(pl.col("gain") > 0).sort("level")
        if levels := paying["level"].to_list():
            condition = pl.col("value").cast(pl.String).fill_null("empty").is_in(levels)
            yield (
                float(paying["gain"].sum()),
                Rule(f"{name} is {' or '.join(levels)}", name, condition),
            )


def best_rule(frame: pl.DataFrame, gain: Floats) -> Rule:
    """Search every limit on each number column and every set of levels of each short category."""
    found = [
        (0.0, Rule("nobody", None, pl.lit(False))),
        (gain.sum(), Rule("everyone", None, pl.lit(True))),
    ]
    found += [each for values in frame for each in _rules(values, gain)]
    # Sums in another order differ in the last digits, which must not unseat a simpler rule.
    enough = max(profit for profit, _ in found) - 1e-9 * np.abs(gain).sum()
    return next(rule for profit, rule in found if profit >= enough)
