"""The e-Profits metric on arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from eprofits._arrays import Floats, blocks, part
from eprofits._docstrings import documented
from eprofits._frames import frame_like
from eprofits._validation import as_labels, as_probabilities, as_values, as_weights, same_rows
from eprofits.diagnostics import InputError, unknown
from eprofits.metrics._glossary import E_PROFITS_TERMS, METRIC_TERMS
from eprofits.metrics._payoffs import Payoffs, lifetime_value, monthly_retention
from eprofits.settings._checks import Threshold, check_cap, check_step, check_threshold
from eprofits.settings._economics import BOUNDS

_NOT_IN_BREAKDOWN = ("sample_weight",)
_NOT_ECONOMIC = ("threshold", "top", "top_by", "pos_label", "sample_weight")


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
        raise InputError(
            "A customer's lifetime value must be given in exactly one way. Pass either "
            "`revenue=` and `retention=`, or lifetime values that you already have as `clv=`."
        )
    if retention is not None:
        retention = as_values("retention", retention, rows, 0, 1)

    def payoffs(some: slice) -> Payoffs:
        money, value = part(clv if revenue is None else revenue, some), part(clv, some)
        if value is None:
            monthly = monthly_retention(part(retention, some), step)
            value = lifetime_value(money, monthly, part(margin, some), cap)
        return Payoffs.of(money, value, **{name: part(rate, some) for name, rate in rates.items()})

    return payoffs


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
    given = dict(locals())
    y = as_labels(y_true, pos_label)
    probability = as_probabilities("y_score", y_score, len(y))
    payoffs, threshold = _economics(len(y), given), check_threshold("threshold", threshold)
    weights, total = as_weights(sample_weight, len(y)), 0.0
    if top != 1 and weights is not None:
        raise InputError(
            f"`top=` cannot go with `sample_weight=`, because the top share ({top!r}) is counted "
            "in rows and would ignore the weights. Leave out one of them."
        )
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


@documented(METRIC_TERMS, E_PROFITS_TERMS, keywords=_with_defaults({}, *_NOT_IN_BREAKDOWN))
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
    given = _with_defaults(settings, *_NOT_IN_BREAKDOWN)
    given.update(y_true=y_true, y_score=y_score)
    y = as_labels(y_true, given["pos_label"])
    probability = as_probabilities("y_score", y_score, len(y))
    rule = check_threshold("threshold", given["threshold"]), given["top"], given["top_by"]
    columns = _economics(len(y), given)(slice(None)).breakdown(y, probability, *rule)
    sources = [each for each in (y_true, *given.values()) if np.shape(each)[:1] == y.shape]
    return frame_like(columns, *sources, same_index=True)


@documented(E_PROFITS_TERMS, keywords=_with_defaults({}, *_NOT_ECONOMIC))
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
    given = _with_defaults(settings, *_NOT_ECONOMIC)
    return _economics(max(map(np.size, given.values())), given)(slice(None)).break_even()
