"""Whether columns were known before the offer, and whether the arms were drawn at random."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.stats import chi2

from eprofits._arrays import Floats
from eprofits._text import fold, listing
from eprofits.data._headers import looks_like_label, same_header
from eprofits.data._labels import NO, YES
from eprofits.data.infer._feature_screening import CHURN_WORDS, FEW_LEVELS, OUTCOME_WORDS, screen
from eprofits.economics._time_units import words
from eprofits.experiment._cross_fitting import CrossFittedScores, aipw_scores, total
from eprofits.experiment._experiment import Experiment, numbered

_RARE = 1e-3  # how seldom a random assignment may be called into question, by each of two tests
_AFTER = "it seems to have been measured after the offer: "
_ONLY_OFFERED = _AFTER + "it varies only among those who got one"
_REACTIONS = (
    "redeem(?:ed)?|redemption|opened|clicked|responded|response|accepted|converted"
    "|conversion|delivered|reached|answered|bounced|unsubscribed|exposure|exposed|visit(?:ed)?"
    "|purchased?|bought|renewed|retained|outcome|after|post|next"
)
_PLAIN = "is|was|has|did|offer|email|e mail|mail|coupon|voucher|call|campaign|flag|link"
_LATER = (
    r"\b(?:after|post)(?:$| (?:offer|campaign|treatment|contact|period|\d))"
    r"|\bnext (?:\d|week|month|quarter|year)"
)
_EARLIER = "last|prior|previous|prev|before|past|pre|history|historic|since"


def screened(experiment: Experiment, keep: Collection[str]) -> tuple[Experiment, list[str]]:
    """Choose the features and check the random assignment. Also return any other warnings."""
    frame, y = experiment.frame, experiment.y
    kept = [name for each in keep for name in same_header(each, frame.columns)]
    judged = (frame[name] for name in experiment.inputs if name not in kept)
    late = {each.name: why for each in judged if (why := _after_the_offer(each, experiment))}
    high = y > 0 if 0 < (y > 0).mean() < 1 else y > np.mean(y)
    inputs = frame.select(name for name in experiment.inputs if name not in late)
    target = CHURN_WORDS if experiment.uplift.outcome is None else OUTCOME_WORDS
    # An earlier model's score is no rival here, but the best single feature.
    found = screen(inputs, high, excluded={}, keep=kept, target=target, allow_scores=True)
    excluded = found.excluded
    features = [name for name in inputs.columns if name not in excluded]
    warnings = [warning.text for warning in found.warnings] + [
        (
            f"{name!r} varies only among the customers who got an offer, so it is assumed to have "
            "been recorded after the offer, and is left out. If it was known before, some kinds of "
            "customer never had a control group, and the measured effects are wrong. In that case, "
            "name the column with `stratum=`."
        )
        for name, why in late.items()
        if why == _ONLY_OFFERED
    ]
    return replace(
        experiment,
        uplift=replace(experiment.uplift, inputs=features),
        excluded=experiment.excluded | late | excluded,
        doubts=_not_random(experiment, features) + experiment.doubts,
    ), warnings


def _after_the_offer(values: pl.Series, experiment: Experiment) -> str | None:
    header, codes, offered = words(values.name), numbered(values), experiment.arm > 0
    if codes.min() == codes.max():
        return None
    usual = np.bincount(codes[~offered], minlength=codes.max() + 1).argmax()
    unusual = codes != usual
    expected = unusual[offered].mean() * (~offered).sum()
    if expected >= 10 and unusual[~offered].sum() <= 0.02 * expected:
        return _AFTER + "its name says so" if re.search(_REACTIONS, header) else _ONLY_OFFERED
    if looks_like_label(values.name):
        return _AFTER + "it is a second outcome"
    if re.search(rf"\b(?:{_REACTIONS})\b", header) and not re.search(
        rf"\b(?:{_EARLIER})\b", header
    ):
        bare = re.fullmatch(rf"(?:(?:{_REACTIONS}|{_PLAIN}) ?)+", header)
        later = re.search(_LATER, header)
        if bare or later or _imbalance(_indicators(values), experiment) < 0.01:
            return _AFTER + "its name says so"
    yes_or_no = codes.max() <= 2 and {*map(fold, values.drop_nulls().unique())} <= YES | NO
    # A visit before every purchase, or a payment by nobody who left, is a second outcome.
    nothing, positive = (
        (values.cast(pl.Float64, strict=False).fill_null(0) == 0).to_numpy(),
        experiment.amount > 0,
    )
    if min(positive.sum(), (~positive).sum()) >= 30 and (values.dtype.is_numeric() or yes_or_no):
        for state in (nothing, unusual, ~unusual):
            for side in (positive, ~positive):
                if state.mean() * side.sum() >= 30 and state.mean() > 0.4 and not state[side].any():
                    return _AFTER + "it is a second outcome"
    return None


def shifted_by_columns(experiment: Experiment, scores: CrossFittedScores) -> list[str]:
    """Columns from before a random offer sharpen its effect, and cannot move it far."""
    arms = range(len(experiment.offers) + 1)
    means = np.array([experiment.amount[experiment.arm == each].mean() for each in arms])
    expected = np.tile(means, (len(experiment.y), 1))
    plain = aipw_scores(expected, experiment.amount, experiment.arm, experiment.chance)
    for offer, gap in zip(
        experiment.offers, ((scores.outcome - plain) * experiment.tried).T, strict=True
    ):
        whole, (_, high) = total(gap, experiment.customer)
        if abs(whole) > 1.45 * (high - whole) > 0:  # once in 200 times
            return [
                f"The measured effect of {offer.name!r} changes by more than chance explains when "
                "it is adjusted for the other columns. One of them was probably measured after the "
                "offer, which distorts every figure. Leave any such column out with `drop=`."
            ]
    return []


def _indicators(values: pl.Series) -> Floats:
    """A column for each common level, or for each fifth of a number's range of ranks."""
    codes = numbered(values)
    if values.dtype.is_numeric() and codes.max() > FEW_LEVELS:
        codes = np.ceil(5 * values.rank().fill_null(0).to_numpy() / values.count()).astype(np.intp)
    counts = np.bincount(codes)
    common = np.argsort(-counts, kind="stable")[:10]
    return np.asarray(codes[:, None] == common[counts[common] >= 30], np.float64)


