"""The e-Profits metric on arrays."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eprofits._inputs import (
    Floats,
    InputError,
    as_labels,
    as_numbers,
    as_probabilities,
    as_values,
    frame_like,
    same_rows,
    unknown,
)
from eprofits.metrics._payoffs import (
    BOUNDS,
    Payoffs,
    Threshold,
    check_cap,
    check_step,
    check_threshold,
    lifetime_value,
    monthly_retention,
)


def _payoffs(rows: int, given: dict[str, Any]) -> Payoffs:
    """Validate the economic arguments that the public functions share."""
    same_rows(given)
    rates = {name: as_values(name, given[name], rows, *span) for name, span in BOUNDS.items()}
    margin = rates.pop("margin")
    cap, step = check_cap(given["retention_cap"]), check_step(given["retention_step"])
    money = {
        name: np.broadcast_to(as_values(name, given[name], rows, 0), rows)
        for name in ("revenue", "clv")
        if given[name] is not None
    }
    if "clv" in money and given["retention"] is None:
        return Payoffs.of(money.get("revenue", money["clv"]), money["clv"], **rates)
    if "clv" in money or "revenue" not in money or given["retention"] is None:
        raise InputError("Pass either `revenue=` and `retention=`, or a ready `clv=`.")
    retention = monthly_retention(as_values("retention", given["retention"], rows, 0, 1), step)
    clv = lifetime_value(money["revenue"], retention, margin, cap)
    return Payoffs.of(money["revenue"], clv, **rates)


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
    profits = _payoffs(len(y), given).profits(
        y, probability, check_threshold(threshold), top, top_by
    )
    if sample_weight is None:
        return float(profits.sum())
    if top != 1:
        raise InputError("A top segment counts rows, so `top=` cannot go with `sample_weight=`.")
    return float(profits @ as_numbers("sample_weight", sample_weight, len(y), 0))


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
    columns = _payoffs(len(y), given).breakdown(
        y, probability, check_threshold(given["threshold"]), given["top"], given["top_by"]
    )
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
    return _payoffs(max(np.size(each) for each in given.values()), given).break_even()
