"""Whether columns were known before the offer, and whether the arms were drawn at random."""

import math
import re
from collections.abc import Collection
from enum import Enum
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import ndtri
from scipy.stats import chi2

from eprofits._arrays import Bools, Floats
from eprofits._text import fold, listing, words
from eprofits.data._headers import looks_like_label, same_header
from eprofits.data._identifiers import FEW_LEVELS
from eprofits.data._labels import NO, YES
from eprofits.data.infer._feature_screening import CHURN_WORDS, OUTCOME_WORDS, screen
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.experiment._cross_fitting import CrossFittedScores, aipw_scores
from eprofits.experiment._intervals import Z, estimate_total
from eprofits.experiment._learning_task import RARE, Imbalance
from eprofits.experiment._uplift_sample import UpliftSample, level_codes

_SURE_ERRORS = float(ndtri(1 - RARE / 2))  # standard errors
_ENOUGH = 30  # customers, to conclude anything of them
_MOST_TESTED = 100_000  # customers

# Words in a column's header
_REACTIONS = (
    "redeem(?:ed)?|redemption|opened|clicked|responded|response|accepted|converted"
    "|conversion|delivered|reached|answered|bounced|unsubscribed|exposure|exposed|visit(?:ed)?"
    "|purchased?|bought|renewed|retained|outcome|after|post|next"
)
# These mark a reaction only in a column that nobody in the control group has.
_DELIVERY = r"\b(?:offer|coupon|voucher|discount|campaign|sent|used|took|taken|claimed)\b"
_FILLERS = "is|was|has|did|offer|email|e mail|mail|coupon|voucher|call|campaign|flag|link"
_LATER = (
    r"\b(?:after|post)(?:$| (?:offer|campaign|treatment|contact|period|\d))"
    r"|\bnext (?:\d|week|month|quarter|year)"
)
_EARLIER = "last|prior|previous|prev|before|past|pre|history|historic|since"


class _PostTreatment(Enum):
    """Why a column seems to have been measured after the offer."""

    NAME = "its name says so"
    ONLY_OFFERED = "it varies only among those who got one"
    SECOND_OUTCOME = "it is a second outcome"


class FeatureChoice(NamedTuple):
    features: list[str]
    excluded: dict[str, str]  # the other candidates, each with its reason
    warnings: list[Diagnostic]


def choose_features(
    sample: UpliftSample, candidates: list[str], keep: Collection[str]
) -> FeatureChoice:
    """Leave out what was measured after the offer, and what no model should be given."""
    kept = [name for wanted in keep for name in same_header(wanted, sample.frame.columns)]
    post_treatment = {}
    for name in candidates:
        sign = None if name in kept else _post_treatment_sign(sample.frame[name], sample)
        if sign is not None:
            post_treatment[name] = sign
    earlier = sample.frame.select(name for name in candidates if name not in post_treatment)

    is_high = sample.y > 0
    if is_high.all() or not is_high.any():
        is_high = sample.y > np.mean(sample.y)
    target = CHURN_WORDS if sample.outcome is None else OUTCOME_WORDS
    # An earlier model's score is no rival here, but the best single feature.
    screening = screen(earlier, is_high, excluded={}, keep=kept, target=target, allow_scores=True)

    excluded = {}
    warnings = list(screening.warnings)
    for name, sign in post_treatment.items():
        excluded[name] = f"it seems to have been measured after the offer: {sign.value}"
        if sign is _PostTreatment.ONLY_OFFERED:
            warnings.append(_check_only_among_offered(sample.frame[name], sample))
    return FeatureChoice(
        features=[name for name in earlier.columns if name not in screening.excluded],
        excluded=excluded | screening.excluded,
        warnings=warnings,
    )


