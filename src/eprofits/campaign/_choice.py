"""From probabilities, offers and limits to a list, with its control group."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy.optimize import brentq
from scipy.special import ndtri

from eprofits._inputs import Bools, Floats, Rows
from eprofits._records import Named, Record
from eprofits.campaign._allocation import BUDGET, CAPACITIES, HEADS, NOBODY, Knapsack
from eprofits.campaign._columns import BEST, EXPLORE
from eprofits.experiment._findings import POWER
from eprofits.metrics._payoffs import Payoffs
from eprofits.study.judging._bootstrap import CONFIDENCE
from eprofits.value._offer import Offer
from eprofits.value._outcomes import gains


@dataclass(frozen=True)
class Limits:
    offers: list[Offer]
    budget: float | None
    budget_on: str
    max_contacts: int | None
    control: float
    explore: float = 0.0

    def vector(self, control: float = 0.0) -> Floats:
        """Those held back use nothing up, so more can be chosen than contacted."""
        given = [self.budget, self.max_contacts, *(each.capacity for each in self.offers)]
        most = [math.inf if each is None else float(min(each, 1e300)) for each in given]
        limits = np.array(most) / (1 - control)
        return np.append(limits[:1], np.floor(limits[1:] + 1e-9))

    @property
    def binds(self) -> bool:
        return self.budget is not None or self.max_contacts is not None

    def less(self, used: Floats) -> "Limits":
        budget, *counts = (
            None if math.isinf(each) else each for each in (self.vector() - used).tolist()
        )
        heads, *rooms = (each and round(each) for each in counts)
        offers = [
            replace(e, capacity=None if room is None else int(room))
            for e, room in zip(self.offers, rooms, strict=True)
        ]
        return replace(self, offers=offers, budget=budget, max_contacts=heads)


class Totals(Record):
    contacted: int
    control: int
    expected_profit: float
    expected_spend: float
    worst_case_spend: float


class AtBudget(Record):
    budget: float
    expected_profit: float


class Summary(Totals):
    worth_contacting: int
    optimality_gap: float
    explored: int
    forgone_by_exploring: float
    forgone_by_control: float
    expected_effect: float | None
    detectable_effect: float | None
    offers: list[Named[Totals]]
    marginal_profit: float
    useful_budget: float
    by_budget: list[AtBudget]


@dataclass(frozen=True)
class Choice:
    rows: Rows  # those to contact by falling gain, then the control group
    offers: Rows
    columns: dict[str, Any]  # of the list
    summary: Summary


def choose(
    probability: Floats, payoffs: list[Payoffs], allowed: Bools, limits: Limits, seed: int
) -> Choice:
    gain = gains(probability, payoffs) * allowed
    worst = np.array([each.contact + each.offer for each in payoffs])
    expected = np.array([each.spend(probability) for each in payoffs])
    cost = expected if limits.budget_on == "expected" else worst
    best = drawn = _allocated(gain, cost, limits, seed)
    tried = np.zeros(len(probability), np.bool_)
    if limits.explore:
        harmless: list[Any] = [
            (each.rates["accept_rate"] >= 0) & (each.clv > each.offer) for each in payoffs
        ]
        drawn, tried = _explored(gain, cost, np.array(harmless) & allowed, best, limits, seed)
    choice, held = drawn.choice, drawn.held

    rows = np.flatnonzero(choice != NOBODY)
    rows = rows[np.lexsort([-gain[choice[rows], rows], held[rows]])]
    own, contacted = (choice[rows], rows), ~held[rows]

    def each(values: list[Any]) -> Floats:
        return np.array([np.broadcast_to(one, len(choice)) for one in values], np.float64)[own]

    columns: dict[str, Any] = {
        "churn_probability": probability[rows],
        "clv": payoffs[0].clv[rows],
        "cost": worst[own],
        "expected_gain": gain[own],
        "control": held[rows],
        "contact_cost": each([one.contact for one in payoffs]),
        "accept_rate": each([one.rates["accept_rate"] for one in payoffs]),
        "assignment_probability": _chances(tried[rows], held[rows]),
        "stratum": pl.Series([BEST, EXPLORE]).gather(tried[rows].astype(np.intp)),
    }

    def totals(among: Any) -> Totals:
        money = (math.fsum(each[own][among & contacted]) for each in (gain, expected, worst))
        return Totals(int((among & contacted).sum()), int((among & ~contacted).sum()), *money)

    saved = probability[rows] * columns["accept_rate"]
    slope, useful, curve = _by_budget(gain, cost, limits)
    summary = Summary(
        **vars(totals(True)),
        worth_contacting=int((gain > 0).any(axis=0).sum()),
        optimality_gap=best.gap,
        explored=int((tried & ~held).sum()),
        forgone_by_exploring=best.profit(gain) - drawn.profit(gain),
        forgone_by_control=math.fsum(gain[own][~contacted]),
        expected_effect=float(saved.mean()) if len(rows) else None,
        detectable_effect=_detectable(probability[rows], contacted),
        offers=[Named(one.name, totals(own[0] == at)) for at, one in enumerate(limits.offers)],
        marginal_profit=slope,
        useful_budget=useful,
        by_budget=curve,
    )
    return Choice(rows, own[0], columns, summary)


def cautions(summary: Summary, limits: Limits, money: bool) -> list[str]:
    """``money`` says that the outcome is not churn, whose fall is all that is foreseen here."""
    said = []
    if limits.explore and summary.explored < max(0.8 * limits.explore * summary.contacted - 1, 1):
        said.append(
            f"Only {summary.explored:,} of the contacts explore, fewer than `explore=` asks. "
            "Too few harmless offers are left outside the best list, or the limits leave no room. "
            "Where the best list is empty, set `budget=` or `max_contacts=` to say how many to try."
        )
    weak = (summary.expected_effect or 0) < (summary.detectable_effect or 1)
    if limits.control and summary.control and weak and not money:
        said += [
            "The control group is too small to detect the effect that the plan expects, so an "
            "audit will probably be unsure. Raise `control=`."
        ]
    return said


@dataclass(frozen=True)
class _Drawn:
    choice: Rows  # each customer's offer, or NOBODY
    held: Bools
    gap: float  # to the best possible list, before the control group is drawn

    def profit(self, gain: Floats) -> float:
        rows = np.flatnonzero((self.choice != NOBODY) & ~self.held)
        return math.fsum(gain[self.choice[rows], rows])


def _allocated(gain: Floats, cost: Floats, limits: Limits, seed: int) -> _Drawn:
    real = limits.vector()
    knapsack = Knapsack.of(gain * (cost <= real[BUDGET]), cost, limits.vector(limits.control))
    choice, bound = knapsack.solve()
    held = _held_back(choice, knapsack, limits.control, seed)
    choice = np.where(held, choice, knapsack.under(real).trimmed(np.where(held, NOBODY, choice)))
    return _Drawn(choice, held, max(bound - knapsack.total(choice), 0.0))


def _explored(
    gain: Floats, cost: Floats, possible: Bools, best: _Drawn, limits: Limits, seed: int
) -> tuple[_Drawn, Bools]:
    """Draw explorers, each with an offer that the best list does not give them, and their own
    control group. The best list is then chosen from the others, within what is left."""
    rng, everyone = np.random.default_rng([seed, 1]), np.arange(gain.shape[1])
    possible = possible & (np.arange(len(gain))[:, None] != best.choice)
    offer = (rng.random(gain.shape) * possible).argmax(axis=0)
    queue = rng.permutation(everyone[possible.any(axis=0)])
    # Without controls, explorers would teach nothing. Controls cost nothing.
    control = np.diff(np.floor(np.arange(len(queue) + 1) * (limits.control or 0.5))) > 0
    uses = Knapsack(gain, cost, limits.vector())._uses(offer[queue], queue) * ~control
    # An offer that runs out is closed to later explorers and to their controls alike.
    fits = uses.cumsum(axis=1)[CAPACITIES] <= limits.vector()[CAPACITIES, None]
    open_ = fits[offer[queue], np.arange(len(queue))]
    queue, control, used = queue[open_], control[open_], uses[:, open_].cumsum(axis=1)
    most = int((used <= limits.vector()[:, None]).all(axis=0).sum())
    rest, size = best, 0
    for _ in range(4):  # more explorers leave room for fewer others
        contacts = ((rest.choice != NOBODY) & ~rest.held).sum() + (
            used[HEADS, size - 1] if size else 0
        )
        contacts = contacts or used[HEADS, :most].max(initial=0) * limits.binds
        wanted = (
            limits.explore * contacts
            if size or limits.binds
            else limits.explore * contacts / (1 - limits.explore)
        )
        size = min(int(used[HEADS].searchsorted(round(wanted), "right")), most)
        tried = np.isin(everyone, queue[:size])
        rest = _allocated(
            gain * ~tried, cost, limits.less(used[:, size - 1]) if size else limits, seed
        )
        if best.profit(gain) == 0:
            break
    choice, held = np.where(tried, offer, rest.choice), rest.held.copy()
    held[queue[:size]] = control[:size]
    return _Drawn(choice, held, rest.gap), tried


def _chances(tried: Bools, held: Bools) -> Floats:
    """Of each listed customer's being contacted or held back as they were, given their offer."""
    counts = np.bincount(2 * tried + held, minlength=4)
    return np.asarray(counts[2 * tried + held] / counts.reshape(2, 2).sum(axis=1)[tried * 1])


