"""The economics and offers of a plan, and the columns that they read."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from eprofits._inputs import InputError, counted, fold, unknown
from eprofits.metrics._payoffs import BOUNDS, Payoffs
from eprofits.study.storage._saved_run import Run
from eprofits.tables._customers import unused
from eprofits.tables._settling import with_column
from eprofits.value._economics import Economics, negative_values
from eprofits.value._offer import Offer

# The rest say how the table is read, which the model has learnt.
_FREE = [*BOUNDS, "retention", "retention_cap", "retention_step", "retention_rate"]
_FREE += ["lifetime_months", "discount_rate"]


@dataclass(frozen=True)
class Terms:
    economics: Economics  # fitted
    offers: list[Offer]
    score: str | None
    numbers: dict[str, str]  # the columns that no customer may lack, with their roles
    others: list[str]

    @classmethod
    def of(
        cls,
        run: Run,
        changes: dict[str, Any],
        offers: list[Offer],
        score: str | None,
        warn: Callable[..., None],
    ) -> Self:
        spellings = {fold(name): name for name in run.learnt.columns}

        def spelt(name: str) -> str:
            return spellings.setdefault(fold(name), name)

        economics = run.economics
        for name in changes.keys() - _FREE:
            if name in economics.get_params():
                raise InputError(f"`{name}=` is fixed by the run, whose model learnt from it.")
            raise unknown("argument", name, _FREE)
        if changes:
            changes = {
                k: spelt(v) if k in BOUNDS and isinstance(v, str) else v for k, v in changes.items()
            }
            if "retention" in changes:
                changes["retention"] = with_column(changes["retention"], run.learnt.columns)
            economics = run.economics_with(changes)
            warn(*unused(economics))
        offers = [one._renamed({n: spelt(n) for n in one._columns().values()}) for one in offers]
        score = score and spelt(score)
        read = {name: getattr(economics, name) for name in ("tenure", "revenue", "clv", *BOUNDS)}
        named = [*read.items(), ("score", score)]
        named += [("offer", name) for one in offers for name in one._columns().values()]
        numbers = {name: role for role, name in named if isinstance(name, str)}
        # The model's calibration reads the run's own economics.
        others = [*economics._columns(), *(run.economics._columns() if run.model else ())]
        return cls(economics, offers, score, numbers, others)

    def payoffs(self, frame: pl.DataFrame, warn: Callable[..., None]) -> list[Payoffs]:
        money = str(self.economics.clv or self.economics.revenue)
        if negative := int((frame[money] < 0).sum()):
            warn(negative_values(money, negative))
        usual = self.economics._payoffs(frame, warn=False)
        payoffs = [offer._payoffs(usual, frame) for offer in self.offers]
        for offer, each in zip(self.offers, payoffs, strict=True):
            if harmed := int(np.sum(each.rates["accept_rate"] < 0)):
                warn(
                    f"The acceptance rate of {offer.name!r} is negative for "
                    f"{counted(harmed, 'customer')}, who will not get it."
                )
        return payoffs
