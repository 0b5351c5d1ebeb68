"""The cost matrices of the literature, with their published defaults.

The named metrics are made of these, and so are the models' default losses.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from eprofits import diagnostics
from eprofits.costs._distributions import at_means
from eprofits.costs._expression import constant, parse
from eprofits.costs._matrix import CostMatrix
from eprofits.costs._random_variables import RandomVariable
from eprofits.metrics._max_profit import MaxProfit
from eprofits.metrics._metric import BaseMetric, Metric
from eprofits.metrics._mixture import MixtureComponent, MixtureMetric
from eprofits.metrics._objective import MetricPart

_SHARES = ("accept_rate", "incentive_fraction", "direct_selling", "commission", "loan_lost_rate")
_AMOUNTS = ("incentive_cost", "contact_cost", "sales_cost")


class _Formulas(NamedTuple):
    tp_benefit: str
    fp_cost: str


def _build_matrix(
    formulas: _Formulas, uncertain: RandomVariable | None = None, **defaults: float
) -> CostMatrix:
    """Build a matrix that keeps its shares between 0 and 1, and its amounts at 0 or more."""
    matrix = CostMatrix().add_tp_benefit(formulas.tp_benefit).add_fp_cost(formulas.fp_cost)
    matrix.set_default(**defaults)
    if uncertain is not None:
        matrix._add_random_variable(uncertain)
    for name in sorted(matrix.parameters):
        if name in _SHARES:
            matrix.constrain(name, lower=0, upper=1)
        elif name in _AMOUNTS:
            matrix.constrain(name, lower=0)
    return matrix


# Any decision: each outcome's cost is a parameter.

FOUR_COSTS = (
    CostMatrix()
    .add_tp_cost("tp_cost")
    .add_fp_cost("fp_cost")
    .add_fn_cost("fn_cost")
    .add_tn_cost("tn_cost")
    .set_default(tp_cost=0.0, fp_cost=0.0, fn_cost=0.0, tn_cost=0.0)
)


def on_four_costs(metric: BaseMetric) -> bool:
    """Whether each outcome's cost is the parameter of that name, 0 by default, with no alias."""
    return (
        isinstance(metric, Metric)
        and metric._matrix._cells == FOUR_COSTS._cells
        and metric._checked_defaults == FOUR_COSTS._defaults
        and not metric._matrix._aliases
    )


# Churn.

_FIXED_INCENTIVE = _Formulas(
    tp_benefit="accept_rate * (clv - incentive_cost) - contact_cost",
    fp_cost="incentive_cost + contact_cost",
)
_PROPORTIONAL_INCENTIVE = _Formulas(
    tp_benefit="accept_rate * (1 - incentive_fraction) * clv - contact_cost",
    fp_cost="incentive_fraction * clv + contact_cost",
)
_BETA_ACCEPTANCE = RandomVariable("accept_rate", "Beta", ("alpha", "beta"))

MPC = _build_matrix(_FIXED_INCENTIVE, accept_rate=0.3, clv=200, incentive_cost=10, contact_cost=1)
EMPC = _build_matrix(
    _FIXED_INCENTIVE, _BETA_ACCEPTANCE, alpha=6, beta=14, clv=200, incentive_cost=10, contact_cost=1
)
EMPB = _build_matrix(
    _PROPORTIONAL_INCENTIVE,
    _BETA_ACCEPTANCE,
    alpha=6,
    beta=14,
    incentive_fraction=0.05,
    contact_cost=15,
)
CHURN_COST = _build_matrix(
    _PROPORTIONAL_INCENTIVE, accept_rate=0.3, clv=200, incentive_fraction=0.05, contact_cost=1
)
B2BOOST = _build_matrix(
    _PROPORTIONAL_INCENTIVE, accept_rate=0.3, clv=200, incentive_fraction=0.05, contact_cost=15
)


# Acquisition.

