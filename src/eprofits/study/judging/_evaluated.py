"""Judge the evaluated customers. The same steps work on arrays and on an engine's expressions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from eprofits._inputs import Floats
from eprofits.metrics._payoffs import Payoffs
from eprofits.settings._checks import Threshold
from eprofits.study.judging._bootstrap import Bootstrap
from eprofits.study.judging._measures import View
from eprofits.study.judging._rows import Measures
from eprofits.study.judging._simple_rule import Rule
from eprofits.study.judging._trial import Entry
from eprofits.value._pricing import Pricing


class Tally(NamedTuple):
    """Sums over customers who are alike in one value. A row may be one customer."""

    low: pl.Series
    high: pl.Series
    customers: Floats
    churners: Any
    gain: Floats
    contacted: list[Any]  # for each entry
    profit: list[Floats]


def valuations(pricing: Pricing) -> dict[str, Pricing]:
    """By the infix of the leaderboard's columns; the run's own has the empty one."""
    value = pricing.valuation
    rates = ("trr", "arr") if value.clv is None and value.own is None else ()
    return {"": pricing} | {f"_{rate}": pricing.at(retention_rate=rate) for rate in rates}


def above_chance(auc: float, size: int, churners: int) -> float:
    """By how many standard errors an AUC is above that of shuffled scores."""
    return float((auc - 0.5) * (12 * churners * (size - churners) / (size + 1)) ** 0.5)


@dataclass(frozen=True)
class Evaluated(ABC):
    size: int
    y: Any
    threshold: Threshold
    valuations: dict[str, Any]

    @property
    def payoffs(self) -> Any:
        return self.valuations[""]

    def contacted(self, entry: Entry) -> Any:
        return self.payoffs.contacted(entry.probability, self.threshold)

    def profit(self, entry: Entry, payoffs: Payoffs | None = None) -> Any:
        """Each customer's term, with the list drawn under these payoffs."""
        return (payoffs or self.payoffs).profits(self.y, entry.probability, self.threshold)

    def policies(self, entries: list[Entry], payoffs: Payoffs) -> list[Any]:
        """The terms of each entry, and then of contacting everyone."""
        return [*(self.profit(each, payoffs) for each in entries), payoffs.gain(self.y)]

    def lead_over_chance(self, entry: Entry, auc: float) -> float:
        view = self.view(entry)
        return above_chance(auc, self.size, round(view.total(view.y)))

    def predicted(self, entries: list[Entry]) -> dict[str, Any]:
        payoffs = self.payoffs
        columns = {"churned": self.y, "clv": payoffs.clv, "break_even": payoffs.break_even()}
        return columns | {f"probability_{each.name}": each.probability for each in entries}

    @abstractmethod
    def measure(self, entry: Entry) -> Measures: ...

    @abstractmethod
    def view(self, entry: Entry) -> View: ...

    @abstractmethod
    def sums(self, terms: list[Any]) -> list[float]: ...

    @abstractmethod
    def totals(self, entries: list[Entry], variants: list[Pricing]) -> list[list[float]]:
        """The sums of the policies, under each variant."""

    @abstractmethod
    def tally(self, entries: list[Entry], by: str) -> Tally: ...

    @abstractmethod
    def bootstrap(self, profits: list[Any], seed: int) -> Bootstrap: ...

    @abstractmethod
    def ruled(self, rule: Rule) -> Any:
        """1 for the customers that the rule contacts, and 0 for the others."""

    @abstractmethod
    def valued(self) -> tuple[pl.DataFrame, Floats | None]:
        """Rows with the economics' columns, and the customers that each stands for."""

    @abstractmethod
    def predictions(self, entries: list[Entry]) -> Any: ...
