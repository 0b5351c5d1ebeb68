"""From probabilities, offers and limits to a list, with its control group."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from eprofits._inputs import Bools, Floats, InputError, Rows, number, one_of, whole_number
from eprofits.campaign._allocation import BUDGET, NOBODY, Knapsack
from eprofits.metrics._payoffs import Payoffs
from eprofits.study.judging._bootstrap import CONFIDENCE
from eprofits.value._offer import Offer

POWER = 0.8


@dataclass(frozen=True)
class Limits:
    offers: list[Offer]
    budget: float | None
    budget_on: str
    max_contacts: int | None
    control: float

    def __post_init__(self) -> None:
        one_of("budget_on", self.budget_on, ("worst-case", "expected"))
        if self.budget is not None:
            number("budget", self.budget, 0)
        if self.max_contacts is not None:
            whole_number("max_contacts", self.max_contacts, 0)
        if number("control", self.control, 0, 1) == 1:
            raise InputError("`control=` must be below 1, such as 0.1, or nobody is contacted.")
        if not self.offers or not all(isinstance(each, Offer) for each in self.offers):
            raise InputError("`offers=` takes Offer objects, such as Offer('voucher', cost=20).")
        if len({each.name for each in self.offers}) < len(self.offers):
            raise InputError("Two offers have the same name. Give each its own.")

    def vector(self, control: float = 0.0) -> Floats:
        """Those held back use nothing up, so more can be chosen than contacted."""
        given = [self.budget, self.max_contacts, *(each.capacity for each in self.offers)]
        limits = np.array([math.inf if each is None else each for each in given]) / (1 - control)
        return np.append(limits[:1], np.floor(limits[1:] + 1e-9))


@dataclass(frozen=True)
class Choice:
    rows: Rows  # those to contact by falling gain, then the control group
    offers: Rows
    columns: dict[str, Any]  # of the list
    summary: dict[str, Any]


def choose(
    probability: Floats, payoffs: list[Payoffs], allowed: Bools, limits: Limits, seed: int
) -> Choice:
    gain = np.array([each.expected_gain(probability) for each in payoffs]) * allowed
    for place, offer in enumerate(payoffs):
        gain[place] *= offer.rates["accept_rate"] >= 0  # driving a customer away is no gain
    worst = np.array([each.contact + each.offer for each in payoffs])
    expected = np.array([each.spend(probability) for each in payoffs])
    cost, real = expected if limits.budget_on == "expected" else worst, limits.vector()
    knapsack = Knapsack.of(gain * (cost <= real[BUDGET]), cost, limits.vector(limits.control))
    choice, bound = knapsack.solve()
    held = _held_back(choice, knapsack, limits.control, seed)
    choice = np.where(held, choice, knapsack.under(real).trimmed(np.where(held, NOBODY, choice)))

    rows = np.flatnonzero(choice != NOBODY)
    rows = rows[np.lexsort([-gain[choice[rows], rows], held[rows]])]
    own, contacted = (choice[rows], rows), ~held[rows]

    def each(values: list[Any]) -> Floats:
        return np.array([np.broadcast_to(one, len(choice)) for one in values], np.float64)[own]

    columns = {
        "churn_probability": probability[rows],
        "clv": payoffs[0].clv[rows],
        "cost": worst[own],
        "expected_gain": gain[own],
        "control": held[rows],
        "contact_cost": each([one.contact for one in payoffs]),
        "accept_rate": each([one.rates["accept_rate"] for one in payoffs]),
    }

    def totals(among: Any) -> dict[str, Any]:
        money = {"expected_profit": gain, "expected_spend": expected, "worst_case_spend": worst}
        counts = {"contacted": among & contacted, "control": among & ~contacted}
        found: dict[str, Any] = {key: int(marks.sum()) for key, marks in counts.items()}
        return found | {key: math.fsum(money[key][own][among & contacted]) for key in money}

    saved = probability[rows] * columns["accept_rate"]
    summary = totals(True) | {
        "worth_contacting": int((gain > 0).any(axis=0).sum()),
        "optimality_gap": max(bound - knapsack.total(choice), 0.0),
        "forgone_by_control": math.fsum(gain[own][~contacted]),
        "expected_effect": float(saved.mean()) if len(rows) else None,
        "detectable_effect": _detectable(probability[rows], contacted),
        "offers": [
            {"name": one.name} | totals(own[0] == at) for at, one in enumerate(limits.offers)
        ],
    }
    return Choice(rows, own[0], columns, summary | _by_budget(gain, cost, limits))


def cautions(summary: dict[str, Any]) -> list[str]:
    if summary["control"] and summary["expected_effect"] < (summary["detectable_effect"] or 1):
        return [
            "The control group is too small to detect the effect that the plan expects, so an "
            "audit will probably be unsure. Raise `control=`."
        ]
    return []


def _held_back(choice: Rows, knapsack: Knapsack, share: float, seed: int) -> Bools:
    """Draw one customer from each run of like offer and cost, so that the rest fit the limits."""
    rows, held = np.flatnonzero(choice != NOBODY), np.zeros(len(choice), np.bool_)
    rng, size = np.random.default_rng(seed), round(share * len(rows))
    order = np.lexsort(
        [rng.random(len(rows)), knapsack.picked(knapsack.cost, choice), choice[rows]]
    )
    if size:
        ends = np.arange(size + 1) * len(rows) // size
        held[rows[order[rng.integers(ends[:-1], ends[1:])]]] = True
    return held


def _detectable(probability: Floats, contacted: Bools) -> float | None:
    """The least fall in churn that a two-sided test finds with the usual power."""
    if contacted.all() or not contacted.any():
        return None
    risk, needed = probability.mean(), ndtri((1 + CONFIDENCE) / 2) + ndtri(POWER)

    def surplus(fall: float) -> float:
        rates, sizes = np.array([risk, risk - fall]), [(~contacted).sum(), contacted.sum()]
        return float(fall - needed * np.sqrt((rates * (1 - rates) / sizes).sum() + 1e-12))

    return float(brentq(surplus, 0, risk)) if surplus(risk) > 0 else None


def _by_budget(gain: Floats, cost: Floats, limits: Limits) -> dict[str, Any]:
    """Profit at other budgets, as if customers could be split, and its slope at this one."""
    kept, others = 1 - limits.control, limits.vector(limits.control)[1:]
    free = Knapsack.of(gain, cost, np.append(math.inf, others))
    useful = kept * float(free.usage(free.solve()[0])[BUDGET])

    def at(budget: float, tolerance: float) -> Any:
        return free.under(np.append(budget / kept, others)).relaxed(tolerance)

    budgets = {*(useful * np.linspace(0, 1, 17) ** 2).tolist(), float(limits.budget or 0)}
    curve = [
        {"budget": each, "expected_profit": kept * at(each, 1e-3).bound if each else 0.0}
        for each in sorted(budgets, reverse=True)
    ]
    slope = 0.0
    if limits.budget is not None and limits.budget < useful:
        slope = float(at(max(limits.budget, 1e-6 * useful), 1e-7).prices[BUDGET])
    return {"marginal_profit": slope, "useful_budget": useful, "by_budget": curve[::-1]}
