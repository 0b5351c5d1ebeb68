"""Retention curves that depend on tenure alone.

The curves are public, so their other members are private hooks for subclasses. The rest of the
package reaches those through the functions that follow ``Curve``.
"""

from statistics import NormalDist
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq, minimize
from scipy.special import betaln, digamma, logsumexp
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from eprofits._arrays import Bools, Floats, Indices
from eprofits._docstrings import documented
from eprofits._text import counted
from eprofits._validation import as_labels, as_numbers, as_weights, number, same_rows
from eprofits.diagnostics import InputError
from eprofits.economics._survival_data import Counts, SurvivalData
from eprofits.settings._checks import check_step

_LARGEST_SHAPE = 100  # of a Weibull curve
_PRIOR_CHURNERS = 1.0  # that each smoothed step borrows, with the customers it takes to see as many
_OLDEST_SHARE = 0.25  # of all the time watched, which sets the rate past the longest tenure

_TERMS = """
tenure
    The tenures at which to read the curve, in the unit that was used in ``fit``.
X
    A data frame of the customers' other columns. :class:`KaplanMeier`, :class:`Weibull` and
    :class:`BetaGeometric` depend on tenure alone, and ignore it.
"""


class Curve(BaseEstimator):  # type: ignore[misc]
    """A subclass learns from counts by tenure, and gives the log of its survival."""

    _title: ClassVar[str]
    _leaves_at: ClassVar[float] = 1.0  # how far into a window's step it counts the churners

    @documented(_TERMS)
    def fit(
        self,
        tenure: ArrayLike,
        churned: ArrayLike,
        X: Any = None,
        *,
        sample_weight: ArrayLike | None = None,
        entry: ArrayLike | None = None,
    ) -> Self:
        """Learn the curve from how long customers have stayed, and which of them have left.

        Parameters
        ----------
        tenure
            How long each customer stayed, or has stayed so far, in one unit such as months.
        churned
            1 or True for a customer who has left. For the others, the curve uses only the fact that
            they stayed at least as long as their tenure.
        sample_weight
            How many customers each row stands for. By default each row is one customer.
        entry
            The tenure that each customer already had when the records begin. Pass it if those who
            left before then are missing from the data, or retention will look too high.
        """
        same_rows(
            {"tenure": tenure, "churned": churned, "sample_weight": sample_weight, "entry": entry}
        )
        times = as_numbers("tenure", tenure, lower=0)
        events = as_labels(churned, length=len(times), name="churned")
        weights = as_weights(sample_weight, len(times))
        if weights is None:
            weights = np.ones(len(times))
        entry_times = None if entry is None else _as_entry_times(entry, times, events)
        self._learn(SurvivalData(times, events, weights, entry_times), X)
        return self

    @documented(_TERMS)
    def survival(self, tenure: ArrayLike, X: Any = None) -> Floats:
        """Return the probability that a new customer stays longer than each tenure."""
        times, profile = tenures_and_profiles(self, tenure, X)
        return np.exp(self._log_survival(times, profile))

    @documented(_TERMS)
    def retention(self, tenure: ArrayLike, step: float = 1.0, X: Any = None) -> Floats:
        """Return the probability that a customer of each tenure stays for ``step`` longer.

        It is ``survival(tenure + step) / survival(tenure)``, equation 6 of the e-Profits paper, and
        is 0 at a tenure that nobody outlasts.

        Parameters
        ----------
        step
            How far ahead to look, in the unit of the tenure.
        """
        times, profile = tenures_and_profiles(self, tenure, X)
        steps = [check_step("retention_step", step)]
        return survival_ahead(self, times, profile, steps)[:, 0]

    def _learn(self, followed: SurvivalData, X: Any) -> None:
        self._fit_counts(followed.counts(self._leaves_at))

    def _fit_counts(self, counts: Counts) -> None:
        raise NotImplementedError

    def _columns(self) -> list[str]:
        return []

    def _profile(self, X: Any) -> Any:
        return 0.0

    def _log_survival(self, times: Floats, profile: Floats) -> Floats:
        raise NotImplementedError

    def _describe(self) -> str:
        return f"the {self._title} curve"

    def _curves_to_draw(self) -> list[tuple[str, "Curve"]]:
        if isinstance(self, KaplanMeier):
            return []
        return [(f"Fitted {self._title} curve", self)]

    def _is_flat_at_end(self) -> bool:
        return self._title == KaplanMeier._title


