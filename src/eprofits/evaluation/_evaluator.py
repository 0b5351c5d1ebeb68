"""What an evaluation asks of the customers, whether they are in memory or in an engine.

The steps that are written here work both on arrays and on an engine's expressions.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import polars as pl

from eprofits._arrays import Floats
from eprofits.economics._offer_set import Assignment, OfferSet
from eprofits.economics._unit_economics import UnitEconomics
from eprofits.evaluation._bootstrap import Bootstrap
from eprofits.evaluation._leaderboard import Measures, ModelView
from eprofits.evaluation._predictions import Candidate
from eprofits.evaluation._segments import SumsByValue
from eprofits.evaluation._simple_rule import ContactRule
from eprofits.metrics._payoffs import Payoffs
from eprofits.models._score_scale import above_chance
from eprofits.settings._checks import Threshold


class VariantTotals(NamedTuple):
    """Total profits under other economics, with every list chosen again."""

    by_model: dict[str, float]
    everyone: float


def valuations(pricing: UnitEconomics) -> dict[str, UnitEconomics]:
    """By the infix of the leaderboard's columns; the run's own has the empty one."""
    by_infix = {"": pricing}
    if "retention_rate" in pricing.value.adjustable:
        for rate in ("trr", "arr"):
            by_infix[f"_{rate}"] = pricing.at(retention_rate=rate)
    return by_infix


def other_pricing(pricing: UnitEconomics) -> UnitEconomics | None:
    """An undated table has the paper's perpetuity, and its plan a sum, so both totals matter."""
    term = pricing.value.other_term
    return None if term is None else pricing.at(lifetime_months=term)


class Evaluator(ABC):
    """The evaluated customers, with what contacting each of them is worth."""

    size: int
    y: Any
    threshold: Threshold
    offers_by_valuation: dict[str, OfferSet]
    everyone_rule: ContactRule

    @property
    def offers(self) -> OfferSet:
        return self.offers_by_valuation[""]

    @property
    def payoffs(self) -> Any:
        """Those of the economics' own offer."""
        return self.offers.default_payoffs

    def contact_list(self, candidate: Candidate, offers: OfferSet | None = None) -> Assignment:
        return (offers or self.offers).best_list(candidate.probability, self.threshold)

    def everyone_list(self, offers: OfferSet | None = None) -> Assignment:
        rule = self.everyone_rule
        return (offers or self.offers).uniform_list(1.0, rule.offer, rule.churn_rate)

    def rule_list(self, rule: ContactRule) -> Assignment:
        return self.offers.uniform_list(self._picked_by(rule), rule.offer, rule.churn_rate)

    def perfect_list(self) -> Assignment:
        """The list of someone who knows who will leave."""
        return self.offers.best_list(self._outcomes_as_probabilities())

    def profits(self, candidate: Candidate) -> Any:
        """What the candidate's list earns from each customer."""
        return self.contact_list(candidate).profits(self.y)

    def lead_over_chance(self, candidate: Candidate, auc: float) -> float:
        """How many standard errors the AUC is above that of shuffled scores."""
        return above_chance(auc, self.size, self.view(candidate).churners)

    def _profits_under(
        self, payoffs: Payoffs, candidates: list[Candidate]
    ) -> tuple[dict[str, Any], Any]:
        """Each customer's profit under other economics: by model, and if everyone is contacted."""
        offers = self.offers.with_default_payoffs(payoffs)
        by_model = {
            candidate.name: self.contact_list(candidate, offers).profits(self.y)
            for candidate in candidates
        }
        return by_model, self.everyone_list(offers).profits(self.y)

    def _prediction_columns(self, candidates: list[Candidate]) -> dict[str, Any]:
        columns = {
            "churned": self.y,
            "clv": self.payoffs.clv,
            "break_even": self.offers.break_even(),
        }
        for candidate in candidates:
            columns[f"probability_{candidate.name}"] = candidate.probability
        return columns

    @abstractmethod
    def measure(self, candidate: Candidate) -> Measures:
        """Its row of the leaderboard."""

    @abstractmethod
    def view(self, candidate: Candidate) -> ModelView:
        """The customers as arrays, for figures. An engine's are merged into cells."""

    @abstractmethod
    def totals(
        self, candidates: list[Candidate], variants: list[UnitEconomics]
    ) -> list[VariantTotals]:
        """The total profits under each variant of the economics."""

    @abstractmethod
    def sums_by_value(self, candidates: list[Candidate], by: str) -> SumsByValue:
        """What segments by a column, by value or by tenure are made from."""

    @abstractmethod
    def bootstrap_and_sum(
        self, profits: list[Any], others: list[Any], seed: int
    ) -> tuple[Bootstrap, list[float]]:
        """Resample policies' profits, and sum other terms. An engine does both in one pass."""

    @abstractmethod
    def value_inputs(self) -> tuple[pl.DataFrame, Floats | None]:
        """Rows with the economics' columns, and the customers that each stands for."""

    @abstractmethod
    def prediction_table(self, candidates: list[Candidate]) -> Any:
        """Columns by name, or a lazy frame of the customers' engine."""

    @abstractmethod
    def _picked_by(self, rule: ContactRule) -> Any: ...

    @abstractmethod
    def _outcomes_as_probabilities(self) -> Any: ...
