"""From probabilities, offers and limits to a list, with its control group."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from scipy.optimize import brentq
from scipy.special import ndtri

from eprofits import _progress
from eprofits._arrays import Bools, Floats, Indices
from eprofits._records import Named, Record
from eprofits.campaign._randomisation import allocated, chances, explored
from eprofits.economics._knapsack import BUDGET, NOBODY, Knapsack
from eprofits.economics._limits import Limits
from eprofits.economics._potential_outcomes import expected_gains
from eprofits.evaluation._bootstrap import CONFIDENCE
from eprofits.experiment._policy_evaluation import POWER
from eprofits.ledger._contact_list import BEST, EXPLORE
from eprofits.metrics._payoffs import Payoffs

_MANY = 2_000_000  # customers, from which the curve takes long enough to show progress


class ListTotals(Record):
    contacted: int
    control: int
    expected_profit: float
    expected_spend: float
    worst_case_spend: float


class AtBudget(Record):
    budget: float
    expected_profit: float


class ListSummary(ListTotals):
    worth_contacting: int
    optimality_gap: float
    explored: int
    forgone_by_exploring: float
    forgone_by_control: float
    expected_effect: float | None
    detectable_effect: float | None
    offers: list[Named[ListTotals]]
    marginal_profit: float
    useful_budget: float
    by_budget: list[AtBudget]


@dataclass(frozen=True)
class Choice:
    rows: Indices  # those to contact by falling gain, then the control group
    offers: Indices
    columns: dict[str, Any]  # of the list
    summary: ListSummary


@dataclass(frozen=True)
class Listing:
    """Who is listed, and all else that takes every customer's gain to work out."""

    rows: Indices
    offers: Indices
    gain: Floats
    held: Bools
    tried: Bools
    found: dict[str, Any]  # of the summary

    @classmethod
    def of(
        cls,
        probability: Floats,
        batches: Iterable[tuple[slice, list[Payoffs]]],
        allowed: Bools,
        limits: Limits,
        seed: int,
    ) -> Self:
        gain, cost = np.empty((2, len(limits.offers), len(probability)))
        harmless = np.zeros(gain.shape, np.bool_)
        for span, payoffs in batches:
            gain[:, span] = expected_gains(probability[span], payoffs) * allowed[span]
            cost[:, span] = limits.costs(probability[span], payoffs)
            if limits.explore:
                fair = [(e.rates["accept_rate"] >= 0) & (e.clv > e.offer) for e in payoffs]
                harmless[:, span] = np.array(fair) & allowed[span]
        best = drawn = allocated(gain, cost, limits, seed)
        tried = np.zeros(len(probability), np.bool_)
        if limits.explore:
            drawn, tried = explored(gain, cost, harmless, best, limits, seed)
        choice, held = drawn.choice, drawn.held
        slope, useful, curve = _by_budget(gain, cost, limits)
        found = {
            "worth_contacting": int((gain > 0).any(axis=0).sum()),
            "optimality_gap": best.gap,
            "explored": int((tried & ~held).sum()),
            "forgone_by_exploring": best.profit(gain) - drawn.profit(gain),
            "marginal_profit": slope,
            "useful_budget": useful,
            "by_budget": curve,
        }
        rows = np.flatnonzero(choice != NOBODY)
        rows = rows[np.lexsort([-gain[choice[rows], rows], held[rows]])]
        offers = choice[rows].astype(np.intp)
        return cls(rows, offers, gain[offers, rows], held[rows], tried[rows], found)

    def described(self, risk: Floats, payoffs: list[Payoffs], limits: Limits) -> Choice:
        """``risk`` and ``payoffs`` are those of the listed customers, in the list's order."""
        size, contacted = len(self.rows), ~self.held

        def each(values: list[Any]) -> Floats:
            table = np.array([np.broadcast_to(one, size) for one in values], np.float64)
            return table[self.offers, np.arange(size)]

        columns: dict[str, Any] = {
            "churn_probability": risk,
            "clv": payoffs[0].clv[:size],
            "cost": each([one.contact + one.offer for one in payoffs]),
            "expected_gain": self.gain,
            "control": self.held,
            "contact_cost": each([one.contact for one in payoffs]),
            "accept_rate": each([one.rates["accept_rate"] for one in payoffs]),
            "assignment_probability": chances(self.tried, self.held),
            "stratum": pl.Series([BEST, EXPLORE]).gather(self.tried.astype(np.intp)),
        }
        amounts = self.gain, each([one.spend(risk) for one in payoffs]), columns["cost"]

        def totals(among: Any) -> ListTotals:
            money = (math.fsum(each[among & contacted].data) for each in amounts)
            return ListTotals(
                int((among & contacted).sum()), int((among & ~contacted).sum()), *money
            )

        summary = ListSummary(
            **vars(totals(True)),
            **self.found,
            forgone_by_control=math.fsum(self.gain[self.held]),
            expected_effect=float((risk * columns["accept_rate"]).mean()) if size else None,
            detectable_effect=_detectable(risk, contacted),
            offers=[Named(e.name, totals(self.offers == at)) for at, e in enumerate(limits.offers)],
        )
        return Choice(self.rows, self.offers, columns, summary)