def _held_back(choice: Rows, knapsack: Knapsack, share: float, seed: int) -> Bools:
    """Draw one customer from each run of like offer and cost, so that the rest fit the limits."""
    rows, held = np.flatnonzero(choice != NOBODY), np.zeros(len(choice), np.bool_)
    rng, size = np.random.default_rng(seed), round(share * len(rows))
    costs = knapsack.picked(knapsack.cost, choice)
    order = np.lexsort([rng.random(len(rows)), costs, choice[rows]])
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


def _by_budget(gain: Floats, cost: Floats, limits: Limits) -> tuple[float, float, list[AtBudget]]:
    """Profit's slope at this budget, where it stops rising, and its curve if customers split."""
    kept, others = 1 - limits.control, limits.vector(limits.control)[1:]
    free = Knapsack.of(gain, cost, np.append(math.inf, others))
    useful = kept * float(free.usage(free.solve()[0])[BUDGET])

    def at(budget: float, tolerance: float) -> Any:
        return free.under(np.append(budget / kept, others)).relaxed(tolerance)

    budgets = {*(useful * np.linspace(0, 1, 17) ** 2).tolist(), float(limits.budget or 0)}
    curve = [
        AtBudget(each, kept * at(each, 1e-3).bound if each else 0.0)
        for each in sorted(budgets, reverse=True)
    ]
    slope = 0.0
    if limits.budget is not None and limits.budget < useful:
        slope = float(at(max(limits.budget, 1e-6 * useful), 1e-7).prices[BUDGET])
    return slope, useful, curve[::-1]
