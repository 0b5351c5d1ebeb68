"""The risk that comes with notice or with a failed payment, on top of a customer's usual one."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from eprofits._arrays import Floats
from eprofits.data.billing._periods import Arrears, State
from eprofits.data.history._standing import Standing
from eprofits.risk._terms import outcomes_by_month

MONTHS = 3  # over which a state may cost a customer: from the end of a notice, or else from today
# Short of 1, so that a curve still says what a customer would be worth if they were kept.
_CERTAIN = 1 - 1e-6
ASSUMED_LOSS = 0.3  # of those who are past due, where the history shows nothing of them
_PRIOR_CASES = 5


@dataclass(frozen=True)
class StateRisk:
    hazards: list[float]  # added in each of the months
    cases: int  # that it was learnt from
    # Whether the past shows such customers as any others, so that the usual risk includes theirs.
    is_in_usual_risk: bool

    @classmethod
    def fit(cls, state: State, rows: pl.DataFrame, usual: Floats, arrears: Arrears | None) -> Self:
        """``rows`` are the past ones in this state, and ``usual`` their hazards by month."""
        prior = np.zeros(MONTHS)
        prior[0] = _CERTAIN if state is State.NOTICE else ASSUMED_LOSS
        if state is State.PAST_DUE and arrears is not None:
            lost = arrears.cases * arrears.share_lost + _PRIOR_CASES * ASSUMED_LOSS
            prior[0] = lost / (arrears.cases + _PRIOR_CASES)
            return cls(prior.tolist(), cases=arrears.cases, is_in_usual_risk=False)
        if rows.is_empty():
            return cls(prior.tolist(), cases=0, is_in_usual_risk=True)

        months = Standing.of(rows).state_ends[:, None] + np.arange(MONTHS)
        at_risk, left = outcomes_by_month(rows, months)
        usual = np.take_along_axis(usual, months.clip(None, usual.shape[1] - 1), axis=1)
        excess = ((left - usual) * at_risk).sum(axis=0) + _PRIOR_CASES * prior
        would_stay = ((1 - usual) * at_risk).sum(axis=0) + _PRIOR_CASES
        cases = rows.to_series().filter(at_risk[:, 0]).n_unique()
        return cls(
            hazards=(excess / would_stay).clip(0, _CERTAIN).tolist(),
            cases=cases,
            is_in_usual_risk=not cases,
        )

    def log_retention(self, first_month: np.ndarray, months: int) -> Floats:
        """Customer by month: the log of the chance of getting through this state."""
        since = np.arange(months) - first_month[:, None]
        is_within = (since >= 0) & (since < MONTHS)
        return np.where(is_within, np.log1p(-np.array(self.hazards))[since.clip(0, MONTHS - 1)], 0)
