"""Judge a trial whose customers are in memory."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from eprofits._inputs import Floats
from eprofits.study.judging._bootstrap import Bootstrap
from eprofits.study.judging._evaluated import Evaluated, Tally, valuations
from eprofits.study.judging._measures import View, measures, profit_columns, top_share
from eprofits.study.judging._rows import Measures
from eprofits.study.judging._simple_rule import Rule
from eprofits.study.judging._trial import Entry, Trial
from eprofits.tables._roles import resolve
from eprofits.value._pricing import Pricing


@dataclass(frozen=True)
class InMemory(Evaluated):
    trial: Trial

    @classmethod
    def of(cls, trial: Trial) -> Self:
        frame, y = trial.frame, trial.customers.y[trial.rows]
        under = {key: each.payoffs(frame) for key, each in valuations(trial.pricing).items()}
        return cls(len(y), y, trial.settings.threshold, under, trial)

    def measure(self, entry: Entry) -> Measures:
        profits, view, contacted = {}, self.view(entry), self.contacted(entry)
        for key, (infix, top, cut) in profit_columns(self.valuations, self.threshold).items():
            share = top_share(self.size) if top else 1.0
            terms = self.valuations[infix].profits(self.y, entry.probability, cut, share)
            profits[key] = float(terms.sum())
        spend = float(self.payoffs.spend(self.y)[contacted].sum())
        return measures(profits, int(contacted.sum()), spend, view.acceptance(contacted), view)

    def view(self, entry: Entry) -> View:
        return View(self.y, entry.probability, self.payoffs)

    def sums(self, terms: list[Any]) -> list[float]:
        return [float(each.sum()) for each in terms]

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
        return Tally(values, values, np.ones(self.size), self.y, gain, lists, profits)

    def bootstrap(self, profits: list[Any], seed: int) -> Bootstrap:
        return Bootstrap.of(np.column_stack(profits), seed, self.trial.groups)

    def ruled(self, rule: Rule) -> Any:
        return rule.contacted(self.trial.frame)

    def valued(self) -> tuple[pl.DataFrame, Floats | None]:
        return self.trial.frame, None

    def predictions(self, entries: list[Entry]) -> dict[str, Any]:
        trial = self.trial
        columns: dict[str, Any] = {"row": trial.customers.source_rows[trial.rows]}
        if "id" in trial.customers.roles:
            columns["id"] = trial.frame[trial.customers.roles["id"]].to_list()
        later = trial.tuned[len(entries) :]
        others = {f"probability_{e.name}@{e.objective}": e.probability for e in later}
        return columns | self.predicted(entries) | others
