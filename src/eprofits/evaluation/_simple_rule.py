"""The best simple rule: whom to contact, judged by one column. A model has to beat it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import narwhals as nw
import numpy as np
import polars as pl

from eprofits._arrays import Bools, Floats, Indices
from eprofits._threads import map_in_threads, threads_for
from eprofits.data._identifiers import FEW_LEVELS
from eprofits.economics._offer_set import OfferSet
from eprofits.io._lazy_frames import marks, trimmed
from eprofits.metrics._ranking import Ranking

_EMPTY = "empty"  # what a rule calls a missing level


@dataclass(frozen=True)
class ContactRule:
    """A way to choose a list without a model."""

    description: str
    column: str | None
    condition: Callable[[nw.Expr], nw.Expr]  # on that column
    offer: int = 0  # its position among the offers
    churn_rate: float = 0.0  # of those whom it picked where it was learnt

    def expression(self, any_column: str) -> nw.Expr:
        """Marks those whom it picks. A rule that reads no column gets its length from any."""
        return self.condition(nw.col(self.column or any_column)).fill_null(False)

    def contacted(self, frame: pl.DataFrame) -> Bools:
        return marks(frame, self.expression(frame.columns[0]))


def _always(values: nw.Expr) -> nw.Expr:
    return values.is_null() | True


def _never(values: nw.Expr) -> nw.Expr:
    return values.is_null() & False


def _is_beyond(values: nw.Expr, limit: float, sign: int) -> nw.Expr:
    # Some engines put NaN above every number.
    return (values.cast(nw.Float64) * sign).is_between(sign * limit, 1e308)


def _is_among(values: nw.Expr, levels: list[str]) -> nw.Expr:
    if _EMPTY in levels:
        levels = [*levels, ""]
    return trimmed(values).is_in(levels)


EVERYONE = ContactRule("everyone", None, _always)
NOBODY = ContactRule("nobody", None, _never)


class Stakes(NamedTuple):
    """What contacting each row earns and costs."""

    gain: Floats
    cost: Floats
    reach: Callable[[Any, Any], Any]  # the part of a list that fits, from its cost and length

    @classmethod
    def unlimited(cls, gain: Floats) -> Self:
        return cls(gain, np.ones(len(gain)), reach=lambda cost, length: 1.0)

    def profit(self, total: Callable[[Floats], Any] = np.sum) -> Any:
        """The profit of each list that ``total`` adds up, or else of contacting every row."""
        lengths = total(np.ones(len(self.gain)))
        return total(self.gain) * self.reach(total(self.cost), lengths)


class RuleProfit(NamedTuple):
    rule: ContactRule
    profit: float


class BaselineRules(NamedTuple):
    """The rivals of the models, each with the offer that earns it the most."""

    simple_rule: ContactRule
    everyone: ContactRule


def learn_baseline_rules(features: pl.DataFrame, y: Bools, offers: OfferSet) -> BaselineRules:
    share_of_limits = sum(part.share for part in offers.parts)
    costs = offers.limits.costs(y, offers.options)
    simple_rules = []
    blanket_rules = []
    for offer, (payoffs, cost) in enumerate(zip(offers.options, costs, strict=True)):
        stakes = Stakes(payoffs.gain(y), cost, partial(offers.reach, offer, share_of_limits))
        simple_rules.append(best_rule(((column, stakes) for column in features), stakes))
        blanket_rules.append(RuleProfit(EVERYONE, stakes.profit()))

    def with_best_offer(by_offer: list[RuleProfit]) -> ContactRule:
        offer = int(np.argmax([profit for _, profit in by_offer]))
        rule = by_offer[offer].rule
        outcomes = y[rule.contacted(offers.frame)]
        return replace(rule, offer=offer, churn_rate=outcomes.sum() / max(len(outcomes), 1))

    return BaselineRules(with_best_offer(simple_rules), with_best_offer(blanket_rules))


def best_rule(columns: Iterable[tuple[pl.Series, Stakes]], whole: Stakes) -> RuleProfit:
    """Search every limit on each number column and the sets of levels of each short category.

    Each column comes with its rows' stakes, and ``whole`` adds up to those of everyone.
    """
    rules = [RuleProfit(NOBODY, 0.0), RuleProfit(EVERYONE, whole.profit())]
    for column_rules in map_in_threads(_column_rules, columns, threads_for(len(whole.gain))):
        rules += column_rules
    # Sums in another order differ in the last digits, which must not unseat a simpler rule.
    enough = max(rule.profit for rule in rules) - 1e-9 * np.abs(whole.gain).sum()
    return next(rule for rule in rules if rule.profit >= enough)


def _column_rules(column_with_stakes: tuple[pl.Series, Stakes]) -> list[RuleProfit]:
    column, stakes = column_with_stakes
    if column.dtype.is_numeric():
        return list(_limit_rules(column, stakes))
    if column.n_unique() <= FEW_LEVELS:
        return list(_level_rules(column, stakes))
    return []


def _limit_rules(column: pl.Series, stakes: Stakes) -> Iterator[RuleProfit]:
    """The best lower limit and the best upper limit, where they earn anything."""
    filled = column.is_not_null().to_numpy()
    numbers = column.drop_nulls().cast(pl.Float64).to_numpy()
    stakes = Stakes(stakes.gain[filled], stakes.cost[filled], stakes.reach)
    for sign, wording in ((1, "at least"), (-1, "at most")):
        ranking = Ranking.from_scores(sign * numbers)
        profits = stakes.profit(ranking.totals)
        cut = int(np.argmax(profits))
        if cut > 0:
            limit = float(sign * ranking.thresholds[cut])
            rule = ContactRule(
                description=f"{column.name} is {wording} {limit:.10g}",
                column=column.name,
                condition=partial(_is_beyond, limit=limit, sign=sign),
            )
            yield RuleProfit(rule, profits[cut])


def _level_rules(column: pl.Series, stakes: Stakes) -> Iterator[RuleProfit]:
    texts = column.cast(pl.String).fill_null(_EMPTY)
    levels = texts.unique().sort()
    level_of_row = texts.rank("dense").to_numpy().astype(np.intp) - 1
    gain = np.bincount(level_of_row, stakes.gain)
    paying_levels = (gain > 0).sum()
    if not paying_levels:
        return
    # A budget goes furthest on the levels that earn most for their cost, and a capacity on those
    # that earn most for each customer.
    for used_up in (np.bincount(level_of_row, stakes.cost), np.bincount(level_of_row)):
        order = np.argsort(-gain / used_up.clip(1e-12), kind="stable")[:paying_levels]
        profits = stakes.profit(partial(_running_totals, level_of_row=level_of_row, order=order))
        chosen = sorted(levels.gather(order[: profits.argmax() + 1]))
        rule = ContactRule(
            description=f"{column.name} is {' or '.join(chosen)}",
            column=column.name,
            condition=partial(_is_among, levels=chosen),
        )
        yield RuleProfit(rule, float(profits.max()))


def _running_totals(values: Floats, level_of_row: Indices, order: Indices) -> Floats:
    return np.bincount(level_of_row, values)[order].cumsum()
