"""The e-Profits metric on arrays."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eprofits._arrays import Floats, Values, blocks, part
from eprofits._docstrings import documented
from eprofits._frames import frame_like
from eprofits._validation import as_labels, as_probabilities, as_values, as_weights, same_rows
from eprofits.diagnostics import InputError, unknown
from eprofits.metrics._parameter_docs import E_PROFITS_TERMS, METRIC_TERMS
from eprofits.metrics._payoffs import Payoffs, lifetime_value, monthly_retention
from eprofits.settings._checks import Threshold, check_cap, check_step, check_threshold
from eprofits.settings._economics import BOUNDS

_NOT_IN_BREAKDOWN = ("sample_weight",)
_NOT_ECONOMIC = ("threshold", "top", "top_by", "pos_label", "sample_weight")


def _as_money(name: str, given: Any, rows: int) -> Floats | None:
    """Return an amount for each row, or None if none was given."""
    if given is None:
        return None
    values = as_values(name, given, rows, lower=0)
    return np.full(rows, values) if isinstance(values, float) else values


@dataclass
class _PayoffInputs:
    """The validated economic arguments, from which payoffs are computed a block at a time."""

    revenue: Floats | None
    retention: Values | None
    clv: Floats | None
    margin: Values
    retention_cap: float
    retention_step: float
    rates: dict[str, Values]

    def payoffs(self, rows: slice = slice(None)) -> Payoffs:
        revenue = part(self.revenue, rows)
        clv = part(self.clv, rows)
        if clv is None:
            retention = monthly_retention(part(self.retention, rows), self.retention_step)
            clv = lifetime_value(revenue, retention, part(self.margin, rows), self.retention_cap)
        if revenue is None:
            revenue = clv
        rates = {name: part(rate, rows) for name, rate in self.rates.items()}
        return Payoffs.of(revenue, clv, **rates)


def _read_inputs(rows: int, given: dict[str, Any]) -> _PayoffInputs:
    """Validate the economic arguments among those of :func:`e_profits_score`."""
    same_rows(given)
    rates = {}
    for name, (lower, upper) in BOUNDS.items():
        rates[name] = as_values(name, given[name], rows, lower, upper)
    margin = rates.pop("margin")
    retention_cap = float(check_cap("retention_cap", given["retention_cap"]))
    retention_step = check_step("retention_step", given["retention_step"])
    revenue = _as_money("revenue", given["revenue"], rows)
    clv = _as_money("clv", given["clv"], rows)
    retention = given["retention"]
    from_clv = clv is not None and retention is None
    from_revenue = clv is None and revenue is not None and retention is not None
    if not (from_clv or from_revenue):
        raise InputError(
            "A customer's lifetime value must be given in exactly one way.",
            code="unclear-lifetime-value",
            hint=(
                "Pass either `revenue=` and `retention=`, or lifetime values that you already "
                "have as `clv=`."
            ),
        )
    if retention is not None:
        retention = as_values("retention", retention, rows, lower=0, upper=1)
    return _PayoffInputs(
        revenue=revenue,
        retention=retention,
        clv=clv,
        margin=margin,
        retention_cap=retention_cap,
        retention_step=retention_step,
        rates=rates,
    )


@documented(METRIC_TERMS, E_PROFITS_TERMS)
def e_profits_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    revenue: ArrayLike | None = None,
    retention: ArrayLike | None = None,
    clv: ArrayLike | None = None,
    margin: ArrayLike = 0.3,
    offer_rate: ArrayLike = 0.1,
    min_contact_cost: ArrayLike = 5.0,
    contact_rate: ArrayLike = 0.3,
    accept_rate: ArrayLike = 1.0,
    retention_cap: float = 0.995,
    retention_step: float = 1.0,
    threshold: Threshold = 0.5,
    top: float = 1.0,
    top_by: str = "revenue",
    pos_label: object = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return the total profit of contacting the customers whom a model flags.

    Contacting a churner who accepts the offer keeps their lifetime value, less the cost of the
    offer. A customer who would have stayed anyway takes the offer and adds nothing. Every contact
    has a cost of its own. Each amount or rate is one number for all customers, or one for each.

    Parameters
    ----------
    sample_weight
        How many customers each row stands for. It cannot be combined with a ``top`` below 1.

    Returns
    -------
    float
        The profit over all the customers given, in the currency of the revenue.

    Examples
    --------
    The five customers of the paper's Appendix A:

    >>> from eprofits.metrics import e_profits_score
    >>> y, flagged = [1, 0, 1, 0, 1], [1, 1, 0, 0, 1]
    >>> revenue, retention = [100, 80, 120, 90, 150], [0.8, 0.9, 0.75, 0.85, 0.7]
    >>> round(e_profits_score(y, flagged, revenue=revenue, retention=retention), 2)
    228.8
    """
    given = dict(locals())  # every argument, by name
    y = as_labels(y_true, pos_label)
    probability = as_probabilities("y_score", y_score, len(y))
    inputs = _read_inputs(len(y), given)
    threshold = check_threshold("threshold", threshold)
    weights = as_weights(sample_weight, len(y))
    if top != 1 and weights is not None:
        raise InputError(
            f"`top=` cannot go with `sample_weight=`, because the top share ({top!r}) is counted "
            "in rows and would ignore the weights.",
            code="conflicting-options",
            hint="Leave out one of them.",
        )
    # The top segment can only be found among all the rows at once.
    row_blocks = blocks(len(y)) if top == 1 else [slice(None)]
    total = 0.0
    for rows in row_blocks:
        profits = inputs.payoffs(rows).profits(y[rows], probability[rows], threshold, top, top_by)
        total += profits.sum() if weights is None else profits.dot(weights[rows])
    return float(total)


