"""Judge the evaluated customers. The same steps work on arrays and on an engine's expressions."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from eprofits._arrays import Floats
from eprofits.economics._offer_set import Assignment, OfferSet
from eprofits.economics._unit_economics import UnitEconomics
from eprofits.evaluation._bootstrap import Bootstrap
from eprofits.evaluation._leaderboard import Measures
from eprofits.evaluation._measures import View
from eprofits.evaluation._predictions import Candidate
from eprofits.evaluation._simple_rule import Rule
from eprofits.metrics._payoffs import Payoffs
from eprofits.models._score_scale import above_chance
from eprofits.settings._checks import Threshold

TENURE_BANDS = (6, 12, 24, 48)


class Tally(NamedTuple):
    """Sums over customers who are alike in one value. A row may be one customer."""

    low: pl.Series
    high: pl.Series
    customers: Floats
    churners: Any
    gain: Floats
    contacted: list[Any]  # for each entry
    profit: list[Floats]
    limits: Sequence[float] | None = None  # of the bands, if they are settled already


def valuations(pricing: UnitEconomics) -> dict[str, UnitEconomics]:
    """By the infix of the leaderboard's columns; the run's own has the empty one."""
    rates = ("trr", "arr") if "retention_rate" in pricing.value.adjustable else ()
    return {"": pricing} | {f"_{rate}": pricing.at(retention_rate=rate) for rate in rates}


def other_pricing(pricing: UnitEconomics) -> UnitEconomics | None:
    """An undated table has the paper's perpetuity, and its plan a sum, so both totals matter."""
    term = pricing.value.other_term
    return None if term is None else pricing.at(lifetime_months=term)


@dataclass(frozen=True)
class Evaluated(ABC):
    size: int
    y: Any
    threshold: Threshold
    menus: dict[str, OfferSet]  # under each valuation
    blanket: Rule  # contacting everyone

    @property
    def menu(self) -> OfferSet:
        return self.menus[""]

    @property
    def payoffs(self) -> Any:
        """Those of the economics' own offer."""
        return self.menu.usual

    def listed(self, entry: Candidate, menu: OfferSet | None = None) -> Assignment:
        return (menu or self.menu).listed(entry.probability, self.threshold)

    def everyone(self, menu: OfferSet | None = None) -> Assignment:
        return (menu or self.menu).drawn(1.0, self.blanket.offer, self.blanket.risk)

    def profit(self, entry: Candidate) -> Any:
        """Each customer's term."""
        return self.listed(entry).profits(self.y)

    def policies(self, entries: list[Candidate], payoffs: Payoffs) -> list[Any]:
        """The terms of each entry, and then of contacting everyone, under other economics."""
        menu = self.menu.under(payoffs)
        lists = [*(self.listed(each, menu) for each in entries), self.everyone(menu)]
        return [each.profits(self.y) for each in lists]

    def lead_over_chance(self, entry: Candidate, auc: float) -> float:
        view = self.view(entry)
        return above_chance(auc, self.size, round(view.total(view.y)))

    def predicted(self, entries: list[Candidate]) -> dict[str, Any]:
        columns = {"churned": self.y, "clv": self.payoffs.clv, "break_even": self.menu.break_even()}
        return columns | {f"probability_{each.name}": each.probability for each in entries}

    @abstractmethod
    def measure(self, entry: Candidate) -> Measures: ...

    @abstractmethod
    def view(self, entry: Candidate) -> View: ...

    @abstractmethod
    def totals(self, entries: list[Candidate], variants: list[UnitEconomics]) -> list[list[float]]:
        """The sums of the policies, under each variant."""

    @abstractmethod
    def tally(self, entries: list[Candidate], by: str) -> Tally: ...

    @abstractmethod
    def compared(
        self, profits: list[Any], others: list[Any], seed: int
    ) -> tuple[Bootstrap, list[float]]:
        """The resampled profits, and the sums of other terms, which an engine finds at one go."""

    @abstractmethod
    def ruled(self, rule: Rule) -> Any:
        """Marks the customers that the rule picks."""

    @abstractmethod
    def known(self) -> Any:
        """Each customer's outcome, as a probability."""

    @abstractmethod
    def valued(self) -> tuple[pl.DataFrame, Floats | None]:
        """Rows with the economics' columns, and the customers that each stands for."""

    @abstractmethod
    def predictions(self, entries: list[Candidate]) -> Any: ...
