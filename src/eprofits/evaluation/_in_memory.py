"""Judge a trial whose customers are in memory."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from eprofits._arrays import Floats
from eprofits.data._headers import resolve
from eprofits.data.history._columns import CUTOFF
from eprofits.economics._unit_economics import UnitEconomics
from eprofits.evaluation._bootstrap import Bootstrap
from eprofits.evaluation._campaign_shares import menu_for
from eprofits.evaluation._evaluator import Evaluated, Tally, valuations
from eprofits.evaluation._leaderboard import Measures
from eprofits.evaluation._measures import View, list_profits, measures, profit_columns
from eprofits.evaluation._predictions import Candidate, HeldOutPredictions
from eprofits.evaluation._simple_rule import Rule
from eprofits.models._score_scale import skill


@dataclass(frozen=True)
class InMemory(Evaluated):
    """Its size, totals and counts are those of an average campaign, where there are several."""

    trial: HeldOutPredictions
    campaigns: int

    @classmethod
    def of(cls, trial: HeldOutPredictions) -> Self:
        y, campaigns = trial.customers.y[trial.rows], len(trial.parts)
        menu = menu_for(trial.customers, trial.rows, trial.pricing, trial.limits)
        menus = {
            key: menu.under(each.payoffs(menu.frame)) if key else menu
            for key, each in valuations(trial.pricing).items()
        }
        size, threshold = -(-len(y) // campaigns), trial.settings.threshold
        return cls(size, y, threshold, menus, trial.everyone, trial, campaigns)

    def measure(self, entry: Candidate) -> Measures:
        profits, view = {}, self.view(entry)._replace(counts=None)
        for key, (infix, top, cut) in profit_columns(self.menus, self.threshold).items():
            listed = self.menus[infix].listed(entry.probability, cut)
            profits[key] = float(list_profits(listed, self.y, entry.probability, top).sum())
        contacted, line = view.listed.contacted, view.acceptance(view.listed)
        spend = float(view.payoffs.spend(self.y)[contacted].sum())
        return measures(profits, int(contacted.sum()), spend, line, view).per(self.campaigns)

    def view(self, entry: Candidate) -> View:
        counts = None if self.campaigns == 1 else np.full(len(self.y), 1 / self.campaigns)
        return View(self.y, entry.probability, self.menu, self.listed(entry), counts)

    def lead_over_chance(self, entry: Candidate, auc: float) -> float:
        """Within each campaign, since telling a bad quarter from a good one picks no customer."""
        parts = [(self.y[own], entry.probability[own]) for own in self.trial.parts]
        found = [skill(scores, y) for y, scores in parts if 0 < y.sum() < len(y)]
        return float(sum(found) / np.sqrt(max(len(found), 1)))

    def sums(self, terms: list[Any]) -> list[float]:
        return [float(each.sum()) / self.campaigns for each in terms]

    def totals(self, entries: list[Candidate], variants: list[UnitEconomics]) -> list[list[float]]:
        frame = self.trial.frame
        return [self.sums(self.policies(entries, each.payoffs(frame))) for each in variants]

    def tally(self, entries: list[Candidate], by: str) -> Tally:
        frame, gain = self.trial.frame, self.everyone().profits(self.y)
        if by == "value_quintile":
            values = pl.Series(self.payoffs.clv)
        elif by == "tenure_band":
            values = pl.Series(self.trial.pricing.valuation.months(frame))
        else:
            values = frame[resolve(by, frame.columns)]
        lists = [self.listed(each).contacted for each in entries]
        profits = [*map(self.profit, entries)]
        part = np.full(len(self.y), 1 / self.campaigns)
        parts = ([each * part for each in terms] for terms in (lists, profits))
        return Tally(values, values, part, self.y * part, gain * part, *parts)

    def bootstrap(self, profits: list[Any], seed: int) -> Bootstrap:
        return Bootstrap.of(np.column_stack(profits) / self.campaigns, seed, self.trial.groups)

    def compared(
        self, profits: list[Any], others: list[Any], seed: int
    ) -> tuple[Bootstrap, list[float]]:
        return self.bootstrap(profits, seed), self.sums(others)

    def ruled(self, rule: Rule) -> Any:
        return rule.contacted(self.trial.frame)

    def known(self) -> Floats:
        return np.asarray(self.y, np.float64)

    def valued(self) -> tuple[pl.DataFrame, Floats | None]:
        return self.trial.frame, None

    def predictions(self, entries: list[Candidate]) -> dict[str, Any]:
        trial = self.trial
        columns: dict[str, Any] = {"row": trial.customers.source_rows[trial.rows]}
        if "id" in trial.customers.roles:
            columns["id"] = trial.frame[trial.customers.roles["id"]].to_list()
        if trial.campaigns is not None:
            columns[CUTOFF] = trial.frame[CUTOFF].to_numpy()
        later = trial.tuned[len(entries) :]
        others = {f"probability_{e.name}@{e.objective}": e.probability for e in later}
        if not trial.limits.usual:
            others |= {f"offer_{each.name}": self._offers(each) for each in entries}
        return columns | self.predicted(entries) | others

    def _offers(self, entry: Candidate) -> list[str]:
        """The name of each customer's offer, which is empty for those who are left alone."""
        listed, names = self.listed(entry), np.array([e.name for e in self.trial.limits.offers])
        return list(np.where(listed.contacted, names[listed.offer], "").tolist())