def _check_only_among_offered(column: pl.Series, sample: UpliftSample) -> Diagnostic:
    """If it was known before the offer, some kind of customer had no control group.

    That is refused where it would matter, which is if that kind's outcomes differ.
    """
    finding = f"{column.name!r} varies only among the customers who got an offer"
    is_offered = sample.arm > 0
    is_unusual = _is_unusual(column, sample)[is_offered]
    outcomes = sample.y[is_offered]
    kinds = (outcomes[is_unusual], outcomes[~is_unusual])
    if min(map(len, kinds)) >= _ENOUGH and not re.search(_DELIVERY, words(column.name)):
        gap = abs(kinds[0].mean() - kinds[1].mean())
        error = outcomes.std() * math.sqrt(sum(1 / len(kind) for kind in kinds))
        if gap > _SURE_ERRORS * error:
            raise InputError(
                f"{finding}, and their outcomes differ with it. If it was known before the offer, "
                "some kinds of customer never had a control group, and the effects would be wrong.",
                code="varies-only-among-offered",
                hint=(
                    "If it was recorded after the offer, leave it out with `drop=`.",
                    "If it was known before, name it with `stratum=`.",
                ),
            )
    return Diagnostic(
        "varies-only-among-offered",
        f"{finding}, so it is assumed to have been recorded after the offer, and is left out.",
        hint="If it was known before, name it with `stratum=`.",
    )


def _is_unusual(column: pl.Series, sample: UpliftSample) -> Bools:
    """Who has another value than most of the control group."""
    codes = level_codes(column)
    usual = np.bincount(codes[sample.arm == 0], minlength=codes.max() + 1).argmax()
    return np.asarray(codes != usual)


def _post_treatment_sign(column: pl.Series, sample: UpliftSample) -> _PostTreatment | None:
    codes = level_codes(column)
    if codes.min() == codes.max():
        return None
    header = words(column.name)
    is_control = sample.arm == 0
    is_unusual = _is_unusual(column, sample)
    # Customers who could not be in the control group, as in a stratum without one, say nothing.
    is_comparable = ~is_control & (sample.propensity[:, 0] > 0)
    expected_in_control = (
        is_unusual[is_comparable].sum() / max(is_comparable.sum(), 1) * is_control.sum()
    )
    if expected_in_control >= 10 and is_unusual[is_control].sum() <= 0.02 * expected_in_control:
        return _PostTreatment.NAME if re.search(_REACTIONS, header) else _PostTreatment.ONLY_OFFERED
    if looks_like_label(column.name):
        return _PostTreatment.SECOND_OUTCOME
    if _is_named_as_reaction(column, sample):
        return _PostTreatment.NAME
    is_yes_or_no = codes.max() <= 2 and {*map(fold, column.drop_nulls().unique())} <= YES | NO
    if (column.dtype.is_numeric() or is_yes_or_no) and _implies_outcome(column, is_unusual, sample):
        return _PostTreatment.SECOND_OUTCOME
    return None


def _is_named_as_reaction(column: pl.Series, sample: UpliftSample) -> bool:
    """A name that leaves any doubt counts only if the column also differs between the arms."""
    header = words(column.name)
    if not re.search(rf"\b(?:{_REACTIONS})\b", header) or re.search(rf"\b(?:{_EARLIER})\b", header):
        return False
    if re.fullmatch(rf"(?:(?:{_REACTIONS}|{_FILLERS}) ?)+", header) or re.search(_LATER, header):
        return True
    return _balance_p_value(_indicators(column), sample) < 0.01


def _implies_outcome(column: pl.Series, is_unusual: Bools, sample: UpliftSample) -> bool:
    """Such as a visit before every purchase, or a payment by nobody who left."""
    is_positive = sample.amount > 0
    if min(is_positive.sum(), (~is_positive).sum()) < _ENOUGH:
        return False
    is_zero = (column.cast(pl.Float64, strict=False).fill_null(0) == 0).to_numpy()
    for state in (is_zero, is_unusual, ~is_unusual):
        for side in (is_positive, ~is_positive):
            is_expected = state.mean() > 0.4 and state.mean() * side.sum() >= _ENOUGH
            if is_expected and not state[side].any():
                return True
    return False


