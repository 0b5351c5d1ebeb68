"""From every customer's gains, and the limits, to the customers on a list and their amounts."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from eprofits import _progress
from eprofits._arrays import Bools, Floats, Indices, blocks
from eprofits._hashing import Hashes
from eprofits._records import Record
from eprofits.campaign._randomisation import Candidates, draw_best_list, draw_with_explorers
from eprofits.economics._knapsack import BUDGET, CAPACITIES, HEADS, NOBODY, Knapsack, Relaxation
from eprofits.economics._limits import Limits, with_room_for_holdout
from eprofits.economics._pools import Pools
from eprofits.economics._potential_outcomes import expected_gains
from eprofits.metrics._payoffs import Payoffs

_MANY = 2_000_000  # customers, from which the budget curve takes long enough to show progress
_NOISY_BITS = 20  # of a float's 53, which leaves about ten digits


@dataclass(frozen=True)
class GainTable:
    """Offer by candidate, who is a customer that some offer may go to.

    The candidates are in the order of their tickets. That order settles every tie, so the order of
    the export's rows settles none.
    """

    rows: Indices  # among all the customers
    candidates: Candidates

    gain: Floats  # expected, and zero for a customer who may not be contacted
    hope: Floats | None  # what to choose by in its place, if the list is to teach the next one
    harmless: Bools  # whether an explorer may be given it

    barred_worth_contacting: int  # the customers who would be candidates if they were eligible


def tabulate_gains(
    probability: Floats,
    batches: Iterable[tuple[slice, list[Payoffs]]],
    eligible: Bools,
    limits: Limits,
    tickets: Hashes,
    hoped_payoffs: Callable[[list[Payoffs], slice], list[Payoffs] | None] | None = None,
    pools: Pools | None = None,
    is_key: Bools | None = None,
) -> GainTable:
    shape = (len(limits.offers), len(probability))
    if is_key is None:
        is_key = np.zeros(len(probability), np.bool_)
    gain = np.empty(shape)
    hope = None
    cost = np.empty(shape)
    harmless = np.zeros(shape, np.bool_)
    barred_worth_contacting = 0
    for span, payoffs in batches:
        gain[:, span] = expected_gains(probability[span], payoffs)
        pays = (gain[:, span] > 0).any(axis=0)
        barred_worth_contacting += int((pays & ~eligible[span]).sum())
        gain[:, span] *= eligible[span]
        hoped = hoped_payoffs(payoffs, span) if hoped_payoffs else None
        if hoped is not None:
            hope = np.empty(shape) if hope is None else hope
            hoped_gain = expected_gains(probability[span], hoped) * eligible[span]
            # Key accounts are never held back, so they teach nothing.
            hope[:, span] = np.where(is_key[span], gain[:, span], hoped_gain)
        cost[:, span] = limits.costs(probability[span], payoffs)
        if limits.explore:
            for place, offer in enumerate(payoffs):
                fair = np.logical_not(offer.harms) & (offer.clv > offer.offer)
                harmless[place, span] = fair & offer.offered & eligible[span]
    # Those who could only be explored come last, so that the best list is the same without them.
    gains_something = ((gain if hope is None else hope) > 0).any(axis=0)
    groups = map(np.flatnonzero, [gains_something, harmless.any(axis=0) & ~gains_something])
    rows = np.concatenate([group[tickets[group].argsort()] for group in groups])
    candidates = Candidates(
        cost=_keep_columns(cost, rows),
        pools=(pools or Pools.unsplit(len(gain))).take(rows),
        tickets=tickets[rows],
        is_key=is_key[rows],
    )
    table = GainTable(
        rows=rows,
        candidates=candidates,
        gain=_keep_columns(gain, rows),
        hope=None if hope is None else _keep_columns(hope, rows),
        harmless=_keep_columns(harmless, rows),
        barred_worth_contacting=barred_worth_contacting,
    )
    for block in blocks(len(rows)):
        for amounts in (table.gain, table.hope, candidates.cost):
            if amounts is not None:
                amounts[:, block] = _without_noise(amounts[:, block])
    return table


def _keep_columns(table: Any, columns: Indices) -> Any:
    """In place, as the table may be gigabytes."""
    for of_offer in table:
        of_offer[: len(columns)] = of_offer[columns]
    return table[:, : len(columns)]


def _without_noise(amounts: Floats) -> Floats:
    """Round them, as the last bits of a matrix product depend on a row's place in its batch.

    None moves towards zero by more than that noise, so a budget still holds. One such as 0.1 is
    kept, so that a budget of 10 still buys a hundred.
    """
    noise = np.uint64(2**_NOISY_BITS - 1)
    away_from_zero = ((amounts.view(np.uint64) + noise) & ~noise).view(np.float64)
    short = amounts.round(4)
    return np.where(np.isclose(amounts, short, rtol=1e-14, atol=0), short, away_from_zero)


@dataclass(frozen=True)
class ChosenList:
    """The listed customers: those to contact by falling gain, and then the holdout."""

    rows: Indices
    offer: Indices
    gain: Floats
    holdout: Bools
    explorer: Bools
    is_key: Bools
    worth_contacting: int  # of all customers
    optimality_gap: float
    chosen_to_learn: int  # contacts that the best list would not have made, other than explorers
    forgone_by_exploring: float

    def given(self, offers: int, among: Bools) -> Bools:
        """Offer by listed customer: who has which, of those who are marked."""
        return np.asarray((np.arange(offers)[:, None] == self.offer) & among)


def choose_list(table: GainTable, limits: Limits) -> ChosenList:
    gain = table.gain
    candidates = table.candidates
    vector = limits.vector(candidates.pools)
    best = draw_best_list(gain, candidates, vector, limits.control)
    draw = best
    merit = gain
    if table.hope is not None:
        hopeful = draw_best_list(table.hope, candidates, vector, limits.control)
        if hopeful.holdout.any():  # a list that is too short for one teaches nothing
            draw = hopeful
            merit = table.hope
    learns = (draw.choice != best.choice) & draw.contacted
    if limits.explore:
        draw = draw_with_explorers(merit, candidates, table.harmless, draw, limits)
    rows = np.flatnonzero(draw.choice != NOBODY)
    rows = rows[np.lexsort([-gain[draw.choice[rows], rows], draw.holdout[rows]])]
    offer = draw.choice[rows].astype(np.intp)
    return ChosenList(
        rows=table.rows[rows],
        offer=offer,
        gain=gain[offer, rows],
        holdout=draw.holdout[rows],
        explorer=draw.explorer[rows],
        is_key=candidates.is_key[rows],
        worth_contacting=int((gain > 0).any(axis=0).sum()),
        optimality_gap=best.gap,
        chosen_to_learn=int((learns & draw.contacted & ~draw.explorer).sum()),
        forgone_by_exploring=max(best.profit(gain) - draw.profit(gain), 0.0),
    )


@dataclass(frozen=True)
class ListAmounts:
    """Each listed customer's figures, under their own offer."""

    risk: Floats
    clv: Floats
    cost: Floats  # of the contact and the offer, if that is taken
    contact_cost: Floats
    accept_rate: Floats
    expected_spend: Floats
    stake: Floats  # how much more a contact gains if they would have left


