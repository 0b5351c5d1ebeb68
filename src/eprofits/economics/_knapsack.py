"""At most one offer for each customer, within limits: a multiple-choice knapsack.

The limits are few, so each gets a price, found by column generation (Dantzig and Wolfe, 1960). At
any prices, the total of each customer's best net gain bounds the optimum from above. Only customers
who are nearly indifferent at the best prices are left open, and an integer program settles those.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint, linprog, milp

from eprofits._arrays import Bools, Floats, Indices, blocks

NOBODY = -1
BUDGET, HEADS, CAPACITIES = 0, 1, slice(2, None)
_BLOCK = 2**14  # customers whose gains and costs fit the cache
_SPAN = 2**20  # customers at a time, so that no working array is as large as the gains
_TRIES = ((60, 1e-4), (400, 8e-4), (2000, 8e-4))  # choices to reopen, if the gap is over this


class Allocation(NamedTuple):
    choice: Indices  # each customer's offer, or NOBODY
    bound: float  # a total gain that no list within the limits can pass


def allocate(gain: Floats, cost: Floats | None = None, limits: Floats | None = None) -> Allocation:
    """Choose the list with the highest total gain. Every list of the package is chosen here.

    ``gain`` and ``cost`` are offer by customer, and ``limits`` is from ``Limits.vector``. Without
    limits, each customer gets their best offer if it gains anything.
    """
    if cost is not None and limits is not None and np.isfinite(limits).any():
        choice, bound = Knapsack.of(gain, cost, limits).solve()
        return Allocation(choice, bound)
    choice = np.empty(gain.shape[1], np.int16)
    total = 0.0
    for rows in blocks(len(choice)):
        best = gain[:, rows].max(axis=0, initial=0)
        choice[rows] = np.where(best > 0, gain[:, rows].argmax(axis=0), NOBODY)
        total += float(best.sum())
    return Allocation(choice, total)


def only(possible: Bools, gain: Floats) -> Floats:
    """Rule out the other options. The gains are copied only if that changes something."""
    return gain * possible if ((gain > 0) & ~possible).any() else gain


@dataclass(frozen=True)
class Relaxation:
    """The best plan if customers could be split: a mix of the best plans at several prices."""

    bound: float
    prices: Floats  # what one more unit of each limit would earn
    mix: list[tuple[float, Floats]]


@dataclass(frozen=True)
class Knapsack:
    gain: Floats  # offer by customer; zero or less where the offer is no option
    cost: Floats
    limits: Floats  # the budget, the head count and each offer's capacity; inf for none
    # The prices tried, with the gain and the usage of their best plans. They serve any limits.
    _tried: list[tuple[Floats, float, Floats]] = field(default_factory=list)

    @classmethod
    def of(cls, gain: Floats, cost: Floats, limits: Floats) -> Self:
        """Rule out the options that pass a limit all by themselves."""
        room = (limits[CAPACITIES, None] >= 1) & (limits[HEADS] >= 1) & (limits[BUDGET] > 0)
        return cls(only(room & (cost <= limits[BUDGET]), gain), cost, limits)

    def under(self, limits: Floats) -> Self:
        return replace(self, limits=limits)

    def picked(self, values: Floats, choice: Indices) -> Floats:
        """The chosen customers' values."""
        return np.concatenate([*self._picks(values, choice)])

    def usage(self, choice: Indices) -> Floats:
        counts = [np.count_nonzero(choice == offer) for offer in range(len(self.gain))]
        costs = chain.from_iterable(each.data for each in self._picks(self.cost, choice))
        return np.array([math.fsum(costs), sum(counts), *counts])

    def total(self, choice: Indices) -> float:
        return float(sum(each.sum() for each in self._picks(self.gain, choice)))

    def relaxed(self, tolerance: float = 1e-5) -> Relaxation:
        scarce = np.flatnonzero(np.isfinite(self.limits))
        limits = self.limits[scarce]
        unit = np.where(limits > 0, limits, 1.0)
        if not self._tried:
            self._try(np.zeros(len(self.limits)))
        steady = True
        for _ in range(400):
            prices, gains, usages = (np.array(each) for each in zip(*self._tried, strict=True))
            bounds = gains + (prices[:, scarce] * (limits - usages[:, scarce])).sum(axis=1)
            bounds[np.delete(prices, scarce, axis=1).any(axis=1)] = np.inf
            best, bound = prices[bounds.argmin()], max(float(bounds.min()), 0.0)
            if bound <= 1e-12 * gains[0]:
                return Relaxation(bound, best, [])
            rows = np.vstack([(usages[:, scarce] / unit).T, np.ones(len(gains))])
            master = linprog(-gains / bound, rows, [*limits / unit, 1], options={"presolve": False})
            if not master.success or -master.fun >= 1 - tolerance:
                break
            proposed = np.zeros(len(self.limits))
            proposed[scarce] = (-master.ineqlin.marginals[:-1] * bound / unit).clip(0)
            # Proposals swing widely, so they are pulled towards the best prices while that helps.
            gain, usage = self._try((proposed + best) / 2 if steady else proposed)
            steady = gain - proposed @ usage > -master.ineqlin.marginals[-1] * bound + 1e-9 * bound
        shares = master.x if master.success else np.zeros(len(prices))
        mix = [(share, each) for share, each in zip(shares, prices, strict=True) if share > 1e-12]
        return Relaxation(bound, best, mix)

    def solve(self) -> tuple[Indices, float]:
        """Return each customer's offer or NOBODY, and a total gain that no plan can pass."""
        relaxed = self.relaxed()
        choice = self._filled(self.trimmed(self._rounded(relaxed)), relaxed.prices)
        bound = relaxed.bound
        for size, gap in _TRIES:
            if self.total(choice) >= (1 - gap) * bound:
                break
            better, proven = self._settled(choice, relaxed, size)
            choice, bound = max(choice, better, key=self.total), min(bound, proven)
        return choice, max(bound, self.total(choice))

    def trimmed(self, choice: Indices) -> Indices:
        """Drop the customers who earn least from each limit that is passed."""
        choice = choice.copy()
        if np.isinf(self.limits).all():
            return choice
        while (passed := np.flatnonzero((excess := self.usage(choice) - self.limits) > 0)).size:
            limit, rows = passed[-1], np.flatnonzero(choice != NOBODY)
            use = self.uses(choice[rows], rows)[limit]
            rows, use = rows[use > 0], use[use > 0]
            order = (self.gain[choice[rows], rows] / use).argsort(kind="stable")
            choice[rows[order[: use[order].cumsum().searchsorted(excess[limit]) + 1]]] = NOBODY
        return choice

    def _spans(self, size: int | None = None) -> list[slice]:
        customers, size = self.gain.shape[1], size or _SPAN
        return [slice(at, min(at + size, customers)) for at in range(0, customers or 1, size)]

    def _picks(self, values: Floats, choice: Indices) -> Iterator[Floats]:
        for span in self._spans():
            rows = span.start + np.flatnonzero(choice[span] != NOBODY)
            yield values[choice[rows], rows]

    def uses(self, offers: Indices, rows: Indices) -> Floats:
        """Return how much of each limit (rows) each choice of an offer (columns) would use."""
        own = offers == np.arange(len(self.gain))[:, None]
        return np.vstack([self.cost[offers, rows], np.ones(len(rows)), own])

    def _net(self, prices: Floats, rows: Any) -> Floats:
        net = self.cost[:, rows] * -prices[BUDGET]
        net += self.gain[:, rows]
        net -= prices[HEADS] + prices[CAPACITIES, None]
        return np.asarray(net)

    def _best(self, prices: Floats, rows: Any) -> Any:
        """Mark each customer's offer with the best net gain, if that gain is positive."""
        net = self._net(prices, rows)
        best = net == net.max(axis=0, initial=1e-300)
        for offer in range(1, len(best)):
            best[offer] &= ~best[:offer].any(axis=0)
        return best

    def _try(self, prices: Floats) -> tuple[float, Floats]:
        gain, usage = 0.0, np.zeros(len(prices))
        for rows in self._spans(_BLOCK):
            best = self._best(prices, rows).astype(np.float64)
            gain += np.einsum("ij,ij", best, self.gain[:, rows])
            usage[BUDGET] += np.einsum("ij,ij", best, self.cost[:, rows])
            usage[CAPACITIES] += best.sum(axis=1)
        usage[HEADS] = usage[CAPACITIES].sum()
        self._tried.append((prices, gain, usage))
        return gain, usage

    def _rounded(self, relaxed: Relaxation) -> Indices:
        choice: Any = np.full(self.gain.shape[1], NOBODY, np.int16)
        ends = np.cumsum([share for share, _ in relaxed.mix])
        for span in self._spans():
            plan = ends.searchsorted(_draws(np.arange(span.start, span.stop)), "right")
            for place, (_, prices) in enumerate(relaxed.mix):
                best = self._best(prices, rows := span.start + np.flatnonzero(plan == place))
                choice[rows] = np.where(best.any(axis=0), best.argmax(axis=0), NOBODY)
        return np.asarray(choice)

    def _filled(self, choice: Indices, prices: Floats) -> Indices:
        """Spend what is left on the customers who earn most for what they take."""
        slight = 1e-9 * self.gain.max(initial=0)

        def fits(rows: Any) -> Any:
            within = (room[CAPACITIES, None] >= 1) & (self.cost[:, rows] <= room[BUDGET])
            return within & (self.gain[:, rows] > 0) & (choice[rows] == NOBODY)

        def first(rows: Indices) -> tuple[Indices, Indices]:
            gain = self.gain[:, rows]
            worth = fits(rows) * gain / (gain - self._net(prices, rows) + slight)
            order = (-worth.max(axis=0)).argsort(kind="stable")[:_BLOCK]
            return worth.argmax(axis=0)[order], rows[order]

        for _ in range(20):
            if (room := self.limits - self.usage(choice))[HEADS] < 1:
                break
            open_ = (each.start + np.flatnonzero(fits(each).any(axis=0)) for each in self._spans())
            offers, rows = first(np.concatenate([first(each)[1] for each in open_]))
            if not len(rows):
                break
            taken = (self.uses(offers, rows).cumsum(axis=1) <= room[:, None]).all(axis=0)
            choice[rows[taken]] = offers[taken]
        return self.trimmed(choice)

    def _settled(self, choice: Indices, relaxed: Relaxation, size: int) -> tuple[Indices, float]:
        """Choose anew among the most promising changes. Return the plan, and a bound."""
        total = self.total(choice)

        def changes(span: slice) -> tuple[Indices, Indices, Floats]:
            net = np.where(self.gain[:, span] > 0, self._net(relaxed.prices, span), -np.inf)
            net = np.vstack([net, np.zeros(net.shape[1])])  # so that NOBODY is the last row
            # A plan that has an option falls short of the bound by at least that option's regret.
            regret = net.max(axis=0) - net
            regret[choice[span], np.arange(net.shape[1])] = np.inf
            options, rows = np.nonzero(regret < relaxed.bound - total)
            return options, span.start + rows, regret[options, rows]

        options, rows, regret = map(np.concatenate, zip(*map(changes, self._spans()), strict=True))
        if not len(rows):
            return choice, total
        ranked = np.lexsort([_draws(rows), (regret / relaxed.bound).round(12)])
        closed = regret[ranked[size:]].min(initial=np.inf)
        options, rows = options[ranked[:size]], rows[ranked[:size]]
        options[options == len(self.gain)] = NOBODY

        def terms(offers: Indices) -> Floats:
            whole = np.vstack([self.gain[offers, rows], self.uses(offers, rows)])
            return np.asarray(whole * (offers != NOBODY))

        change, scarce = terms(options) - terms(choice[rows]), np.isfinite(self.limits)
        uses, room = change[1:][scarce], (self.limits - self.usage(choice))[scarce]
        unit = np.abs(np.column_stack([uses, room])).max(axis=1, initial=1e-300) / 1e3
        customer = np.unique(rows, return_inverse=True)[1]
        once = sparse.csr_array((np.ones(len(rows)), (customer, np.arange(len(rows)))))
        matrix = sparse.vstack([sparse.csr_array(uses / unit[:, None]), once], format="csr")
        # The gain so far enters as a fixed variable, so that the solver's gap is the whole plan's.
        matrix.resize(matrix.shape[0], len(rows) + 1)
        found = milp(
            -np.append(change[0], total) / relaxed.bound * 1e4,
            constraints=LinearConstraint(matrix, ub=[*room / unit, *[1] * once.shape[0]]),
            integrality=1,
            bounds=([0] * len(rows) + [1], 1),
            options={"mip_rel_gap": 4e-4, "node_limit": 1000, "presolve": False},
        )
        if found.x is None:
            return choice, relaxed.bound
        better, changed = choice.copy(), found.x[:-1] > 0.5
        better[rows[changed]] = options[changed]
        proven = -found.mip_dual_bound * relaxed.bound / 1e4
        return self.trimmed(better), max(proven, relaxed.bound - closed, total)


def _draws(rows: Indices) -> Floats:
    """Fixed, evenly spread numbers in [0, 1), to split customers who are alike."""
    return np.asarray(rows * (math.sqrt(5) - 1) / 2 % 1)