def _imbalance(X: Floats, experiment: Experiment) -> float:
    """The p-value of a score test that these columns do not predict any arm."""
    least, offers = 1.0, len(experiment.offers)
    for offer in range(1, offers + 1) if X.shape[1] else ():
        rows = experiment.tried[:, offer - 1] & np.isin(experiment.arm, (0, offer))
        chance = experiment.chance[rows]
        chance = chance[:, offer] / (chance[:, offer] + chance[:, 0])
        own, spread = X[rows] - X[rows].mean(axis=0), chance * (1 - chance)
        # A level that should have few customers in the smaller arm would fool the approximation.
        own = own[:, spread @ own**2 >= 3]
        values, vectors = np.linalg.eigh(own.T @ (own * spread[:, None]))
        real = values > 1e-9 * values.max(initial=0)
        scores = vectors[:, real].T @ (own.T @ ((experiment.arm[rows] == offer) - chance))
        least = (
            min(least, chi2.sf((scores**2 / values[real]).sum(), real.sum()))
            if real.any()
            else least
        )
    return float(least * offers)


def _not_random(experiment: Experiment, features: list[str]) -> list[str]:
    experiment = experiment.of(np.arange(0, len(experiment.y), 1 + len(experiment.y) // 100_000))
    columns = [experiment.frame[name] for name in features]
    alone = {each.name: _imbalance(_indicators(each), experiment) for each in columns}
    ranks = [each.rank().fill_null(0).to_numpy() / len(each) for each in columns]
    together = _imbalance(np.column_stack(ranks) * 3, experiment) if columns else 1.0
    telling = sorted((n for n in alone if alone[n] * len(alone) < _RARE), key=alone.__getitem__)
    if not telling and together >= _RARE:
        return []
    which = (
        f"{listing(telling, 4)} predict{'s' * (len(telling) == 1)}"
        if telling
        else "the columns together predict"
    )
    return [
        f"The assignment was not random: {which} who got an offer. The differences between the "
        "groups may come from who was chosen, so they cannot be read as effects of the offers. If "
        "some kinds of customer were given a higher chance of an offer on purpose, name the column "
        "that defines them with `stratum=`. If a column was measured after the offer, leave it out "
        "with `drop=`."
    ]