def list_amounts(chosen: ChosenList, risk: Floats, payoffs: list[Payoffs]) -> ListAmounts:
    """``risk`` and ``payoffs`` are those of the listed customers, in the list's order."""
    size = len(chosen.rows)

    def of_own_offer(by_offer: list[Any]) -> Floats:
        table = np.array([np.broadcast_to(amounts, size) for amounts in by_offer], np.float64)
        return table[chosen.offer, np.arange(size)]

    return ListAmounts(
        risk=risk,
        clv=payoffs[0].clv[:size],
        cost=of_own_offer([offer.contact + offer.offer for offer in payoffs]),
        contact_cost=of_own_offer([offer.contact for offer in payoffs]),
        accept_rate=of_own_offer([offer.rates["accept_rate"] for offer in payoffs]),
        expected_spend=of_own_offer([offer.spend(risk) for offer in payoffs]),
        stake=of_own_offer([offer.churner - offer.stayer for offer in payoffs]),
    )


class AtBudget(Record):
    budget: float
    """[money] A budget."""
    expected_profit: float
    """[money] What the best list within it is expected to earn."""


@dataclass(frozen=True)
class BudgetCurve:
    """What other budgets would earn, if customers could be split."""

    slope: float  # at the plan's own budget
    useful_budget: float  # above which profit stops rising
    limits_reached: list[str]  # there: "max_contacts", and "capacity" for that of any offer
    points: list[AtBudget]


def budget_curve(table: GainTable, limits: Limits, progress_from: int = _MANY) -> BudgetCurve:
    contacted_share = 1 - limits.control
    candidates = table.candidates
    no_budget = with_room_for_holdout(limits.vector(candidates.pools), limits.control)
    no_budget[BUDGET] = math.inf
    knapsack = Knapsack.from_options(table.gain, candidates.cost, no_budget, candidates.pools)
    usage = knapsack.usage(knapsack.solve().choice)
    useful = contacted_share * float(usage[BUDGET])
    is_reached = usage >= no_budget
    reached = {"max_contacts": is_reached[HEADS], "capacity": is_reached[CAPACITIES].any()}

    def relax(budget: float, tolerance: float) -> Relaxation:
        return knapsack.with_budget(budget / contacted_share).relax(tolerance)

    # They lie closer together where the curve is steep.
    budgets = {*(useful * np.linspace(0, 1, 17) ** 2).tolist(), float(limits.budget or 0)}
    falling: Iterable[float] = sorted(budgets, reverse=True)
    if table.gain.shape[1] >= progress_from:
        falling = _progress.track(falling, len(budgets), "Trying other budgets")
    points = []
    for budget in falling:
        profit = contacted_share * relax(budget, tolerance=1e-3).bound if budget else 0.0
        points.append(AtBudget(budget=budget, expected_profit=profit))
    slope = 0.0
    if limits.budget is not None and limits.budget < useful:
        slope = float(relax(max(limits.budget, 1e-6 * useful), tolerance=1e-7).prices[BUDGET])
    return BudgetCurve(
        slope=slope,
        useful_budget=useful,
        limits_reached=[name for name in reached if reached[name]],
        points=points[::-1],
    )
