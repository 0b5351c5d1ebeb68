"""The Kaplan-Meier retention curve."""

from statistics import NormalDist
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from eprofits._inputs import Floats, InputError, Rows, as_labels, as_numbers, number, same_rows
from eprofits.metrics._payoffs import check_step


class KaplanMeier(BaseEstimator):  # type: ignore[misc]
    """The share of customers who are still there after each tenure (Kaplan and Meier, 1958).

    The curve is a step function, never interpolated. Past the last observed tenure it stays flat.

    Attributes
    ----------
    tenures_
        The distinct tenures seen, ascending.
    at_risk_, churned_
        The customers who reached each of them, and those who left there.
    survival_
        The curve at each of them.

    Examples
    --------
    >>> curve = KaplanMeier().fit([1, 2, 3, 3, 3], [1, 1, 0, 0, 0])
    >>> curve.survival([1, 1.5, 2]).round(2).tolist(), curve.retention([1]).round(2).tolist()
    ([0.8, 0.8, 0.6], [0.75])
    """

    def fit(self, tenure: ArrayLike, churned: ArrayLike) -> Self:
        """Learn the curve. A customer who has not churned is censored at their tenure."""
        same_rows({"tenure": tenure, "churned": churned})
        times = as_numbers("tenure", tenure, lower=0)
        events = as_labels(churned, length=len(times), name="churned")
        self.tenures_, step, ended = np.unique(times, return_inverse=True, return_counts=True)
        self.at_risk_ = np.cumsum(ended[::-1], dtype=np.float64)[::-1]
        self.churned_ = np.bincount(step, weights=events)
        self.survival_ = np.cumprod(1 - self.churned_ / self.at_risk_)
        return self

    def _steps(self, tenure: ArrayLike, ahead: float = 0.0) -> Rows:
        """Count the observed tenures up to each given one."""
        check_is_fitted(self)
        times = as_numbers("tenure", np.atleast_1d(tenure), lower=0) + ahead
        # A sum such as 0.7 + 0.1 can fall a rounding error short of the tenure that it names.
        return np.searchsorted(self.tenures_, times * (1 + 1e-13), side="right")

    def _survival(self, tenure: ArrayLike, ahead: float = 0.0) -> Floats:
        steps = self._steps(tenure, ahead)
        return np.asarray(np.append(1.0, self.survival_)[steps])

    def survival(self, tenure: ArrayLike) -> Floats:
        """Return S(t), the probability of staying longer than each tenure."""
        return self._survival(tenure)

    def retention(self, tenure: ArrayLike, step: float = 1.0) -> Floats:
        """Return S(t + step) / S(t), equation 6 of the paper. Where S(t) is 0, so is this."""
        now, later = self._survival(tenure), self._survival(tenure, check_step(step))
        return np.asarray(np.divide(later, now, out=np.zeros_like(now), where=now > 0))

    def band(self, tenure: ArrayLike, confidence: float = 0.95) -> tuple[Floats, Floats]:
        """Return pointwise lower and upper limits of S(t): Greenwood's, on the log-log scale."""
        if number("confidence", confidence, 0, 1) in (0, 1):
            raise InputError("`confidence=` must lie strictly between 0 and 1, such as 0.95.")
        survival = self.survival(tenure)
        stayed = np.maximum(self.at_risk_ - self.churned_, 1)  # S is 0 where nobody stayed
        variance = np.append(0.0, np.cumsum(self.churned_ / (self.at_risk_ * stayed)))
        inside = (survival > 0) & (survival < 1)
        error = np.sqrt(variance[self._steps(tenure)]) / -np.log(np.where(inside, survival, 0.5))
        spread = np.exp(NormalDist().inv_cdf((1 + confidence) / 2) * error)
        return survival**spread, survival ** (1 / spread)