def find_shifted_effects(
    sample: UpliftSample, scores: CrossFittedScores, features: list[str], keep: Collection[str]
) -> list[Imbalance]:
    """Columns from before a random offer sharpen its effect, and cannot move it far.

    The suspect is the column that differs most between the arms, unless the user vouches for it.
    """
    arms = range(len(sample.offers) + 1)
    arm_means = np.array([sample.amount[sample.arm == arm].mean() for arm in arms])
    expected = np.tile(arm_means, (len(sample), 1))
    unadjusted = aipw_scores(expected, sample.amount, sample.arm, sample.propensity)
    shifts = (scores.outcome - unadjusted) * sample.tried
    for offer, terms in zip(sample.offers, shifts.T, strict=True):
        shift = estimate_total(terms, sample.customer)
        if not abs(shift.estimate) > _SURE_ERRORS / Z * (shift.high - shift.estimate) > 0:
            continue
        p_values = {
            name: _balance_p_value(_indicators(sample.frame[name]), sample) for name in features
        }
        suspect = min(p_values, key=p_values.__getitem__, default=None)
        if suspect is None or same_header(suspect, keep):
            return []
        imbalance = Imbalance(
            code="effect-shifted-by-columns",
            finding="A column seems to have been recorded after the offer",
            detail=f"the measured effect of {offer.name!r} changes by more than chance explains "
            f"when it is adjusted for the other columns, most likely for {suspect!r}. That "
            "distorts every figure.",
            hint=(
                "Leave any such column out with `drop=`.",
                f"If {suspect!r} was known before the offer, name it in `keep=`.",
            ),
        )
        return [imbalance]
    return []


def find_nonrandom_assignment(sample: UpliftSample, features: list[str]) -> list[Imbalance]:
    """Test whether the features predict the arm, one by one and together."""
    if not features:
        return []
    sample = sample.take(np.arange(0, len(sample), 1 + len(sample) // _MOST_TESTED))
    columns = [sample.frame[name] for name in features]
    p_values = {column.name: _balance_p_value(_indicators(column), sample) for column in columns}
    predictors = [name for name in features if p_values[name] * len(features) < RARE]
    predictors.sort(key=lambda name: p_values[name])
    if predictors:
        verb = "predicts" if len(predictors) == 1 else "predict"
        culprits = f"{listing(predictors, 4)} {verb}"
    else:
        ranks = [column.rank().fill_null(0).to_numpy() / len(column) for column in columns]
        if _balance_p_value(np.column_stack(ranks) * 3, sample) >= RARE:
            return []
        culprits = "the columns together predict"
    imbalance = Imbalance(
        code="assignment-not-random",
        finding="The assignment was not random",
        detail=f"{culprits} who got an offer. The differences between the groups may come from who "
        "was chosen, so they cannot be read as effects of the offers.",
        hint=(
            "If some kinds of customer were given a higher chance of an offer on purpose, name the "
            "column that defines them with `stratum=`.",
            "If a column was measured after the offer, leave it out with `drop=`.",
        ),
    )
    return [imbalance]


def _indicators(column: pl.Series) -> Floats:
    """A column for each common level, or for each fifth of a number's range of ranks."""
    codes = level_codes(column)
    if column.dtype.is_numeric() and codes.max() > FEW_LEVELS:
        ranks = column.rank().fill_null(0).to_numpy()
        codes = np.ceil(5 * ranks / column.count()).astype(np.intp)
    counts = np.bincount(codes)
    common = np.argsort(-counts, kind="stable")[:10]
    common = common[counts[common] >= _ENOUGH]
    return np.asarray(codes[:, None] == common, np.float64)


def _balance_p_value(X: Floats, sample: UpliftSample) -> float:
    """Of a score test that these columns do not predict any arm, with Bonferroni's correction."""
    offer_count = len(sample.offers)
    least = 1.0
    if X.shape[1]:
        least = min(_arm_p_value(X, sample, arm) for arm in range(1, offer_count + 1))
    return least * offer_count


def _arm_p_value(X: Floats, sample: UpliftSample, arm: int) -> float:
    """For one offer against the control group."""
    rows = sample.tried[:, arm - 1] & np.isin(sample.arm, (0, arm))
    propensity = sample.propensity[rows]
    chance = propensity[:, arm] / (propensity[:, arm] + propensity[:, 0])
    variance = chance * (1 - chance)
    centred = X[rows] - X[rows].mean(axis=0)
    # A level that should have few customers in the smaller arm would fool the approximation.
    centred = centred[:, variance @ centred**2 >= 3]
    eigenvalues, eigenvectors = np.linalg.eigh(centred.T @ (centred * variance[:, None]))
    is_real = eigenvalues > 1e-9 * eigenvalues.max(initial=0)
    if not is_real.any():
        return 1.0
    residuals = (sample.arm[rows] == arm) - chance
    scores = eigenvectors[:, is_real].T @ (centred.T @ residuals)
    return float(chi2.sf((scores**2 / eigenvalues[is_real]).sum(), is_real.sum()))
