"""The e-Profits metric on arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eprofits._blocks import blocks, part
from eprofits._inputs import (
    Floats,
    InputError,
    as_labels,
    as_probabilities,
    as_values,
    as_weights,
    frame_like,
    same_rows,
    unknown,
)
from eprofits.metrics._payoffs import Payoffs, lifetime_value, monthly_retention
from eprofits.settings._checks import Threshold, check_cap, check_step, check_threshold
from eprofits.settings._economics import BOUNDS


def _money(name: str, given: Any, rows: int) -> Floats | None:
    values = None if given is None else as_values(name, given, rows, 0)
    return np.full(rows, values) if isinstance(values, float) else values


def _economics(rows: int, given: dict[str, Any]) -> Callable[[slice], Payoffs]:
    """Validate the economic arguments. The result gives the payoffs of any run of rows."""
    same_rows(given)
    rates = {name: as_values(name, given[name], rows, *span) for name, span in BOUNDS.items()}
    margin = rates.pop("margin")
    cap = float(check_cap("retention_cap", given["retention_cap"]))
    step = check_step("retention_step", given["retention_step"])
    revenue, clv = _money("revenue", given["revenue"], rows), _money("clv", given["clv"], rows)
    retention = given["retention"]
    if (clv is None) == (retention is None) or (clv is None and revenue is None):
        raise InputError("Pass either `revenue=` and `retention=`, or a ready `clv=`.")
    if retention is not None:
        retention = as_values("retention", retention, rows, 0, 1)

    def payoffs(some: slice) -> Payoffs:
        money, value = part(clv if revenue is None else revenue, some), part(clv, some)
        if value is None:
            monthly = monthly_retention(part(retention, some), step)
            value = lifetime_value(money, monthly, part(margin, some), cap)
        return Payoffs.of(money, value, **{name: part(rate, some) for name, rate in rates.items()})

    return payoffs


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

    Money and rates are one number for all customers, or one for each.

    Parameters
    ----------
    y_true
        1 or True for a churner. Other labels need ``pos_label``.
    y_score
        Churn probabilities, or 0/1 decisions.
    revenue
        Revenue per month.
    retention
        The probability of staying ``retention_step`` more months: one for each customer (TRR),
        or their mean over the training rows (ARR).
    clv
        Ready lifetime values, in place of ``revenue`` and ``retention``.
    margin
        The share of revenue that is profit.
    offer_rate
        The offer's cost as a share of lifetime value.
    min_contact_cost, contact_rate
        A contact costs ``contact_rate`` times the offer, and at least ``min_contact_cost``.
    accept_rate
        The share of contacted churners who accept the offer and stay.
    retention_cap
        The highest monthly retention that counts towards lifetime value.
    retention_step
        The months that ``retention`` covers.
    threshold
        Contact scores above this number, or with ``"break-even"`` above each customer's own.
    top, top_by
        Count only this share of customers: the highest in ``"revenue"``, ``"clv"``, ``"risk"``
        or ``"expected_profit"``. Ties go to the higher score, then share the last places.
    pos_label
        The label of a churner.
    sample_weight
        How many customers each row stands for. Only with ``top=1``.

    Examples
    --------
    The paper's Appendix A:

    >>> y, flagged = [1, 0, 1, 0, 1], [1, 1, 0, 0, 1]
    >>> revenue, retention = [100, 80, 120, 90, 150], [0.8, 0.9, 0.75, 0.85, 0.7]
    >>> round(e_profits_score(y, flagged, revenue=revenue, retention=retention), 2)
    228.8
    """
    given = dict(locals())
    y = as_labels(y_true, pos_label)
    probability = as_probabilities("y_score", y_score, len(y))
    payoffs, threshold = _economics(len(y), given), check_threshold("threshold", threshold)
    weights, total = as_weights(sample_weight, len(y)), 0.0
    if top != 1 and weights is not None:
        raise InputError("A top segment counts rows, so `top=` cannot go with `sample_weight=`.")
    for rows in blocks(len(y)) if top == 1 else [slice(None)]:
        profits = payoffs(rows).profits(y[rows], probability[rows], threshold, top, top_by)
        total += profits.sum() if weights is None else profits.dot(weights[rows])
    return float(total)


def _with_defaults(settings: dict[str, Any], *without: str) -> dict[str, Any]:
    defaults = dict(e_profits_score.__kwdefaults__ or {})
    known = [name for name in defaults if name not in without]
    for name in settings:
        if name not in known:
            raise unknown("parameter", name, known)
    return defaults | settings


def e_profits_breakdown(y_true: ArrayLike, y_score: ArrayLike, **settings: Any) -> Any:
    """Return e-Profits customer by customer, for the keywords of :func:`e_profits_score`.

    The columns are ``clv``, ``offer`` and ``contact`` (what a contact would cost),
    ``break_even``, ``contacted``, ``outcome``, ``in_segment`` and ``profit``, which sums to the
    score. The frame is of the inputs' library, or Polars for lists and arrays.
    """
    given = _with_defaults(settings, "sample_weight")
    given.update(y_true=y_true, y_score=y_score)
    y = as_labels(y_true, given["pos_label"])
    probability = as_probabilities("y_score", y_score, len(y))
    rule = check_threshold("threshold", given["threshold"]), given["top"], given["top_by"]
    columns = _economics(len(y), given)(slice(None)).breakdown(y, probability, *rule)
    sources = [each for each in (y_true, *given.values()) if np.shape(each)[:1] == y.shape]
    return frame_like(columns, *sources, same_index=True)


def break_even_threshold(**settings: Any) -> Floats:
    """Return the churn probability above which contacting each customer pays in expectation.

    It takes the economic keywords of :func:`e_profits_score`, and is ``inf`` where contact never
    pays.

    >>> break_even_threshold(clv=[1000, 100, 0]).round(2).tolist()
    [0.13, 0.15, inf]
    """
    given = _with_defaults(settings, "threshold", "top", "top_by", "pos_label", "sample_weight")
    return _economics(max(map(np.size, given.values())), given)(slice(None)).break_even()