def fit_curve(curve: Curve, followed: SurvivalData, X: Any = None) -> Curve:
    """Fit the curve in place, on rows that were checked already."""
    curve._learn(followed, X)
    return curve


def curve_columns(curve: Curve) -> list[str]:
    """The columns of X that the curve reads."""
    return curve._columns()


def tenures_and_profiles(curve: Curve, tenure: ArrayLike, X: Any) -> tuple[Floats, Floats]:
    """Check the tenures. A customer's profile is one number that says which curve is theirs."""
    check_is_fitted(curve)
    times = as_numbers("tenure", np.atleast_1d(tenure), lower=0)
    return times, np.broadcast_to(curve._profile(X), times.shape)


def log_survival(curve: Curve, times: Floats, profile: Floats) -> Floats:
    return curve._log_survival(times, profile)


def survival_ahead(curve: Curve, times: Floats, profile: Floats, steps: Any) -> Floats:
    """S(t + step) / S(t), with a column for each step."""
    now = log_survival(curve, times, profile)
    now[now == -np.inf] = 0
    return np.exp([log_survival(curve, times + step, profile) - now for step in steps]).T


def curve_title(curve: Curve) -> str:
    return curve._title


def describe_curve(curve: Curve) -> str:
    """Name the curve within a sentence."""
    return curve._describe()


def curves_to_draw(curve: Curve) -> list[tuple[str, Curve]]:
    """The curves of tenure alone to draw beside the observed one, each with its label."""
    return curve._curves_to_draw()


def is_flat_at_end(curve: Curve) -> bool:
    """Whether nobody leaves after the longest tenure that the curve has seen."""
    return curve._is_flat_at_end()


def steps_reached(tenures: Floats, times: Floats) -> Indices:
    """How many of the ascending tenures each time has reached."""
    # A sum such as 0.7 + 0.1 can fall a rounding error short of the tenure that it names.
    return np.searchsorted(tenures, times * (1 + 1e-13), side="right")


def _as_entry_times(entry: ArrayLike, times: Floats, events: Bools) -> Floats:
    entered = as_numbers("entry", entry, length=len(times), lower=0)
    left_on_entry = (entered == times) & events & (entered > 0)
    unobserved = int(((entered > times) | left_on_entry).sum())
    if unobserved:
        raise InputError(
            "`entry=` is after the tenure, or equal to a churner's tenure, in "
            f"{counted(unobserved, 'row')}, so those customers were never observed.",
            code="entry-after-duration",
            hint="Give the tenure that each customer had when the records begin, or remove those "
            "rows.",
        )
    return entered


def _require_churners(title: str, churned: Floats) -> None:
    if not churned.any():
        raise InputError(
            f"A {title} curve needs at least one churner, but none of these customers left.",
            code="no-churners",
            hint="Include customers who left as well as those who stayed.",
        )


