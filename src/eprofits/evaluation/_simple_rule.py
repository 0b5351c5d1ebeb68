"""The best simple rule: whom to contact, judged by one column. A model has to beat it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import narwhals as nw
import numpy as np
import polars as pl
from scipy.stats import rankdata

from eprofits._arrays import Bools, Floats, Indices
from eprofits._text import rounded
from eprofits._threads import map_in_threads, threads_for
from eprofits.data._identifiers import FEW_LEVELS
from eprofits.economics._offer_set import OfferSet
from eprofits.io._lazy_frames import marks, trimmed

_EMPTY = "empty"  # what a rule calls a missing level
_BANDS_PER_E = 5  # bands of priority, while a row's place in that order grows by a factor of e
_MOST_LIMITED_CUTS = 1000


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
    """What contacting each row earns and costs, and how soon its turn comes if not all fit."""

    gain: Floats
    cost: Floats
    band: Indices  # the rows of band 0 are contacted first
    reach: Callable[[Floats, Floats], Floats] | None  # as ``OfferSet.reach``, if there are limits

    @classmethod
    def unlimited(cls, gain: Floats) -> Self:
        return cls(gain, np.ones(len(gain)), band=np.zeros(len(gain), np.intp), reach=None)

    @classmethod
    def of_offer(cls, offers: OfferSet, offer: int, y: Bools) -> Self:
        gain = offers.options[offer].gain(y)
        if not offers.limits.scarce:
            return cls.unlimited(gain)
        priority = offers.priority * offers.options[offer].offered
        is_due = priority > 0
        share_of_limits = sum(part.share for part in offers.parts)
        # Bands are narrow at the top, where a short list ends.
        place = rankdata(-priority, "min")
        return cls(
            gain=gain * is_due,
            cost=offers.limits.costs(y, offers.options)[offer] * is_due,
            band=(np.log(place) * _BANDS_PER_E).astype(np.intp),
            reach=partial(offers.reach, offer, share_of_limits),
        )

    def of_rows(self, rows: Bools) -> Self:
        return self._replace(gain=self.gain[rows], cost=self.cost[rows], band=self.band[rows])

    def profit(self) -> float:
        """Of contacting every row, as far as the limits reach."""
        return float(self.running_profits(np.zeros(len(self.gain), np.intp))[0])

    def running_profits(self, step: Indices) -> Floats:
        """The profit of picking the rows of step 0, of steps 0 and 1, and so on."""
        if self.reach is None:
            return np.bincount(step, self.gain).cumsum()
        steps = step.max() + 1
        bands = self.band.max() + 1
        cell = step * bands + self.band
        gain, cost, heads = (
            np.bincount(cell, values, steps * bands).reshape(steps, bands).cumsum(axis=0)
            for values in (self.gain, self.cost, None)
        )
        return np.asarray((gain * self.reach(cost, heads)).sum(axis=1))


class RuleProfit(NamedTuple):
    rule: ContactRule
    profit: float


class BaselineRules(NamedTuple):
    """The rivals of the models, each with the offer that earns it the most."""

    simple_rule: ContactRule
    everyone: ContactRule


def learn_baseline_rules(features: pl.DataFrame, y: Bools, offers: OfferSet) -> BaselineRules:
    simple_rules = []
    blanket_rules = []
    for offer in range(len(offers.options)):
        stakes = Stakes.of_offer(offers, offer, y)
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
    numbers = column.drop_nulls().cast(pl.Float64).to_numpy()
    if not len(numbers):
        return
    stakes = stakes.of_rows(column.is_not_null().to_numpy())
    values, place = np.unique(numbers, return_inverse=True)
    # Under limits each cut needs a total for every band, so only some cuts are tried.
    stride = 1 if stakes.reach is None else 1 + len(values) // _MOST_LIMITED_CUTS
    sides = [(1, "at least", values[::-1], len(values) - 1 - place), (-1, "at most", values, place)]
    for sign, wording, in_order, rank in sides:
        profits = stakes.running_profits(rank // stride)
        cut = int(np.argmax(profits))
        if profits[cut] > 0:
            limit = float(in_order[: (cut + 1) * stride][-1])
            rule = ContactRule(
                description=f"{column.name} is {wording} {_limit_in_words(limit)}",
                column=column.name,
                condition=partial(_is_beyond, limit=limit, sign=sign),
            )
            yield RuleProfit(rule, profits[cut])


def _limit_in_words(limit: float) -> str:
    """A count or a price is given as it is, and a longer fraction is rounded."""
    return f"{limit:.15g}" if round(limit, 2) == limit else f"about {rounded(limit)}"


def _level_rules(column: pl.Series, stakes: Stakes) -> Iterator[RuleProfit]:
    texts = column.cast(pl.String).fill_null(_EMPTY)
    levels = texts.unique().sort()
    level_of_row = texts.rank("dense").to_numpy().astype(np.intp) - 1
    for merit in _merits_of_levels(level_of_row, stakes):
        paying_levels = (merit > 0).sum()
        if not paying_levels:
            continue
        order = np.argsort(-merit, kind="stable")
        profits = stakes.running_profits(np.argsort(order)[level_of_row])[:paying_levels]
        chosen = sorted(levels.gather(order[: profits.argmax() + 1]))
        rule = ContactRule(
            description=f"{column.name} is {' or '.join(chosen)}",
            column=column.name,
            condition=partial(_is_among, levels=chosen),
        )
        yield RuleProfit(rule, float(profits.max()))


def _merits_of_levels(level_of_row: Indices, stakes: Stakes) -> list[Floats]:
    """Ways to order a category's levels, of which a rule takes the first few.

    A budget goes furthest on the levels that earn most for their cost, and a capacity on those that
    earn most for each customer. A short list may also do best on a level's most valuable few.
    """
    gain = np.bincount(level_of_row, stakes.gain)
    cost = np.bincount(level_of_row, stakes.cost)
    merits = [gain / cost.clip(1e-12), gain / np.bincount(level_of_row)]
    if stakes.reach is not None:
        alone = [stakes.of_rows(level_of_row == level).profit() for level in range(len(gain))]
        merits.append(np.array(alone))
    return merits
