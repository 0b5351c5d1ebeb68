"""Models' probabilities for the evaluated customers, and how they came about."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from eprofits._arrays import Indices
from eprofits.data._customers import CustomerTable, LabelledCustomers
from eprofits.economics._economics import Economics
from eprofits.economics._limits import Limits
from eprofits.economics._unit_economics import UnitEconomics
from eprofits.evaluation._leaderboard import Tuning
from eprofits.evaluation._simple_rule import Rule
from eprofits.models._score_scale import ScoreScale
from eprofits.settings._groups import Judging

AVERAGE = "average"


@dataclass(frozen=True)
class Candidate:
    name: str
    title: str
    probability: Any  # an array, or an expression in the customers' engine
    tuning: Tuning | None = None
    objective: str | None = None


@dataclass(frozen=True, kw_only=True)
class EvaluationSetup:
    customers: CustomerTable
    economics: Economics  # fitted
    entries: list[Candidate]
    held_out: bool  # if so, the entries were ranked without the evaluated rows, best first
    rule: Rule
    everyone: Rule
    limits: Limits
    settings: Judging
    excluded: dict[str, str]
    method: list[str]  # in words
    learnt: pl.DataFrame  # the rows that the curve and any model learnt from, with a boolean label
    tuned: list[Candidate] = field(default_factory=list)  # for every objective, each best first
    objectives: dict[str, str] = field(default_factory=dict)  # their titles
    scales: dict[str, ScoreScale] = field(default_factory=dict)  # of calibrated score columns

    @property
    def pricing(self) -> UnitEconomics:
        return self.economics._pricing


@dataclass(frozen=True, kw_only=True)
class HeldOutPredictions(EvaluationSetup):
    """One whose customers are in memory."""

    customers: LabelledCustomers
    rows: Indices  # the evaluated customers
    features: list[str]
    campaigns: Indices | None = (
        None  # each one's place among a backtest's, which totals are means over
    )

    @property
    def parts(self) -> list[Indices]:
        """The places among the evaluated rows of each campaign's."""
        places = np.zeros(len(self.rows)) if self.campaigns is None else self.campaigns
        return [np.flatnonzero(places == each) for each in np.unique(places)]

    @property
    def frame(self) -> pl.DataFrame:
        return self.customers.frame[self.rows]

    @property
    def groups(self) -> Indices | None:
        return None if (groups := self.customers.groups) is None else groups[self.rows]
