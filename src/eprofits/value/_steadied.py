"""The curve that values customers when each was watched for only a few months."""

import numpy as np

from eprofits._arrays import Floats
from eprofits.value._retention import KaplanMeier

_PRIOR_CHURNERS = 1.0  # that each step borrows, with the customers it takes to see as many
_OLDER = 0.25  # the share of all the time watched that sets the rate past the longest tenure


class Steadied(KaplanMeier):
    """Kaplan-Meier on a window's counts, which are ``step`` months apart where anyone is at risk.

    Late entry leaves some tenures with few customers or none, where the plain curve would plunge
    or stay flat. This one leans on the pooled rate there, and goes on past the longest tenure.
    """

    _title = "steadied Kaplan-Meier"

    def __init__(self, step: float = 1.0) -> None:
        self.step = step

    def _fit_counts(self, tenures: Floats, churned: Floats, stayed: Floats) -> None:
        super()._fit_counts(tenures, churned, stayed)
        watched = self.at_risk_.sum()
        pooled = min(churned.sum() / watched, 1 - 1e-9)
        older = np.cumsum(self.at_risk_) > (1 - _OLDER) * watched
        left, at_risk = (np.append(each, each[older].sum()) for each in (churned, self.at_risk_))
        hazards = (left + _PRIOR_CHURNERS) / (at_risk + _PRIOR_CHURNERS / pooled)
        slopes = np.log1p(-hazards) / self.step
        self._logs = np.cumsum(slopes[:-1] * np.diff(tenures, prepend=0))
        self._last_slope, self.survival_ = slopes[-1], np.exp(self._logs)

    def _log_survival(self, times: Floats, profile: Floats) -> Floats:
        within = np.interp(times, np.append(0.0, self.tenures_), np.append(0.0, self._logs))
        return np.asarray(within + self._last_slope * (times - self.tenures_[-1]).clip(0))