def _with_defaults(settings: dict[str, Any], without: Collection[str]) -> dict[str, Any]:
    """Fill in the defaults of :func:`e_profits_score`, and refuse the keywords ``without``."""
    defaults = dict(e_profits_score.__kwdefaults__ or {})
    known = [name for name in defaults if name not in without]
    for name in settings:
        if name not in known:
            raise unknown("parameter", name, known)
    return defaults | settings


@documented(METRIC_TERMS, E_PROFITS_TERMS, keywords=_with_defaults({}, without=_NOT_IN_BREAKDOWN))
def e_profits_breakdown(y_true: ArrayLike, y_score: ArrayLike, **settings: Any) -> Any:
    """Return a table that shows what each customer adds to :func:`e_profits_score`.

    Parameters
    ----------
    **settings
        The keywords above. Any other is an error.

    Returns
    -------
    data frame
        One row for each customer, in the inputs' library, or in Polars for lists and arrays.
        ``clv`` is the lifetime value, and ``offer`` and ``contact`` are what those would cost.
        ``break_even`` is the churn probability above which a contact pays. ``contacted`` is the
        decision, and ``outcome`` names its result, such as "true positive". ``in_segment`` is 1
        within the ``top`` share, 0 outside it, and a fraction for a tie at its edge. ``profit``
        adds up to the score.

    Examples
    --------
    >>> from eprofits.metrics import e_profits_breakdown
    >>> table = e_profits_breakdown([1, 0, 1], [0.9, 0.8, 0.1], clv=1000)
    >>> table.select("outcome", "profit").rows()
    [('true positive', 870.0), ('false positive', -130.0), ('false negative', 0.0)]
    """
    given = _with_defaults(settings, without=_NOT_IN_BREAKDOWN)
    given.update(y_true=y_true, y_score=y_score)
    y = as_labels(y_true, given["pos_label"])
    probability = as_probabilities("y_score", y_score, len(y))
    threshold = check_threshold("threshold", given["threshold"])
    payoffs = _read_inputs(len(y), given).payoffs()
    columns = payoffs.breakdown(y, probability, threshold, given["top"], given["top_by"])
    arguments = (y_true, *given.values())
    per_customer = [argument for argument in arguments if np.shape(argument)[:1] == y.shape]
    return frame_like(columns, *per_customer, same_index=True)


@documented(E_PROFITS_TERMS, keywords=_with_defaults({}, without=_NOT_ECONOMIC))
def break_even_threshold(**settings: Any) -> Floats:
    """Return the churn probability above which contacting each customer is expected to pay.

    Parameters
    ----------
    **settings
        The keywords above, each as one number for all customers or one for each.

    Returns
    -------
    numpy.ndarray
        One probability for each customer, or ``inf`` where a contact never pays.

    Examples
    --------
    >>> from eprofits.metrics import break_even_threshold
    >>> break_even_threshold(clv=[1000, 100, 0]).round(2).tolist()
    [0.13, 0.15, inf]
    """
    given = _with_defaults(settings, without=_NOT_ECONOMIC)
    rows = max(np.size(argument) for argument in given.values())
    return _read_inputs(rows, given).payoffs().break_even()
