"""Evaluate predictions for customers who are in memory."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from eprofits._arrays import Bools, Floats
from eprofits.data._headers import resolve_column
from eprofits.data.history._columns import CUTOFF
from eprofits.economics._unit_economics import UnitEconomics
from eprofits.evaluation._bootstrap import Bootstrap
from eprofits.evaluation._evaluator import Evaluator, VariantTotals, valuations
from eprofits.evaluation._leaderboard import (
    Measures,
    ModelView,
    customers_per_campaign,
    list_profits,
    measure_model,
    profit_columns,
)
from eprofits.evaluation._predictions import Candidate, HeldOutPredictions, offers_for
from eprofits.evaluation._segments import BY_TENURE, BY_VALUE, SumsByValue
from eprofits.evaluation._simple_rule import ContactRule
from eprofits.models._score_scale import skill


class InMemory(Evaluator):
    """Its size, totals and counts are those of an average campaign, where there are several."""

    def __init__(self, predictions: HeldOutPredictions) -> None:
        self.predictions = predictions
        self.campaigns = len(predictions.campaign_rows)
        self.y = predictions.customers.y[predictions.rows]
        self.size = customers_per_campaign(len(self.y), self.campaigns)
        self.threshold = predictions.options.threshold
        self.everyone_rule = predictions.everyone
        offers = offers_for(
            predictions.customers,
            predictions.rows,
            predictions.pricing,
            predictions.limits,
            usual_risk=predictions.usual_risk,
        )
        self.offers_by_valuation = {
            infix: offers.with_default_payoffs(pricing.payoffs(offers.frame)) if infix else offers
            for infix, pricing in valuations(predictions.pricing).items()
        }

    def measure(self, candidate: Candidate) -> Measures:
        view = replace(self.view(candidate), counts=None)  # over all campaigns
        profits = {}
        for column in profit_columns(self.offers_by_valuation, self.threshold):
            offers = self.offers_by_valuation[column.valuation]
            contact_list = offers.best_list(candidate.probability, column.threshold)
            earned = list_profits(contact_list, self.y, candidate.probability, column.top_only)
            profits[column.key] = float(earned.sum())
        contacted = view.contact_list.contacted
        measures = measure_model(
            view,
            profits=profits,
            contacted=int(contacted.sum()),
            spend=float(view.payoffs.spend(self.y)[contacted].sum()),
            line=view.profit_line(view.contact_list),
        )
        return measures.per_campaign(self.campaigns)

    def view(self, candidate: Candidate) -> ModelView:
        return ModelView(
            y=self.y,
            probability=candidate.probability,
            offers=self.offers,
            contact_list=self.contact_list(candidate),
            counts=None if self.campaigns == 1 else self._row_weights(),
        )

    def lead_over_chance(self, candidate: Candidate, auc: float) -> float:
        """Within each campaign, since telling a bad quarter from a good one picks no customer."""
        leads = []
        for rows in self.predictions.campaign_rows:
            y = self.y[rows]
            if 0 < y.sum() < len(y):
                leads.append(skill(candidate.probability[rows], y))
        return float(sum(leads) / np.sqrt(max(len(leads), 1)))

    def totals(
        self, candidates: list[Candidate], variants: list[UnitEconomics]
    ) -> list[VariantTotals]:
        frame = self.predictions.frame
        totals = []
        for pricing in variants:
            by_model, everyone = self._profits_under(pricing.payoffs(frame), candidates)
            totals.append(
                VariantTotals(
                    by_model={name: self._total(profits) for name, profits in by_model.items()},
                    everyone=self._total(everyone),
                )
            )
        return totals

    def sums_by_value(self, candidates: list[Candidate], by: str) -> SumsByValue:
        frame = self.predictions.frame
        if by == BY_VALUE:
            values = pl.Series(self.payoffs.clv)
        elif by == BY_TENURE:
            values = pl.Series(self.predictions.pricing.valuation.months(frame))
        else:
            values = frame[resolve_column(by, frame.columns)]
        weights = self._row_weights()
        contacted = {}
        profit = {}
        for candidate in candidates:
            contact_list = self.contact_list(candidate)
            contacted[candidate.name] = contact_list.contacted * weights
            profit[candidate.name] = contact_list.profits(self.y) * weights
        return SumsByValue(
            low=values,
            high=values,
            customers=weights,
            churners=self.y * weights,
            everyone=self.everyone_list().profits(self.y) * weights,
            contacted=contacted,
            profit=profit,
        )

    def bootstrap(self, profits: list[Floats], seed: int) -> Bootstrap:
        per_campaign = np.column_stack(profits) / self.campaigns
        return Bootstrap.from_profits(per_campaign, seed, self.predictions.groups)

    def bootstrap_and_sum(
        self, profits: list[Floats], others: list[Floats], seed: int
    ) -> tuple[Bootstrap, list[float]]:
        return self.bootstrap(profits, seed), [self._total(terms) for terms in others]

    def value_inputs(self) -> tuple[pl.DataFrame, None]:
        return self.predictions.frame, None

    def prediction_table(self, candidates: list[Candidate]) -> dict[str, Any]:
        predictions = self.predictions
        customers = predictions.customers
        columns: dict[str, Any] = {"row": customers.source_rows[predictions.rows]}
        if "id" in customers.roles:
            columns["id"] = predictions.frame[customers.roles["id"]].to_list()
        if predictions.campaigns is not None:
            columns[CUTOFF] = predictions.frame[CUTOFF].to_numpy()
        columns |= self._prediction_columns(candidates)
        for other in predictions.tuned[len(candidates) :]:  # those of the further objectives
            columns[f"probability_{other.name}@{other.objective}"] = other.probability
        if not predictions.limits.is_default:
            for candidate in candidates:
                columns[f"offer_{candidate.name}"] = self._offer_names(candidate)
        return columns

    def _offer_names(self, candidate: Candidate) -> list[str]:
        """The name of each customer's offer, which is empty for those who are left alone."""
        contact_list = self.contact_list(candidate)
        names = np.array([offer.name for offer in self.predictions.limits.offers])
        return list(np.where(contact_list.contacted, names[contact_list.offer], "").tolist())

    def _row_weights(self) -> Floats:
        return np.full(len(self.y), 1 / self.campaigns)

    def _total(self, terms: Floats) -> float:
        return float(terms.sum()) / self.campaigns

    def _picked_by(self, rule: ContactRule) -> Bools:
        return rule.contacted(self.predictions.frame)

    def _outcomes_as_probabilities(self) -> Floats:
        return np.asarray(self.y, np.float64)
