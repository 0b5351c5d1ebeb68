"""The two ways to test models on customers that they did not learn from.

A labelled table has some of its customers held out. A history is backtested: the models learn from
its past, and are tested on the campaigns that could have been run afterwards.
"""

from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeAlias

import numpy as np
from sklearn.base import clone

from eprofits import _progress
from eprofits._text import counted, listing, months_text
from eprofits.data._customers import LabelledCustomers
from eprofits.data.history._columns import CUTOFF, TENURE
from eprofits.data.history._panel import Panel
from eprofits.data.infer._feature_screening import Screening
from eprofits.diagnostics import InputError
from eprofits.economics._economics import unit_economics, with_context
from eprofits.economics._limits import Limits
from eprofits.evaluation._predictions import HeldOutPredictions
from eprofits.evaluation._results import Results
from eprofits.models import HazardClassifier
from eprofits.models._group_rates import GroupRates
from eprofits.risk._ensemble import Ensemble
from eprofits.risk._survival_curves import SurvivalCurves
from eprofits.selection._backtest_splits import (
    BY_DATE,
    backtest_splits,
    require_enough_for_models,
    suits_models,
)
from eprofits.selection._families import Family, ModelChoice, is_rule
from eprofits.selection._final_fit import FinalFit, fit_whole_history
from eprofits.selection._rule_of_thumb import renewal_rule
from eprofits.selection._splits import Split, SplitOptions, holdout_splits
from eprofits.selection._training import TrainedSplit, Trainer

Families: TypeAlias = dict[str, Family]


class ValidationDesign(Protocol):
    """Everything in which comparing models differs between a table and a history."""

    def splits(self, options: SplitOptions) -> list[Split]:
        """One for each repeat. The first gives the results, and the others only count wins."""

    def families(self, choice: ModelChoice, splits: list[Split], limits: Limits) -> Families:
        """The models to try, with grids that suit such data."""

    def train(self, trainer: Trainer, split: Split, screening: Screening) -> TrainedSplit:
        """Train on the split's training rows, and predict its test rows."""

    def final_model(
        self, trainer: Trainer, winner: Ensemble, results: Results
    ) -> Ensemble | FinalFit:
        """The model that plans will use."""


def validation_design(customers: LabelledCustomers, user_frame: Any) -> ValidationDesign:
    if isinstance(customers, Panel):
        return BacktestDesign(customers)
    return HoldoutDesign(customers, user_frame)


@dataclass(frozen=True)
class HoldoutDesign:
    customers: LabelledCustomers
    user_frame: Any  # or whatever else the customers were read from

    def splits(self, options: SplitOptions) -> list[Split]:
        return holdout_splits(self.customers, options)

    def families(self, choice: ModelChoice, splits: list[Split], limits: Limits) -> Families:
        return choice.for_table(limited=limits.scarce)

    def train(self, trainer: Trainer, split: Split, screening: Screening) -> TrainedSplit:
        if not screening.features:
            raise InputError(
                f"No column is left to learn from: {listing(screening.excluded)} are left out.",
                code="no-features",
                hint="Add columns that describe the customers, or bring one back with `keep=`.",
            )
        method = [
            f"{counted(len(split.test), 'customer')} of {len(self.customers.y):,} were held out "
            f"{split.how}, to test the models on. The models, the retention curve and the simple "
            f"rule were learnt on {len(split.train):,} others.",
            f"Each model was {trainer.tuning_words} by cross-validation on "
            f"{counted(len(split.folds), 'split')} of the training customers. The winner is the "
            f"model with the best {trainer.objectives[0].title} in that cross-validation, so the "
            "held-out customers played no part in choosing it.",
        ]
        return trainer.train(
            self.customers,
            split,
            screening,
            rule=GroupRates(),
            method=method,
            user_frame=self.user_frame,
        )

    def final_model(self, trainer: Trainer, winner: Ensemble, results: Results) -> Ensemble:
        return winner


