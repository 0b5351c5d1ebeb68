"""A randomised campaign, ready to learn from."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from scipy.stats import chi2_contingency

from eprofits import diagnostics
from eprofits._arrays import Bools, Floats, Indices
from eprofits._text import counted
from eprofits.diagnostics import InputError
from eprofits.economics._offer import Offer
from eprofits.metrics._payoffs import Payoffs
from eprofits.response._uplift import LEARNT, UpliftModel
from eprofits.run._run import CustomerModel

FEWEST = 30  # customers in an arm


@dataclass(frozen=True)
class Experiment:
    frame: pl.DataFrame
    y: Floats  # churn, or the outcome
    arm: Indices  # 0 for the control group, and then by offer
    chance: Floats  # customer by arm
    customer: Indices  # the same for rows of one customer
    usual: Payoffs  # whose value is that of an outcome of 1
    inputs: list[str]  # the columns that may be features
    excluded: dict[str, str]
    uplift: UpliftModel  # not yet fitted
    customers: CustomerModel  # how a later plan will read, value and score its customers
    choices: list[str]
    doubts: list[str]  # about the comparison itself
    listed: bool = False  # its values are those on a list, and not by the run's economics

    currency: str | None = None  # of the run that made the lists
    risk_model_name: str = LEARNT  # the winner of that run

    @property
    def offers(self) -> list[Offer]:
        return self.uplift.offers

    @property
    def amount(self) -> Floats:
        """The outcome that is good."""
        return 1 - self.y if self.uplift.outcome is None else self.y

    @property
    def tried(self) -> Bools:
        """Customer by offer: whether they could have got it, and could have been left alone."""
        return np.asarray((self.chance[:, 1:] > 0) & (self.chance[:, :1] > 0))

    def of(self, rows: Any) -> Self:
        rates = {k: each[rows] if np.ndim(each) else each for k, each in self.usual.rates.items()}  # type: ignore[index]
        usual = Payoffs.of(self.usual.revenue[rows], self.usual.clv[rows], **rates)
        own = {
            name: getattr(self, name)[rows] for name in ("frame", "y", "arm", "chance", "customer")
        }
        return replace(self, usual=usual, **own)

    def fitted(self, seed: int) -> UpliftModel:
        return self.uplift.fit(self.frame, self.y, self.arm, self.chance, self.customer, seed)


def large_enough(arms: pl.Series) -> list[str]:
    """The offers that can be measured. ``arms`` is null for the control group."""
    if (size := arms.null_count()) < FEWEST:
        raise InputError(
            f"The control group has {counted(size, 'customer')} with an outcome, and measuring an "
            f"offer needs at least {FEWEST}. Hold back more customers in the next campaign."
        )
    counts = dict(arms.drop_nulls().alias("arm").value_counts().sort("arm").iter_rows())
    few = [f"{name!r} has {size}" for name, size in counts.items() if size < FEWEST]
    said = (
        f"An offer needs {FEWEST} customers with an outcome to be measured, but "
        f"{', '.join(few[:6])}."
    )
    if len(few) == len(counts):
        raise InputError(
            said
            if few
            else "Every customer is in the control group, so there is no offer to measure."
        )
    diagnostics.uncoded(*[f"{said} Those customers are left out."] * bool(few))
    return [name for name, size in counts.items() if size >= FEWEST]


def uneven_gaps(arms: pl.Series, missing: Bools) -> list[str]:
    """Outcomes that go missing more often in one arm make the arms unlike."""
    rows = pl.DataFrame({"arm": arms, "missing": missing}).group_by("arm")
    counts = rows.agg(pl.col("missing").sum(), size=pl.len()).sort("arm")
    table = counts.select("missing", known=pl.col("size") - pl.col("missing")).to_numpy()
    if len(table) < 2 or not table.sum(axis=0).all() or chi2_contingency(table).pvalue > 0.01:
        return []
    shares = ", ".join(
        f"{lost / size:.1%} {'in the control group' if arm is None else f'under {arm!r}'}"
        for arm, lost, size in counts.iter_rows()
    )
    return [
        "The outcome is missing more often in some groups of the experiment than in others: "
        f"{shares}. Those customers are left out, so the groups are no longer alike and every "
        "figure may be wrong. Find the missing outcomes before you rely on these results."
    ]


def shares(arm: Indices, arms: int, stratum: Indices) -> Floats:
    """Each customer's chance of each arm, as the arms' shares of their stratum."""
    counts = np.zeros((stratum.max() + 1, arms))
    np.add.at(counts, (stratum, arm), 1)
    return np.asarray(counts[stratum] / counts[stratum].sum(axis=1, keepdims=True))


def numbered(values: pl.Series) -> Indices:
    return np.asarray(values.rank("dense").fill_null(0), np.intp)
