"""A trained classifier as a risk model."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from eprofits import _progress, diagnostics
from eprofits._arrays import Floats
from eprofits._cluster import map_parts
from eprofits._validation import as_probabilities
from eprofits.data._active_customers import ActiveCustomers
from eprofits.economics._unit_economics import UnitEconomics
from eprofits.models._encoding import Features
from eprofits.risk._ensemble import Ensemble, ModelInputs
from eprofits.risk._reasons import ListedCustomers, explain
from eprofits.risk._risk_model import RiskModel


@dataclass(frozen=True)
class ClassifierRisk(RiskModel):
    """The winner of a comparison."""

    winner: str
    ensemble: Ensemble
    pricing: UnitEconomics  # the run's own, which the calibration of a model on costs reads
    training: pl.DataFrame

    @property
    def name(self) -> str:
        return self.winner

    @property
    def source(self) -> str:
        return super().source if self.ensemble.rule is None else "the rule of thumb"

    @property
    def cautions(self) -> list[str]:
        rule = self.ensemble.rule
        if rule is None:
            return []
        whom = "customers who are due to renew" if rule.cuts else "customers"
        return [
            f"This list follows a rule of thumb, which is to contact the most valuable {whom}. No "
            "model was shown to do clearly better on your data."
        ]

    @property
    def features(self) -> Features:
        return self.ensemble.features

    @property
    def columns(self) -> list[str]:
        return self.pricing.columns

    @property
    def reads_users_frame(self) -> bool:
        return self.ensemble.library is not None

    def label_probability(self, customers: ActiveCustomers, source: Any) -> Floats:
        rows = customers.rows
        inputs = rows.map_batches(lambda frame, _: self._inputs(frame, source))
        batches: Iterable[Floats] = map_parts(ModelInputs.probability, inputs)
        if len(rows.parts) > 1:
            batches = _progress.track(batches, len(rows.parts), "Scoring")
        scores = np.empty(len(rows))
        for probability, span in zip(batches, rows.spans, strict=True):
            scores[span] = probability
        return as_probabilities(f"Score {self.winner!r}", scores)

    def score_rows(self, frame: pl.DataFrame) -> Floats | None:
        if self.reads_users_frame:
            return None
        return self._inputs(frame, source=None).probability()

    def reasons(self, listed: ListedCustomers) -> list[pl.Series]:
        return explain(listed, lambda rows: self._inputs(rows, listed.source), self.training)

    def warn_if_trained_on(self, customers: ActiveCustomers, training_ids: pl.Series) -> None:
        seen = int(customers.ids.among(training_ids).sum())
        if seen:
            diagnostics.warn(
                "trained-on-these-customers",
                f"The model was trained on {seen:,} of these same customers, as examples "
                "of customers who stayed. It may therefore understate their risk of leaving now, "
                "and put too few of them on the list.",
                hint="This matters most if the file is the one that it was trained on, so plan "
                "from a newer export if you can.",
            )

    def _inputs(self, frame: pl.DataFrame, source: Any) -> ModelInputs:
        return ModelInputs.read(self.ensemble, frame, source).with_gains(self.pricing, frame)
