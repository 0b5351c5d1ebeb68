"""Judge a trial whose customers are in memory."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from eprofits._inputs import Floats
from eprofits.history._recipe import CUTOFF
from eprofits.metrics._ranking import Ranking
from eprofits.metrics._ranking import auc as area
from eprofits.study.judging._bootstrap import Bootstrap
from eprofits.study.judging._evaluated import Evaluated, Tally, above_chance, valuations
from eprofits.study.judging._measures import View, measures, profit_columns, top_share
from eprofits.study.judging._rows import Measures
from eprofits.study.judging._simple_rule import Rule
from eprofits.study.judging._trial import Entry, Trial
from eprofits.tables._roles import resolve
from eprofits.value._pricing import Pricing


@dataclass(frozen=True)
class InMemory(Evaluated):
    """Its size, totals and counts are those of an average campaign, where there are several."""

    trial: Trial
    campaigns: int

    @classmethod
    def of(cls, trial: Trial) -> Self:
        frame, y = trial.frame, trial.customers.y[trial.rows]
        under = {key: each.payoffs(frame) for key, each in valuations(trial.pricing).items()}
        campaigns = len(trial.parts)
        return cls(-(-len(y) // campaigns), y, trial.settings.threshold, under, trial, campaigns)

    def measure(self, entry: Entry) -> Measures:
        profits, view, contacted = (
            {},
            View(self.y, entry.probability, self.payoffs),
            self.contacted(entry),
        )
        for key, (infix, top, cut) in profit_columns(self.valuations, self.threshold).items():
            share = top_share(len(self.y)) if top else 1.0
            terms = self.valuations[infix].profits(self.y, entry.probability, cut, share)
            profits[key] = float(terms.sum())
        spend = float(self.payoffs.spend(self.y)[contacted].sum())
        found = measures(profits, int(contacted.sum()), spend, view.acceptance(contacted), view)
        return found.per(self.campaigns)

    def view(self, entry: Entry) -> View:
        counts = None if self.campaigns == 1 else np.full(len(self.y), 1 / self.campaigns)
        return View(self.y, entry.probability, self.payoffs, counts)

    def lead_over_chance(self, entry: Entry, auc: float) -> float:
        """Within each campaign, since telling a bad quarter from a good one picks no customer."""
        parts = [(self.y[own], entry.probability[own]) for own in self.trial.parts]
        found = [
            above_chance(area(y, Ranking.of(scores)), len(y), int(y.sum()))
            for y, scores in parts
            if 0 < y.sum() < len(y)
        ]
        return float(sum(found) / np.sqrt(max(len(found), 1)))

    def sums(self, terms: list[Any]) -> list[float]:
        return [float(each.sum()) / self.campaigns for each in terms]

    def totals(self, entries: list[Entry], variants: list[Pricing]) -> list[list[float]]:
        frame = self.trial.frame
        return [self.sums(self.policies(entries, each.payoffs(frame))) for each in variants]

    def tally(self, entries: list[Entry], by: str) -> Tally:
        frame, gain = self.trial.frame, self.payoffs.gain(self.y)
        if by == "value_quintile":
            values = pl.Series(self.payoffs.clv)
        elif by == "tenure_band":
            values = pl.Series(self.trial.pricing.valuation.months(frame))
        else:
            values = frame[resolve(by, frame.columns)]
        lists, profits = [*map(self.contacted, entries)], [*map(self.profit, entries)]
        part = np.full(len(self.y), 1 / self.campaigns)
        parts = ([each * part for each in terms] for terms in (lists, profits))
        return Tally(values, values, part, self.y * part, gain * part, *parts)

    def bootstrap(self, profits: list[Any], seed: int) -> Bootstrap:
        return Bootstrap.of(np.column_stack(profits) / self.campaigns, seed, self.trial.groups)

    def ruled(self, rule: Rule) -> Any:
        return rule.contacted(self.trial.frame)

    def valued(self) -> tuple[pl.DataFrame, Floats | None]:
        return self.trial.frame, None

    def predictions(self, entries: list[Entry]) -> dict[str, Any]:
        trial = self.trial
        columns: dict[str, Any] = {"row": trial.customers.source_rows[trial.rows]}
        if "id" in trial.customers.roles:
            columns["id"] = trial.frame[trial.customers.roles["id"]].to_list()
        if trial.campaigns is not None:
            columns[CUTOFF] = trial.frame[CUTOFF].to_numpy()
        later = trial.tuned[len(entries) :]
        others = {f"probability_{e.name}@{e.objective}": e.probability for e in later}
        return columns | self.predicted(entries) | others