_ACQUISITION = _Formulas(
    tp_benefit=(
        "(1 - (1 - direct_selling) * commission) * contribution"
        " - (direct_selling * sales_cost + contact_cost)"
    ),
    fp_cost="contact_cost",
)
_GAMMA_CONTRIBUTION = RandomVariable("contribution", "Gamma", ("alpha", parse("1 / beta")))
_LEAD_DEFAULTS: dict[str, Any] = {
    "contact_cost": 50,
    "sales_cost": 500,
    "direct_selling": 1,
    "commission": 0.1,
}

MPA = _build_matrix(_ACQUISITION, contribution=8000, **_LEAD_DEFAULTS)
EMPA = _build_matrix(_ACQUISITION, _GAMMA_CONTRIBUTION, alpha=12, beta=0.0015, **_LEAD_DEFAULTS)
ACQUISITION_COST = _build_matrix(_ACQUISITION, contribution=7000, **_LEAD_DEFAULTS)


class _Acquisition(Metric):
    """A metric on the matrix ``EMPA``. It warns if ``beta`` seems to be a scale and not a rate."""

    def _parts(self, rows: int, parameters: dict[str, Any], validate: bool) -> list[MetricPart]:
        parts = super()._parts(rows, parameters, validate)
        if parameters.keys().isdisjoint(("alpha", "beta", "contact_cost")):
            return parts
        means = at_means(parts[0].costs._values)
        alpha = means["alpha"]
        if np.count_nonzero((alpha > 0) & (alpha < means["contact_cost"] * means["beta"])):
            diagnostics.show(
                "scale-as-rate",
                "The mean contribution of a new customer, alpha / beta, is below the contact "
                "cost, so contacting a lead will hardly ever pay.",
                hint=(
                    "Note that beta is a rate: if you passed the Gamma distribution's scale, pass "
                    "its reciprocal (1 / scale) instead."
                ),
            )
        return parts


def uncertain_contribution_metric() -> Metric:
    """The maximum profit of acquisition, averaged over what a new customer may bring in."""
    return _Acquisition(EMPA, MaxProfit())


# Credit scoring.

_CREDIT = _Formulas(tp_benefit="loan_lost_rate", fp_cost="roi")
_UNIFORM_LOSS = RandomVariable("loan_lost_rate", "Uniform", (constant(0), constant(1)))

MPCS = _build_matrix(_CREDIT, loan_lost_rate=0.275, roi=0.2644)


def uncertain_loss_mixture(fixed_loss: Metric) -> MixtureMetric:
    """Mix what a defaulted loan can lose: nothing, all, or any share in between.

    ``fixed_loss`` is the maximum profit on the matrix ``MPCS``.
    """
    no_loss = Metric(_build_matrix(_Formulas(tp_benefit="0", fp_cost="roi")), MaxProfit())
    partial_loss = Metric(_build_matrix(_CREDIT, _UNIFORM_LOSS), MaxProfit())
    mixture = MixtureMetric(
        [
            MixtureComponent("success_rate", no_loss),
            MixtureComponent("default_rate", fixed_loss, {"loan_lost_rate": 1}),
            MixtureComponent(_partial_loss, partial_loss),
        ],
        defaults={"success_rate": 0.55, "default_rate": 0.1, "roi": 0.2644},
    )
    mixture.constrain("success_rate", lower=0, upper=1)
    mixture.constrain("default_rate", lower=0, upper=1)
    mixture.constrain(
        _shares_fit,
        message=(
            "success_rate + default_rate must be at most 1. They are the probabilities that a loan "
            "in default is recovered in full and that it is lost in full. Lower one of them."
        ),
    )
    return mixture


def _partial_loss(parameters: Mapping[str, Any]) -> Any:
    """The probability that a defaulted loan is lost in part."""
    return 1 - parameters["success_rate"] - parameters["default_rate"]


def _shares_fit(parameters: Mapping[str, Any]) -> Any:
    return _partial_loss(parameters) >= -1e-12
