"""Train the models on one split of the customers, and predict the held-out rows."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl
from sklearn.base import clone

from eprofits._arrays import Indices
from eprofits.data._customers import LabelledCustomers
from eprofits.data.infer._feature_screening import Screening
from eprofits.diagnostics import InputError
from eprofits.economics._economics import unit_economics
from eprofits.economics._unit_economics import UnitEconomics
from eprofits.evaluation._predictions import EvaluationOptions, HeldOutPredictions, offers_for
from eprofits.evaluation._simple_rule import learn_baseline_rules
from eprofits.models._encoding import Features
from eprofits.models._group_rates import GroupRates
from eprofits.models._wrapping import share_economics
from eprofits.risk._ensemble import Ensemble, library_of, own_columns
from eprofits.selection._families import Family, is_rule
from eprofits.selection._fit_runner import FitRunner
from eprofits.selection._fitting import TrainingData
from eprofits.selection._objectives import TuningObjective, ValidationFold
from eprofits.selection._rule_of_thumb import usual_risk
from eprofits.selection._search import GridSearch
from eprofits.selection._splits import Split


class TrainedSplit(NamedTuple):
    predictions: HeldOutPredictions
    winner: Ensemble


@dataclass(frozen=True, kw_only=True)
class Trainer:
    """What to train, what to choose by, and where the fits run."""

    families: dict[str, Family]
    objectives: list[TuningObjective]  # the first picks the winner
    calibrate: bool
    options: EvaluationOptions
    runner: FitRunner

    @property
    def tuning_words(self) -> str:
        return "tuned and calibrated" if self.calibrate else "tuned"

    def train(
        self,
        customers: LabelledCustomers,
        split: Split,
        screening: Screening,
        *,
        rule: GroupRates,
        method: list[str],
        user_frame: Any = None,
    ) -> TrainedSplit:
        """Learn the economics, the simple rule and every model from the training rows alone.

        ``rule`` tells the baselines who is due, and ``method`` describes the split. If the rows
        came from ``user_frame``, an estimator that does its own encoding gets them in its types.
        """
        frame = customers.frame
        y = customers.y
        learnt = customers.labelled[split.train]
        economics = clone(customers.economics).fit(learnt, y[split.train])
        pricing = unit_economics(economics)
        inputs = pl.DataFrame([frame[name] for name in screening.features])
        training_inputs = learnt[inputs.columns]
        by_rule = usual_risk(rule, inputs, y, split.train)
        offers = offers_for(
            customers, split.train, pricing, self.options.limits, usual_risk=by_rule[split.train]
        )
        if not offers.default_payoffs.clv.any():
            raise InputError(
                "Every training customer is worth zero.",
                code="worthless-customers",
                hint="Check `margin=` and the revenue.",
            )

        simple_rule, everyone = learn_baseline_rules(training_inputs, y[split.train], offers)
        features = Features.from_frame(training_inputs)
        del learnt, training_inputs, offers  # copies of the training rows: the fits need the room

        native_inputs = None
        if not all(family.encode for family in self.families.values()):
            native_inputs = own_columns(user_frame, customers.positions, inputs)
        data = TrainingData.from_customers(
            features, inputs, native_inputs, y, pricing, frame, customers.roles
        )
        for family in self.families.values():
            share_economics(family.estimator, economics)

        search = GridSearch(
            families=self.families,
            objectives=self.objectives,
            data=data,
            split=split,
            folds=[self._validation_fold(customers, rows, pricing) for _, rows in split.folds],
            groups=customers.groups,
            calibrate=self.calibrate,
            seed=self.options.seed,
            runner=self.runner,
        )
        tuned, members = search.run()

        if split.sample_size is not None:
            method = [
                *method,
                f"The cross-validation used a random sample of {split.sample_size:,} training "
                "customers (`tune_rows=`). The chosen settings were then fitted on all of them.",
            ]
        if len(self.families) > 1 and any(map(is_rule, self.families.values())):
            method = [
                *method,
                "Only a model that forecast who leaves clearly better than the rule of thumb in "
                "that cross-validation could win. If none did, the rule wins.",
            ]
        deciding = self.objectives[0].name
        predictions = HeldOutPredictions(
            customers=customers,
            economics=economics,
            options=self.options,
            rows=split.test,
            usual_risk=by_rule[split.test],
            features=screening.features,
            candidates=[candidate for candidate in tuned if candidate.objective == deciding],
            held_out=True,
            simple_rule=simple_rule,
            everyone=everyone,
            excluded=screening.excluded,
            method=method,
            learnt=customers.labelled[split.train],
            tuned=tuned,
            objective_titles={objective.name: objective.title for objective in self.objectives},
        )
        library = None if all(member.encode for member in members) else library_of(user_frame)
        return TrainedSplit(predictions, Ensemble(features, members, library))

    def _validation_fold(
        self, customers: LabelledCustomers, rows: Indices, pricing: UnitEconomics
    ) -> ValidationFold:
        return ValidationFold(
            y=customers.y[rows],
            pricing=pricing,
            threshold=self.options.threshold,
            offers=offers_for(customers, rows, pricing, self.options.limits),
        )
