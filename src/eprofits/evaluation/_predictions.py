"""What is to be evaluated: the models' probabilities, and how they came about."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from eprofits._arrays import Indices
from eprofits.data._customers import CustomerTable, LabelledCustomers
from eprofits.economics._economics import Economics, unit_economics
from eprofits.economics._limits import Limits
from eprofits.economics._offer_set import CampaignShare, OfferSet
from eprofits.economics._unit_economics import UnitEconomics
from eprofits.evaluation._leaderboard import Tuning
from eprofits.evaluation._simple_rule import ContactRule
from eprofits.models._score_scale import ScoreScale
from eprofits.settings._checks import Threshold

AVERAGE = "average"  # the name of the blend of all models


@dataclass(frozen=True)
class Candidate:
    """A model, or a column of scores, with its churn probabilities for the evaluated customers."""

    name: str
    title: str
    probability: Any  # an array, or an expression in the customers' engine
    tuning: Tuning | None = None
    objective: str | None = None
    is_rule: bool = False  # the rule of thumb, which wins unless a model clearly beats it


@dataclass(frozen=True, kw_only=True)
class EvaluationOptions:
    """What the user asked of an evaluation, whichever command it is for."""

    limits: Limits
    threshold: Threshold
    seed: int
    currency: str | None


@dataclass(frozen=True, kw_only=True)
class EvaluationSetup:
    """The candidates, their rivals without a model, and the economics that all are judged by."""

    customers: CustomerTable
    economics: Economics  # fitted
    options: EvaluationOptions
    candidates: list[Candidate]
    held_out: bool  # if so, the candidates were ranked without the evaluated rows, best first
    simple_rule: ContactRule
    everyone: ContactRule
    excluded: dict[str, str]  # why each unused column was left out
    method: list[str]  # in words
    learnt: pl.DataFrame  # the rows that the curve and any model learnt from, with a boolean label
    tuned: list[Candidate] = field(default_factory=list)  # for every objective, each best first
    objective_titles: dict[str, str] = field(default_factory=dict)
    scales: dict[str, ScoreScale] = field(default_factory=dict)  # of calibrated score columns

    @property
    def pricing(self) -> UnitEconomics:
        return unit_economics(self.economics)

    @property
    def limits(self) -> Limits:
        return self.options.limits


@dataclass(frozen=True, kw_only=True)
class HeldOutPredictions(EvaluationSetup):
    """A setup whose customers are in memory."""

    customers: LabelledCustomers
    rows: Indices  # the evaluated customers
    features: list[str]
    campaigns: Indices | None = None  # in a backtest, the number of each evaluated row's campaign
    usual_risk: Any = 1.0  # of each evaluated row, as ``OfferSet`` takes it

    @property
    def campaign_rows(self) -> list[Indices]:
        """For each campaign, the positions of its rows among the evaluated ones."""
        if self.campaigns is None:
            return [np.arange(len(self.rows))]
        return [np.flatnonzero(self.campaigns == number) for number in np.unique(self.campaigns)]

    @property
    def frame(self) -> pl.DataFrame:
        return self.customers.frame[self.rows]

    @property
    def groups(self) -> Indices | None:
        groups = self.customers.groups
        return None if groups is None else groups[self.rows]


def offers_for(
    customers: LabelledCustomers,
    rows: Indices,
    pricing: UnitEconomics,
    limits: Limits,
    usual_risk: Any = 1.0,
) -> OfferSet:
    """The offers for some of a table's rows, with the share of the limits that falls to them.

    The limits are for one campaign over all customers. A history has one at each cut-off.
    """
    campaigns = customers.campaigns
    shares = []
    for campaign in np.unique(campaigns[rows]):
        members = np.flatnonzero(campaigns[rows] == campaign)
        campaign_size = int((campaigns == campaign).sum())
        shares.append(CampaignShare(members, customers.sampled * len(members) / campaign_size))
    frame = customers.frame[rows]
    return OfferSet(pricing.payoffs(frame), limits, frame, shares, usual_risk=usual_risk)
