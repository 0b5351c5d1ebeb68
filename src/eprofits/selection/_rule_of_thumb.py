"""What a sensible person does without a model: contact the most valuable of those who are due.

As a model, that rule knows only how many usually leave among customers of the same standing: due
or not, on a contract or not, under notice or past due. A plan then orders them by value, as it does
for any model. It is the default, which a model must clearly beat in the cross-validation.
"""

from collections.abc import Collection

import numpy as np
import polars as pl
from sklearn.base import clone

from eprofits._arrays import Bools, Floats, Indices
from eprofits.data.history._columns import ANNIVERSARY, DUE, NOTICE, PAST_DUE, TERM
from eprofits.models._calibration import shift_to_total
from eprofits.models._group_rates import GroupRates

# Standard errors. A model that is no better passes one time in six, and then costs little, while
# a stricter test would rob a small firm of a model that is much better.
_CLEAR_LEAD = 1.0
_NOT_DUE = 0.1  # of the overall rate of leaving


def renewal_rule(features: Collection[str], horizon: int) -> GroupRates:
    """The rule for a history, on those of its columns that may be learnt from."""
    cuts = {DUE: [1], TERM: [2], NOTICE: [1], PAST_DUE: [1]}  # a term of 1 month is no contract
    if DUE not in features:  # where the export shows no terms, yearly ones are the likeliest
        cuts[ANNIVERSARY] = [horizon]
    return GroupRates({name: cuts[name] for name in cuts if name in features})


def usual_risk(rule: GroupRates, inputs: pl.DataFrame, y: Bools, train: Indices) -> Floats:
    """Every row's risk by the rule, as the training rows show it. It is 0 if they are not due."""
    risk = clone(rule).fit(inputs[train], y[train]).predict_proba(inputs)[:, 1]
    return np.where(risk < _NOT_DUE * y[train].mean(), 0, risk)


def clearly_beats(model: Floats, rule: Floats, y: Bools, groups: Indices | None) -> bool:
    """Whether a model's out-of-fold probabilities have a lower log loss, by more than chance.

    Profit would be a far noisier judge, as it turns on a few large accounts. ``groups`` numbers
    the customers where they have several rows.
    """
    # Only the order within each of the rule's groups is news. The model's own levels would flatter
    # it, because its calibration has seen how many left in these rows.
    model = model.copy()
    for rate in np.unique(rule):
        rows = rule == rate
        model[rows] = shift_to_total(model[rows], float(rule[rows].sum()))
    lead = _log_likelihood(model, y) - _log_likelihood(rule, y)
    if groups is not None:
        _, customer = np.unique(groups, return_inverse=True)
        lead = np.bincount(customer, lead).astype(np.float64)
    rounding = 1e-6 * len(lead)
    return bool(lead.sum() > _CLEAR_LEAD * lead.std() * np.sqrt(len(lead)) + rounding)


def _log_likelihood(probability: Floats, y: Bools) -> Floats:
    return np.asarray(np.log(np.where(y, probability, 1 - probability).clip(1e-4)))
