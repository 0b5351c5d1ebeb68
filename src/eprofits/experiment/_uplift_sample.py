"""An experiment's customers as the arrays that uplift models are fitted and judged on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from eprofits._arrays import Bools, Floats, Indices
from eprofits.economics._audience import audience, audience_columns
from eprofits.economics._offer import Offer
from eprofits.metrics._payoffs import Payoffs
from eprofits.response._uplift import UpliftModel


@dataclass(frozen=True)
class UpliftSample:
    """Those who have an outcome, and a control group to be compared with."""

    frame: pl.DataFrame  # what is known of them
    y: Floats  # churn, or the outcome
    arm: Indices  # 0 for the control group, and then by offer
    propensity: Floats  # customer by arm
    customer: Indices  # the same for rows of one customer
    default_payoffs: Payoffs  # for an outcome of 1, under the terms that an offer leaves unset
    offers: list[Offer]
    outcome: str | None  # its column, unless it is churn
    horizon: float | None = None  # in months, if it is known

    def __len__(self) -> int:
        return len(self.y)

    @property
    def amount(self) -> Floats:
        """The outcome that is good."""
        return 1 - self.y if self.outcome is None else self.y

    @property
    def is_binary(self) -> bool:
        return self.outcome is None or bool(np.isin(self.y, (0, 1)).all())

    @property
    def tried(self) -> Bools:
        """Customer by offer: whether they could have got it, and could have been left alone."""
        tried = (self.propensity[:, 1:] > 0) & (self.propensity[:, :1] > 0)
        for place, offer in enumerate(self.offers):
            # Campaigns may lack these columns, but gave each offer only to its audience anyway.
            if set(audience_columns([offer])) <= set(self.frame.columns):
                tried[:, place] &= audience(offer, self.frame)
        return np.asarray(tried)

    def take(self, rows: Indices) -> Self:
        return replace(
            self,
            frame=self.frame[rows],
            y=self.y[rows],
            arm=self.arm[rows],
            propensity=self.propensity[rows],
            customer=self.customer[rows],
            default_payoffs=take_payoffs(self.default_payoffs, rows),
        )


def fit_uplift(sample: UpliftSample, features: list[str], seed: int) -> UpliftModel:
    model = UpliftModel(
        inputs=features, offers=sample.offers, outcome=sample.outcome, months=sample.horizon
    )
    return model.fit(sample.frame, sample.y, sample.arm, sample.propensity, sample.customer, seed)


def take_payoffs(payoffs: Payoffs, rows: Indices | Bools) -> Payoffs:
    rates = {
        name: rate[rows] if isinstance(rate, np.ndarray) else rate
        for name, rate in payoffs.rates.items()
    }
    taken = Payoffs.of(payoffs.revenue[rows], payoffs.clv[rows], **rates)
    return taken._replace(has_revenue=payoffs.has_revenue)


def level_codes(column: pl.Series) -> Indices:
    """Number its distinct values from 1, in their order. An empty cell is 0."""
    return np.asarray(column.rank("dense").fill_null(0), np.intp)
