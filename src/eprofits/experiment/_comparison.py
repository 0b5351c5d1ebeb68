"""The contacted beside their control group, as a weighted sum over customers.

Whatever an audit measures is a sum of each customer's outcome, less what was expected of them,
times a weight that is positive in the control group and negative among the contacted. That is the
difference estimator of survey sampling (Särndal, Swensson and Wretman, 1992). Nothing in it is a
ratio of outcomes, so small campaigns bring no bias to a total, and parts add up to their whole.

A cell holds the customers whom one stratum of one campaign chose for one offer.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from eprofits._arrays import Bools, Floats, Indices
from eprofits.experiment._experiment import RANDOMISED_WITHIN
from eprofits.experiment._intervals import Estimate, estimate_rate

_BELIEF = 10  # the weight of the list's own word that its risks are as far apart as they say
_BORROWED = 10  # customers' worth of both groups' churn, which steadies a small control group's
_LEAST_CAP = 2  # times the mean value


@dataclass(frozen=True)
class Comparison:
    """Each array has an entry for each listed customer."""

    control: Bools
    risk: Floats  # as listed
    campaign: Indices
    stratum: Indices
    cell: Indices

    @classmethod
    def of(cls, rows: pl.DataFrame) -> Self:
        """``rows`` are those of an ``Experiment``."""
        return cls(
            control=rows["control"].to_numpy(),
            risk=rows["churn_probability"].to_numpy(),
            campaign=number_groups(rows, "campaign"),
            stratum=number_groups(rows, *RANDOMISED_WITHIN),
            cell=number_groups(rows, *RANDOMISED_WITHIN, "offer"),
        )

    def among(self, kept: Bools) -> "Comparison":
        return Comparison(**{name: column[kept] for name, column in vars(self).items()})

    def weights(self, counts: Floats | Bools, sizes: Floats | float = 1.0) -> Floats:
        """The weights that measure how much more the contacted would have lost if left alone.

        ``counts`` says how often each contacted customer counts, and ``sizes`` is what each
        customer can lose. A cell without a control group borrows that of its stratum.
        """
        in_cell = _totals(self.control, self.cell)
        in_stratum = _totals(self.control, self.stratum)
        counted = np.where(~self.control & (in_stratum > 0), counts, 0.0)
        stands_for = _ratio(_totals(counted, self.cell), in_cell)
        stands_for += _ratio(_totals(counted * (in_cell == 0), self.stratum), in_stratum)
        return np.asarray(sizes * np.where(self.control, stands_for, -counted))

    def value_weights(
        self, chosen: Bools, values: Floats, capped: Floats, peers: Bools | None
    ) -> Floats:
        """The weights that measure the value that was kept among the chosen customers.

        Value above the cap is kept at the rate of its cell, or else at that of all the large
        accounts among the ``peers``.
        """
        large = capped * (capped < values)
        if peers is None or not self.at_risk(large)[peers].any():
            return self.weights(chosen * self.share_of_cell(values, capped), capped)
        scale = self.at_risk(values - capped)[chosen].sum() / self.at_risk(large)[peers].sum()
        return np.asarray(self.weights(chosen, capped) + scale * self.weights(peers, large))

    def expected(self, lost: Floats | Bools, if_no_effect: bool = False) -> Floats:
        """Each customer's outcome if left alone, from their listed risk and their campaign.

        It only takes out chance differences between the groups, so a poor one biases nothing.
        """
        outcome = lost.astype(np.float64)
        arm = 2 * self.cell + self.control
        spread = _ratio(self.risk, _means(self.risk, arm), otherwise=1) - 1
        predicted = spread * _means(outcome, arm)
        overall = _means(outcome, self.campaign)
        noise = np.maximum(_means(outcome**2, self.campaign) - overall**2, 1e-9)
        fit = _totals(predicted * outcome, self.campaign) / noise
        size = _totals(predicted**2, self.campaign) / noise
        slope = ((fit + _BELIEF) / (size + _BELIEF)).clip(0, 1)  # how much of the spread came true

        relative = 1 + slope * (_ratio(self.risk, _means(self.risk, self.campaign), 1) - 1)
        if if_no_effect:  # then both groups show it
            return np.asarray(np.minimum(relative * overall, 1))
        losses = _totals(outcome * self.control, self.campaign) + _BORROWED * overall
        exposure = _totals(relative * self.control, self.campaign) + _BORROWED
        return np.asarray(np.minimum(relative * losses / exposure, 1))

    def capped(self, values: Floats) -> Floats:
        """The values, cut so that no customer moves a result by much over a standard error.

        The cap grows with the root of the smaller group's size, as in Ionides (2008).
        """
        capped = values.astype(np.float64)
        for groups in (self.stratum, self.cell):
            order = np.argsort(groups, kind="stable")
            for members in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
                controls = int(self.control[members].sum())
                multiple = max(math.sqrt(min(controls, len(members) - controls)) / 2, _LEAST_CAP)
                capped[members] = np.minimum(capped[members], _cap(values[members], multiple))
        # A control group that is worth nothing still shows a rate of churn.
        is_contacted = ~self.control
        usual = _ratio(_totals(capped * is_contacted, self.cell), _totals(is_contacted, self.cell))
        is_worthless = self.control & (_totals(capped * self.control, self.cell) == 0)
        return np.where(is_worthless, usual, capped)

    def at_risk(self, values: Floats) -> Floats:
        """What the list expects each contacted customer to lose. It may give a cell no risks."""
        risk = np.where(_totals(self.risk * ~self.control, self.cell) > 0, self.risk, 1.0)
        return np.asarray(values * risk * ~self.control)

    def share_of_cell(self, part: Floats, whole: Floats) -> Floats:
        """For each customer, the ratio of two amounts at risk in their cell."""
        return _ratio(
            _totals(self.at_risk(part), self.cell), _totals(self.at_risk(whole), self.cell)
        )


@dataclass(frozen=True)
class Churn:
    """Who left, beside what was expected of them."""

    control: Bools
    left: Bools
    expected: Floats

    @classmethod
    def of(cls, comparison: Comparison, left: Bools) -> Self:
        return cls(control=comparison.control, left=left, expected=comparison.expected(left))

    def total(self, weights: Floats) -> float:
        return float(weights @ (self.left - self.expected))

    def margins(self, weights: Floats) -> Estimate:
        """The interval of a total's error, from each group's Wilson interval (Newcombe, 1998)."""
        errors = []
        for group in (self.control, ~self.control):
            members = group & (weights != 0)
            sizes = np.abs(weights[members])
            if not members.any():
                errors.append(Estimate.exactly(0.0))
                continue
            expected = self.expected[members]
            relative = _ratio(expected, np.average(expected, weights=sizes), otherwise=1)
            rate = estimate_rate(self.left[members], sizes, relative)
            errors.append(rate.minus(Estimate.exactly(rate.estimate)).times(float(sizes.sum())))
        return errors[0].minus(errors[1])

    def standard_error(self, weights: Floats, customer: Indices) -> float:
        """The larger of what the risks and the outcomes suggest.

        By the second, no one customer can make more than one standard error, on however many lists.
        """
        by_risk = weights**2 @ (self.expected * (1 - self.expected))
        by_customer = np.bincount(customer, weights * (self.left - self.expected))
        return math.sqrt(max(by_risk, by_customer @ by_customer))


def number_groups(rows: pl.DataFrame, *columns: str) -> Indices:
    """A number from 0 for each distinct set of these columns' values, of which null is one."""
    numbers = np.zeros(len(rows), np.intp)
    for name in columns:
        ranks = rows[name].rank("dense").fill_null(0).to_numpy().astype(np.intp)
        numbers = numbers * (ranks.max(initial=0) + 1) + ranks
    return np.unique(numbers, return_inverse=True)[1]


def _cap(values: Floats, multiple: float) -> float:
    """The amount that is this multiple of the positive values' mean, once they are cut to it."""
    ordered = np.sort(values[values > 0])
    if not len(ordered):
        return 0.0
    larger = np.arange(len(ordered))[::-1]
    sums = ordered.cumsum()
    fits = ordered * len(ordered) <= multiple * (sums + larger * ordered)
    last = np.flatnonzero(fits)[-1]
    return float(multiple * sums[last] / (len(ordered) - multiple * larger[last]))


def _totals(amounts: Floats | Bools, groups: Indices) -> Floats:
    """For each customer, the total of their group."""
    return np.asarray(np.bincount(groups, amounts)[groups], np.float64)


def _means(amounts: Floats, groups: Indices) -> Floats:
    return np.asarray(_totals(amounts, groups) / np.bincount(groups)[groups])


def _ratio(above: Floats, below: Floats | float, otherwise: float = 0.0) -> Floats:
    return np.asarray(
        np.divide(above, below, out=np.full(len(above), float(otherwise)), where=below != 0)
    )