class KaplanMeier(Curve):
    """The observed share of customers who remain after each tenure (Kaplan and Meier, 1958).

    The curve assumes no shape. It falls in steps at the tenures where customers left, and stays
    flat after the longest tenure observed.

    Attributes
    ----------
    tenures_
        The distinct tenures that were seen, in ascending order.
    at_risk_
        The number of customers who reached each of those tenures.
    churned_
        The number of customers who left at each of them.
    survival_
        The share of customers who remain after each of them.

    Examples
    --------
    Of five customers, one left after a month, one after two, and three are still there:

    >>> from eprofits import KaplanMeier
    >>> curve = KaplanMeier().fit([1, 2, 3, 3, 3], [1, 1, 0, 0, 0])
    >>> curve.survival([1, 1.5, 2]).round(2).tolist(), curve.retention([1]).round(2).tolist()
    ([0.8, 0.8, 0.6], [0.75])
    """

    _title = "Kaplan-Meier"

    def _fit_counts(self, counts: Counts) -> None:
        self.tenures_ = counts.tenures
        self.churned_ = counts.churned
        exits = counts.churned + counts.stayed
        # Late entries cancel exits only to a rounding error, and may leave nobody at risk.
        self.at_risk_ = np.maximum(np.cumsum(exits[::-1])[::-1], counts.churned)
        self.survival_ = np.cumprod(1 - self._hazards())

    def _hazards(self) -> Floats:
        return self.churned_ / np.where(self.churned_ > 0, self.at_risk_, 1)

    def _log_survival(self, times: Floats, profile: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            logs = np.log(np.append(1.0, self.survival_))
        return np.asarray(logs[steps_reached(self.tenures_, times)])

    @documented(_TERMS)
    def band(self, tenure: ArrayLike, confidence: float = 0.95) -> tuple[Floats, Floats]:
        """Return the lower and upper confidence limits of :meth:`survival` at each tenure.

        They come from Greenwood's formula on the log-log scale, so they stay between 0 and 1. Each
        pair holds for its own tenure, and not for the whole curve at once.

        Parameters
        ----------
        confidence
            The confidence level, above 0 and below 1.
        """
        if number("confidence", confidence, 0, 1) in (0, 1):
            raise InputError(
                f"`confidence=` must lie strictly between 0 and 1, not {confidence:g}.",
                code="out-of-range",
                hint="For 95% limits, pass 0.95.",
            )
        survival = self.survival(tenure)
        stayed = np.maximum(self.at_risk_ - self.churned_, 1)  # S is 0 where nobody stayed
        variance = np.append(0.0, np.cumsum(self._hazards() / stayed))
        times, _ = tenures_and_profiles(self, tenure, None)
        steps = steps_reached(self.tenures_, times)
        inside = (survival > 0) & (survival < 1)
        error = np.sqrt(variance[steps]) / -np.log(np.where(inside, survival, 0.5))
        spread = np.exp(NormalDist().inv_cdf((1 + confidence) / 2) * error)
        return survival**spread, survival ** (1 / spread)


class Weibull(Curve):
    """A smooth retention curve, in which the risk of leaving rises or falls steadily with tenure.

    The share who remain after tenure t is ``exp(-(t / scale) ** shape)``, fitted by maximum
    likelihood. Unlike :class:`KaplanMeier`, it keeps falling after the longest tenure observed. A
    churner whose tenure is zero counts as leaving at half of the shortest other tenure.

    Attributes
    ----------
    shape_
        Below 1, the risk of leaving falls with tenure. Above 1, it rises.
    scale_
        The tenure by which 63% of customers have left.

    Examples
    --------
    >>> from eprofits import Weibull
    >>> curve = Weibull().fit([1, 2, 6, 12, 24, 24], [1, 1, 1, 0, 0, 0])
    >>> curve.survival([12, 36]).round(2).tolist()
    [0.56, 0.34]
    """

    _title = "Weibull"
    _leaves_at = 0.5  # or its time, which is continuous, would see a rising risk in every step

    def _fit_counts(self, counts: Counts) -> None:
        _require_churners(self._title, counts.churned)
        started = counts.tenures > 0
        shortest = counts.tenures[started].min(initial=1e300)
        log_tenures = np.log(np.where(started, counts.tenures, shortest / 2))
        exits = counts.churned + counts.stayed * started
        informative = (exits != 0) | (counts.churned > 0)
        log_tenures = log_tenures[informative]
        churned = counts.churned[informative]
        exits = exits[informative]
        longest = log_tenures[exits > 0].max()
        churners_mean = np.average(log_tenures, weights=churned)

        def slope(shape: float) -> float:
            """Of the log-likelihood, with the scale at its best for this shape."""
            tilted = exits * np.exp(shape * (log_tenures - longest))
            return float(1 / shape + churners_mean - tilted @ log_tenures / tilted.sum())

        if slope(_LARGEST_SHAPE) >= 0:
            raise InputError(
                "No Weibull curve fits, as the churners all left at the longest tenure.",
                code="no-weibull-fit",
                hint="Check the tenure column, or use another `retention=`.",
            )
        # Among late entries, risk may fall faster than any Weibull's. The steepest then fits best.
        has_late_entries = (exits < 0).any()
        smallest_shape = 0.02 if has_late_entries else 1e-4
        if slope(smallest_shape) > 0:
            self.shape_ = float(brentq(slope, smallest_shape, _LARGEST_SHAPE, xtol=1e-13))
        else:
            self.shape_ = smallest_shape
        log_scale = logsumexp(self.shape_ * log_tenures, b=exits / churned.sum()) / self.shape_
        self.scale_ = float(np.exp(log_scale))

    def _log_survival(self, times: Floats, profile: Floats) -> Floats:
        return np.asarray(-((times / self.scale_) ** self.shape_))


class BetaGeometric(Curve):
    """A retention curve for contracts that renew: the shifted beta-geometric model.

    Each customer has a constant probability of leaving at each renewal, and those probabilities
    differ between customers as a Beta distribution (Fader and Hardie, 2007). Retention rises with
    tenure, because the customers most at risk leave first. The curve is fitted by maximum
    likelihood. A churner counts as leaving at the end of the period that their tenure falls in.

    Parameters
    ----------
    period
        The time between renewals, in the unit of the tenure. By default it is 1. Within
        :class:`Economics`, the default is the spacing of the tenures if that is over a month.

    Attributes
    ----------
    alpha_, beta_
        The two shapes of the Beta distribution. Both are huge if risk does not fall with tenure.

    Examples
    --------
    >>> from eprofits import BetaGeometric
    >>> left = [36.9, 16.3, 8.6, 5.6, 3.7, 2.7, 2.1]  # of 100, in each of seven years
    >>> tenure, churned = [1, 2, 3, 4, 5, 6, 7, 7], [1] * 7 + [0]
    >>> curve = BetaGeometric().fit(tenure, churned, sample_weight=[*left, 24.1])
    >>> round(curve.alpha_, 3), round(curve.beta_, 3)
    (0.704, 1.182)
    """

    _title = "shifted beta-geometric"

    def __init__(self, period: float | None = None) -> None:
        self.period = period

    def _fit_counts(self, counts: Counts) -> None:
        _require_churners(self._title, counts.churned)
        periods = (counts.tenures / number("period", self.period or 1, lower=1e-9)).round(9)
        # Each row has left 0 or 1 times, after renewing some number of times.
        left = np.repeat([1.0, 0.0], len(periods))
        renewed = np.append(np.ceil(periods).clip(1) - 1, np.floor(periods))
        customers = counts.churned.sum() + counts.stayed.clip(0).sum()
        share = np.append(counts.churned, counts.stayed) / customers

        def loss_and_gradient(log_shapes: Floats) -> tuple[float, Floats]:
            shapes = np.exp(log_shapes)
            alpha, beta = shapes
            log_likelihood = betaln(alpha + left, beta + renewed) - betaln(alpha, beta)
            by_alpha = digamma(alpha + left) - digamma(alpha)
            by_beta = digamma(beta + renewed) - digamma(beta)
            by_both = digamma(alpha + beta) - digamma(alpha + beta + left + renewed)
            slopes = np.array([by_alpha, by_beta]) + by_both
            return -float(share @ log_likelihood), -shapes * (slopes @ share)

        start = [0.0, np.log(1 + share @ renewed / (share @ left))]
        optimum = minimize(
            loss_and_gradient,
            start,
            jac=True,
            bounds=[(-12, 14), (-12, 14)],
            options={"ftol": 1e-15, "gtol": 1e-10},
        )
        self.alpha_, self.beta_ = np.exp(optimum.x).tolist()

    def _log_survival(self, times: Floats, profile: Floats) -> Floats:
        renewals = times / (self.period or 1)
        return np.asarray(
            betaln(self.alpha_, self.beta_ + renewals) - betaln(self.alpha_, self.beta_)
        )


class SmoothedKaplanMeier(KaplanMeier):
    """Kaplan-Meier on counts that are ``step`` months apart, for a forecast.

    Some tenures have few customers or none, where the plain curve would plunge or stay flat. This
    one leans on the pooled rate there, and goes on past the longest tenure.
    """

    _title = "steadied Kaplan-Meier"

    def __init__(self, step: float = 1.0) -> None:
        self.step = step

    def _learn(self, followed: SurvivalData, X: Any) -> None:
        self._fit_counts(followed.counts_by_step(self.step))

    def _fit_counts(self, counts: Counts) -> None:
        super()._fit_counts(counts)
        watched = self.at_risk_.sum()
        pooled_hazard = min(counts.churned.sum() / watched, 1 - 1e-9)
        # One more step, made of the oldest customers, sets the rate past the longest tenure.
        oldest = np.cumsum(self.at_risk_) > (1 - _OLDEST_SHARE) * watched
        churned = np.append(counts.churned, counts.churned[oldest].sum())
        at_risk = np.append(self.at_risk_, self.at_risk_[oldest].sum())
        hazards = (churned + _PRIOR_CHURNERS) / (at_risk + _PRIOR_CHURNERS / pooled_hazard)
        slopes = np.log1p(-hazards) / self.step
        self._logs = np.cumsum(slopes[:-1] * np.diff(counts.tenures, prepend=0))
        self._last_slope = slopes[-1]
        self.survival_ = np.exp(self._logs)

    def _log_survival(self, times: Floats, profile: Floats) -> Floats:
        within = np.interp(times, np.append(0.0, self.tenures_), np.append(0.0, self._logs))
        return np.asarray(within + self._last_slope * (times - self.tenures_[-1]).clip(0))