@dataclass(frozen=True)
class BacktestDesign:
    panel: Panel

    def splits(self, options: SplitOptions) -> list[Split]:
        return backtest_splits(self.panel, options)

    def families(self, choice: ModelChoice, splits: list[Split], limits: Limits) -> Families:
        """Where too few have left for any model, the rule of thumb stands alone."""
        families = choice.for_history()
        rules = {name: family for name, family in families.items() if is_rule(family)}
        if rules and not all(suits_models(self.panel, split) for split in splits):
            return rules
        for split in splits:
            require_enough_for_models(self.panel, split)
        return families

    def train(self, trainer: Trainer, split: Split, screening: Screening) -> TrainedSplit:
        if not screening.features:
            raise InputError(
                "No column is left to learn from.",
                code="no-features",
                hint="Bring one back with `keep=`.",
            )
        panel = self.panel
        cutoffs, campaigns = np.unique(panel.months[split.test], return_inverse=True)
        _progress.say("Estimating how long each customer will stay.")
        curves = SurvivalCurves.fit(
            panel.followed.read(),
            screening.features,
            before=int(cutoffs[0]),
            seed=trainer.options.seed,
            arrears=panel.arrears,
        )
        economics = with_context(clone(panel.economics), survival=curves)
        frame = unit_economics(economics).precompute(panel.frame)
        valued_panel = replace(panel, economics=economics, frame=frame)

        rule = renewal_rule(screening.features, panel.schema.horizon)
        families = {
            name: self._with_horizon(family, screening.features)
            for name, family in trainer.families.items()
        }
        predictions, winner = replace(trainer, families=families).train(
            valued_panel, split, screening, rule=rule, method=self._method(trainer, split)
        )
        if trainer.calibrate:
            predictions = self._at_the_level_of(curves, predictions)
        # A history's run learns from all the rows, so no copy of the training rows is kept.
        return TrainedSplit(replace(predictions, campaigns=campaigns, learnt=frame), winner)

    def final_model(self, trainer: Trainer, winner: Ensemble, results: Results) -> FinalFit:
        return fit_whole_history(self.panel, results, winner, trainer)

    def _with_horizon(self, family: Family, features: list[str]) -> Family:
        """Tell the rule of thumb who is due, and a hazard model the horizon and the tenure."""
        if is_rule(family):
            rule = renewal_rule(features, self.panel.schema.horizon)
            return replace(family, estimator=rule, encode=False)
        if not isinstance(family.estimator, HazardClassifier):
            return family
        estimator = clone(family.estimator).set_params(
            horizon=self.panel.schema.horizon, tenure=TENURE if TENURE in features else None
        )
        return replace(family, estimator=estimator, encode=False)

    def _at_the_level_of(
        self, curves: SurvivalCurves, predictions: HeldOutPredictions
    ) -> HeldOutPredictions:
        """Shift each model's probabilities, so that it expects as many to leave as the curves."""
        frame = predictions.frame
        risk = curves.risk(frame, self.panel.schema.horizon)
        tuned = [
            replace(
                candidate,
                probability=curves.recalibrate_in_the_large(candidate.probability, frame, risk),
            )
            for candidate in predictions.tuned
        ]
        return replace(predictions, candidates=tuned[: len(predictions.candidates)], tuned=tuned)

    def _method(self, trainer: Trainer, split: Split) -> list[str]:
        test_days = self.panel.frame[CUTOFF][split.test]
        training_days = self.panel.frame[CUTOFF][split.train]
        if split.how == BY_DATE:
            folds = "each of which trains on earlier months and tests on later ones"
        else:
            folds = "made by customer, because the history is too short to split them by date"
        method = [
            f"The backtest replays {counted(test_days.n_unique(), 'campaign')} of "
            f"{months_text(self.panel.schema.horizon)} in the past, the first on "
            f"{test_days.min()!s}. The models, the customers' values and the simple rule were "
            f"learnt only from what was known before that day. That is {len(split.train):,} rows, "
            "one for each active customer in each of "
            f"{counted(training_days.n_unique(), 'month')}.",
            f"Each model was {trainer.tuning_words} by cross-validation on "
            f"{counted(len(split.folds), 'split')} of those rows, {folds}. The winner is the model "
            f"with the best {trainer.objectives[0].title} in that cross-validation, so the "
            "backtest played no part in choosing it. For plans, the winner is then trained again "
            "on the whole history.",
        ]
        if trainer.calibrate:
            method.append(
                "The model ranks customers by how likely they are to leave. The number expected to "
                "leave comes from the customers' survival curves, which give their chance of "
                "staying month by month, and follow the seasons and the recent rate of churn."
            )
        return method
