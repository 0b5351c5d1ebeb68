"""Models' probabilities for the evaluated customers, and how they came about."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from eprofits._arrays import Indices
from eprofits.models._score_scale import ScoreScale
from eprofits.settings._groups import Judging
from eprofits.study.judging._rows import Tuning
from eprofits.study.judging._simple_rule import Rule
from eprofits.tables._customers import Customers, Reading
from eprofits.value._economics import Economics
from eprofits.value._limits import Limits
from eprofits.value._pricing import Pricing

AVERAGE = "average"


@dataclass(frozen=True)
class Entry:
    name: str
    title: str
    probability: Any  # an array, or an expression in the customers' engine
    tuning: Tuning | None = None
    objective: str | None = None


@dataclass(frozen=True, kw_only=True)
class Setup:
    customers: Reading
    economics: Economics  # fitted
    entries: list[Entry]
    held_out: bool  # if so, the entries were ranked without the evaluated rows, best first
    rule: Rule
    everyone: Rule
    limits: Limits
    settings: Judging
    excluded: dict[str, str]
    method: list[str]  # in words
    learnt: pl.DataFrame  # the rows that the curve and any model learnt from, with a boolean label
    tuned: list[Entry] = field(default_factory=list)  # for every objective, each best first
    objectives: dict[str, str] = field(default_factory=dict)  # their titles
    scales: dict[str, ScoreScale] = field(default_factory=dict)  # of calibrated score columns

    @property
    def pricing(self) -> Pricing:
        return self.economics._pricing


@dataclass(frozen=True, kw_only=True)
class Trial(Setup):
    """One whose customers are in memory."""

    customers: Customers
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
