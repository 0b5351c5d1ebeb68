"""The rows of a study's tables."""

from dataclasses import replace
from typing import Self

from eprofits._records import Record, Spread


class Lead(Record):
    """A difference in total profit, with its interval."""

    difference: float
    low: float
    high: float

    @property
    def tied(self) -> bool:
        return self.low <= 0 <= self.high


class Tuning(Record):
    cv_score: float
    parameters: str


class Measures(Record):
    profits: Spread[dict[str, float]]  # by retention rate, segment and decision rule
    e_profits_per_customer: float
    contacted: int
    spend: float
    return_on_spend: float | None
    break_even_accept_rate: float | None
    auc: float
    f1: float
    accuracy: float
    top_decile_lift: float
    lift_index: float
    emp: float
    emp_top: float
    auepc: float | None

    @property
    def e_profits(self) -> float:
        return self.profits["e_profits"]

    def per(self, campaigns: int) -> Self:
        """From totals over so many campaigns, those of an average one."""
        profits = {key: each / campaigns for key, each in self.profits.items()}
        contacted, spend = -(-self.contacted // campaigns), self.spend / campaigns
        return replace(self, profits=profits, contacted=contacted, spend=spend)


class BinnedMeasures(Measures):
    auc_error_bound: float


class LeaderboardRow(Record):
    name: str
    e_profits: float
    e_profits_low: float
    e_profits_high: float
    measures: Spread[Measures]
    tuning: Spread[Tuning | None]
