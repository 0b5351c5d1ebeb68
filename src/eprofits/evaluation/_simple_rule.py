"""The best simple rule: whom to contact, judged by one column."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple, Self

import narwhals as nw
import numpy as np
import polars as pl

from eprofits._arrays import Bools, Floats, Indices
from eprofits._threads import map_in_threads, threads_for
from eprofits.data.infer._feature_screening import FEW_LEVELS
from eprofits.economics._offer_set import OfferSet
from eprofits.io._lazy_frames import marks, trimmed
from eprofits.metrics._ranking import Ranking


@dataclass(frozen=True)
class Rule:
    description: str
    column: str | None
    condition: Callable[[nw.Expr], nw.Expr]  # on that column
    offer: int = 0  # its place among the offers
    risk: float = 0.0  # the churn rate of those whom it picked where it was learnt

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


EVERYONE = Rule("everyone", None, partial(_always, True))
NOBODY = Rule("nobody", None, partial(_always, False))


class Stakes(NamedTuple):
    """What contacting each row earns and costs."""

    gain: Floats
    cost: Floats
    reach: Callable[[Any, Any], Any]  # the part of a list that fits, from its cost and length

    @classmethod
    def unlimited(cls, gain: Floats) -> Self:
        return cls(gain, np.ones(len(gain)), lambda *_: 1.0)

    def profit(self, summed: Callable[[Floats], Any] = np.sum) -> Any:
        """Of the lists whose totals ``summed`` gives."""
        return summed(self.gain) * self.reach(summed(self.cost), summed(np.ones(len(self.gain))))


def _limits(values: pl.Series, stakes: Stakes) -> Iterator[tuple[float, Rule]]:
    name, filled = values.name, values.is_not_null().to_numpy()
    numbers = values.drop_nulls().cast(pl.Float64).to_numpy()
    known = Stakes(stakes.gain[filled], stakes.cost[filled], stakes.reach)
    for sign, wording in ((1, "at least"), (-1, "at most")):
        ranking = Ranking.of(sign * numbers)
        profits = known.profit(ranking.totals)
        if cut := int(np.argmax(profits)):
            limit = sign * ranking.thresholds[cut]
            condition = partial(_beyond, sign, float(limit))
            yield profits[cut], Rule(f"{name} is {wording} {limit:.10g}", name, condition)


def _levels(values: pl.Series, stakes: Stakes) -> Iterator[tuple[float, Rule]]:
    name, spelt = values.name, values.cast(pl.String).fill_null("empty")
    levels, places = spelt.unique().sort(), spelt.rank("dense").to_numpy().astype(np.intp) - 1
    gain = np.bincount(places, stakes.gain)
    # A budget goes furthest on the levels that earn most for their cost, and a capacity on those
    # that earn most for each customer.
    for used in (np.bincount(places, stakes.cost), np.bincount(places)):
        order = np.argsort(-gain / used.clip(1e-12), kind="stable")[: (gain > 0).sum()]
        if len(order):
            profits = stakes.profit(partial(_running, places, order))
            paying = sorted(levels.gather(order[: profits.argmax() + 1]))
            rule = Rule(f"{name} is {' or '.join(paying)}", name, partial(_among, paying))
            yield float(profits.max()), rule


def _running(places: Indices, order: Indices, values: Floats) -> Floats:
    return np.bincount(places, values)[order].cumsum()


def best_of(columns: Iterable[tuple[pl.Series, Stakes]], whole: Stakes) -> tuple[float, Rule]:
    """Search every limit on each number column and the sets of levels of each short category.

    Each column comes with its rows' stakes, and ``whole`` adds up to those of everyone.
    """

    def rules(column: tuple[pl.Series, Stakes]) -> list[tuple[float, Rule]]:
        if column[0].dtype.is_numeric():
            return [*_limits(*column)]
        return [*_levels(*column)] if column[0].n_unique() <= FEW_LEVELS else []

    found = [(0.0, NOBODY), (whole.profit(), EVERYONE)]
    found += chain.from_iterable(map_in_threads(rules, columns, threads_for(len(whole.gain))))
    # Sums in another order differ in the last digits, which must not unseat a simpler rule.
    enough = max(profit for profit, _ in found) - 1e-9 * np.abs(whole.gain).sum()
    return next(each for each in found if each[0] >= enough)


def simple_policies(frame: pl.DataFrame, y: Bools, menu: OfferSet) -> dict[str, Rule]:
    """The best ``rule``, and contacting ``everyone``, each with the offer that earns it most."""
    share, costs = sum(part.share for part in menu.parts), menu.limits.costs(y, menu.options)
    rules, blankets = [], []
    for offer, (payoffs, cost) in enumerate(zip(menu.options, costs, strict=True)):
        stakes = Stakes(payoffs.gain(y), cost, partial(menu.reach, offer, share))
        rules.append(best_of(((values, stakes) for values in frame), stakes))
        blankets.append((stakes.profit(), EVERYONE))

    def best(found: list[tuple[float, Rule]]) -> Rule:
        offer = int(np.argmax([profit for profit, _ in found]))
        picked = y[found[offer][1].contacted(menu.frame)]
        return replace(found[offer][1], offer=offer, risk=picked.sum() / max(len(picked), 1))

    return {"rule": best(rules), "everyone": best(blankets)}
