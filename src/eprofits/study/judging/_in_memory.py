"""Judge a trial whose customers are in memory."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from eprofits._inputs import Floats
from eprofits.metrics._payoffs import Payoffs
from eprofits.study.judging._bootstrap import Bootstrap
from eprofits.study.judging._measures import View, measure
from eprofits.study.judging._results import (
    Entry,
    Results,
    Tally,
    Trial,
    conclude,
    ranked,
    valuations,
)
from eprofits.tables._roles import resolve
from eprofits.value._economics import Economics


@dataclass(frozen=True)
class InMemory:
    trial: Trial
    valuations: dict[str, Payoffs]

    @property
    def size(self) -> int:
        return len(self.trial.rows)

    @property
    def payoffs(self) -> Payoffs:
        return self.valuations[""]

    def view(self, entry: Entry) -> View:
        return View(self.trial.y, entry.probability, self.payoffs)

    def totals(self, entries: list[Entry], variants: list[Economics]) -> list[list[float]]:
        frame, y, found = self.trial.frame, self.trial.y, []
        for payoffs in (each._payoffs(frame, warn=False) for each in variants):
            profits = [payoffs.profits(y, e.probability, self.trial.threshold) for e in entries]
            found.append([float(each.sum()) for each in (*profits, payoffs.gain(y))])
        return found

    def tally(self, entries: list[Entry], by: str) -> Tally:
        trial, frame, gain = self.trial, self.trial.frame, self.payoffs.gain(self.trial.y)
        if by == "value_quintile":
            values = pl.Series(self.payoffs.clv)
        elif by == "tenure_band":
            values = pl.Series(trial.economics._tenure(frame))
        else:
            values = frame[resolve(by, frame.columns)]
        lists = [self.payoffs.contacted(each.probability, trial.threshold) for each in entries]
        profits = [gain * each for each in lists]
        return Tally(values, values, np.ones(self.size), trial.y, gain, lists, profits)

    def valued(self) -> tuple[pl.DataFrame, Floats | None]:
        return self.trial.frame, None

    def predictions(self, entries: list[Entry]) -> dict[str, Any]:
        trial = self.trial
        columns: dict[str, Any] = {"row": trial.customers.source_rows[trial.rows]}
        if "id" in trial.customers.roles:
            columns["id"] = trial.frame[trial.customers.roles["id"]].to_list()
        columns |= {"churned": trial.y, "clv": self.payoffs.clv}
        columns["break_even"] = self.payoffs.break_even()
        columns |= {f"probability_{each.name}": each.probability for each in entries}
        others = trial.tuned[len(entries) :]
        return columns | {f"probability_{e.name}@{e.objective}": e.probability for e in others}


def judge(trial: Trial) -> Results:
    y, frame, economics = trial.y, trial.frame, trial.economics
    under = {key: each._payoffs(frame, warn=False) for key, each in valuations(economics).items()}
    scored = [
        (each, measure(y, each.probability, under, trial.threshold)) for each in trial.entries
    ]
    scored, gain = ranked(trial, scored), under[""].gain(y)
    policies = [under[""].contacted(entry.probability, trial.threshold) for entry, _ in scored]
    policies += [np.zeros_like(y), np.ones_like(y), trial.rule.contacted(frame)]
    capped = economics._at_cap(frame)
    return conclude(
        trial,
        InMemory(trial, under),
        scored,
        Bootstrap.of(np.column_stack(policies) * gain[:, None], trial.seed, trial.groups),
        perfect=float(np.maximum(gain, 0).sum()),
        share_at_cap=None if capped is None else float(capped.mean()),
        share_by_rule=float(policies[-1].mean()),
    )
