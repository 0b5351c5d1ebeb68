"""Train on a history's past, judge on what came after, and then learn from all of it."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import StratifiedGroupKFold

from eprofits import _progress
from eprofits._text import counted, months_text
from eprofits._validation import number, whole_number
from eprofits.data.history._columns import CUTOFF, TENURE
from eprofits.data.history._panel import Panel
from eprofits.data.infer._feature_screening import Screening
from eprofits.diagnostics import InputError
from eprofits.economics._economics import with_context
from eprofits.economics._limits import Limits
from eprofits.evaluation._predictions import HeldOutPredictions
from eprofits.models import HazardClassifier
from eprofits.risk._ensemble import Ensemble
from eprofits.risk._survival_curves import SurvivalCurves
from eprofits.selection._cutoff_split import time_folds
from eprofits.selection._families import Family
from eprofits.selection._fit_runner import FitRunner
from eprofits.selection._objectives import Criterion
from eprofits.selection._splits import Split, sampled
from eprofits.selection._train import train
from eprofits.settings._commands import CompareSettings

_MOST_CAMPAIGNS = 6
_FEWEST = 5  # departures on each side of a fold


def backtests(panel: Panel, settings: CompareSettings) -> list[Split]:
    """The held-out cut-offs are a horizon apart, so that no departure is counted twice."""
    if not isinstance(settings.holdout, Real) or not isinstance(settings.folds, Real):
        raise InputError(
            "A history is split by its dates, so `holdout=` and `folds=` take numbers."
        )
    share, folds = (
        number("holdout", settings.holdout, 0, 1),
        whole_number("folds", settings.folds, 2),
    )
    month, horizon, y = panel.months, panel.schema.horizon, panel.y
    grid, found = np.unique(month), []
    wanted = int(
        np.clip(round(share * (grid[-1] + horizon - grid[0]) / horizon), 1, _MOST_CAMPAIGNS)
    )
    for repeat in range(settings.repeats):
        judged = np.intersect1d(grid, grid[-1] - horizon * (repeat + np.arange(wanted)))
        # More campaigns are not worth a past that is too short to tune on.
        judged = judged[(judged >= grid[0] + 3 * horizon) | (judged == judged.max(initial=0))]
        if not len(judged) or judged[0] < grid[0] + horizon:
            raise InputError(
                f"This history is only long enough for {counted(repeat, 'backtest')}. Lower "
                "`repeats=`."
            )
        past = np.flatnonzero(month + horizon <= judged[0])
        test = np.flatnonzero(np.isin(month, judged))
        for rows, what in (
            (past, "to learn from"),
            (
                test,
                "to test on",
            ),
        ):
            if (left := int(y[rows].sum())) < 2 * _FEWEST or y[rows].all():
                raise InputError(
                    f"The months {what} have {counted(left, 'churner')} in {len(rows):,} rows, "
                    "which is too few. Export more customers or more of the past, or try another "
                    "`horizon=`."
                )
        pairs = [(past[a], past[b]) for a, b in time_folds(month[past], folds, horizon)]
        split = sampled(Split(past, test, pairs, "by date", len(past)), settings, len(y))
        sound = [pair for pair in split.folds if all(_enough(y[rows]) for rows in pair)]
        if not sound:  # the past is a single horizon, or has few departures
            kind = StratifiedGroupKFold(min(folds, 3), shuffle=True, random_state=settings.seed)
            parts = kind.split(past, y[past], panel.frame.to_series()[past].rank("dense"))
            split = replace(split, folds=[(past[a], past[b]) for a, b in parts], how="by customer")
            sound = sampled(split, settings, len(y)).folds
        found.append(replace(split, folds=sound))
    return found


def _enough(y: Any) -> bool:
    return bool(_FEWEST <= y.sum() < len(y))


def following(families: dict[str, Family], panel: Panel, features: list[str]) -> dict[str, Family]:
    """Tell the hazard models the horizon and the tenure."""

    def told(family: Family) -> Family:
        if not isinstance(family.estimator, HazardClassifier):
            return family
        given = {"horizon": panel.schema.horizon, "tenure": TENURE if TENURE in features else None}
        return replace(family, estimator=clone(family.estimator).set_params(**given), encode=False)

    return {name: told(family) for name, family in families.items()}


def backtest(
    panel: Panel,
    split: Split,
    screening: Screening,
    settings: CompareSettings,
    families: dict[str, Family],
    criteria: list[Criterion],
    limits: Limits,
    engine: FitRunner,
) -> tuple[HeldOutPredictions, Ensemble]:
    if not screening.features:
        raise InputError("No column is left to learn from. Bring one back with `keep=`.")
    _progress.say("Estimating how long each customer will stay.")
    judged = np.unique(panel.months[split.test])
    curves = SurvivalCurves.fit(panel.followed, screening.features, int(judged[0]), settings.seed)
    economics = with_context(clone(panel.economics), survival=curves)
    frame = economics._pricing.precompute(panel.frame)
    panel = replace(panel, economics=economics, frame=frame)
    families = following(families, panel, screening.features)
    own = replace(settings, customers=None)  # the rows are not those of the user's frame
    trial, winner = train(panel, split, screening, own, families, criteria, limits, engine)
    tuned = trial.tuned
    if settings.calibrate:
        risk = curves.risk(rows := trial.frame, panel.schema.horizon)
        tuned = [replace(e, probability=curves.levelled(e.probability, rows, risk)) for e in tuned]
    return replace(
        trial,
        entries=tuned[: len(trial.entries)],
        tuned=tuned,
        campaigns=np.searchsorted(judged, panel.months[split.test]),
        method=_method(panel, split, settings, criteria[0]) + trial.method[2:],
    ), winner


def _method(panel: Panel, split: Split, settings: CompareSettings, goal: Criterion) -> list[str]:
    days, horizon = panel.frame[CUTOFF], months_text(panel.schema.horizon)
    folds = "each of which trains on earlier months and tests on later ones"
    if split.how != "by date":
        folds = "made by customer, because the history is too short to split them by date"
    return [
        (
            f"The backtest replays {counted(days[split.test].n_unique(), 'campaign')} of {horizon} "
            f"in the past, the first on {days[split.test].min()!s}. The models, the customers' "
            "values and the simple rule were learnt only from what was known before that day. That "
            f"is {len(split.train):,} rows, one for each active customer in each of "
            f"{counted(days[split.train].n_unique(), 'month')}."
        ),
        (
            f"Each model was tuned{' and calibrated' * settings.calibrate} by cross-validation on "
            f"{counted(len(split.folds), 'split')} of those rows, {folds}. The winner is the model "
            f"with the best {goal.title} in that cross-validation, so the backtest played no part "
            "in choosing it. For plans, the winner is then trained again on the whole history."
        ),
        *[
            "The model ranks customers by how likely they are to leave. The number expected to "
            "leave comes from the customers' survival curves, which give their chance of staying "
            "month by month, and follow the seasons and the recent rate of churn."
        ]
        * settings.calibrate,
    ]