def cautions(summary: ListSummary, limits: Limits, money: bool) -> list[str]:
    """``money`` says that the outcome is not churn, whose fall is all that is foreseen here."""
    said = []
    if limits.explore and summary.explored < max(0.8 * limits.explore * summary.contacted - 1, 1):
        said.append(
            f"Only {summary.explored:,} of the contacts go to random customers outside the best "
            "list, which is fewer than `explore=` asks for, so you will learn less about those "
            "customers. Either too few of them can be given an offer without harm, or the limits "
            "leave no room. If the best list is empty, set `budget=` or `max_contacts=` to say "
            "how many to try."
        )
    weak = (summary.expected_effect or 0) < (summary.detectable_effect or 1)
    if limits.control and summary.control and weak and not money:
        said += [
            "The control group is too small to detect the fall in churn that the plan expects, so "
            "an audit will probably not be able to tell whether the campaign worked. Raise "
            "`control=` to hold back a larger share."
        ]
    return said


def _detectable(probability: Floats, contacted: Bools) -> float | None:
    """The least fall in churn that a two-sided test finds with the usual power."""
    if contacted.all() or not contacted.any():
        return None
    risk, needed = probability.mean(), ndtri((1 + CONFIDENCE) / 2) + ndtri(POWER)

    def surplus(fall: float) -> float:
        rates, sizes = np.array([risk, risk - fall]), [(~contacted).sum(), contacted.sum()]
        return float(fall - needed * np.sqrt((rates * (1 - rates) / sizes).sum() + 1e-12))

    return float(brentq(surplus, 0, risk)) if surplus(risk) > 0 else None


def _by_budget(gain: Floats, cost: Floats, limits: Limits) -> tuple[float, float, list[AtBudget]]:
    """Profit's slope at this budget, where it stops rising, and its curve if customers split."""
    kept, others = 1 - limits.control, limits.vector(limits.control)[1:]
    free = Knapsack.of(gain, cost, np.append(math.inf, others))
    useful = kept * float(free.usage(free.solve()[0])[BUDGET])

    def at(budget: float, tolerance: float) -> Any:
        return free.under(np.append(budget / kept, others)).relaxed(tolerance)

    budgets = {*(useful * np.linspace(0, 1, 17) ** 2).tolist(), float(limits.budget or 0)}
    falling = sorted(budgets, reverse=True)
    tried = (
        _progress.track(falling, len(budgets), "Trying other budgets")
        if gain.shape[1] >= _MANY
        else falling
    )
    curve = [AtBudget(each, kept * at(each, 1e-3).bound if each else 0.0) for each in tried]
    slope = 0.0
    if limits.budget is not None and limits.budget < useful:
        slope = float(at(max(limits.budget, 1e-6 * useful), 1e-7).prices[BUDGET])
    return slope, useful, curve[::-1]
