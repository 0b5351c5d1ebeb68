"""The economics and offers of a plan, and the columns that they read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import polars as pl

from eprofits._inputs import InputError, counted, fold, unknown
from eprofits.metrics._payoffs import Payoffs
from eprofits.settings._commands import PlanSettings
from eprofits.settings._economics import BOUNDS, Assumptions
from eprofits.study.storage._saved_run import Run
from eprofits.tables._oddities import unused
from eprofits.tables._settling import with_column
from eprofits.value._offer import Offer
from eprofits.value._pricing import Pricing, negative_values


@dataclass(frozen=True)
class Offering:
    pricing: Pricing
    offers: list[Offer]
    named: Sequence[Offer]  # as the user gave them, if any
    score: str | None
    numbers: dict[str, str]  # the columns that no customer may lack, with their roles
    others: list[str]

    @classmethod
    def of(cls, run: Run, settings: PlanSettings, warn: Callable[..., None]) -> Self:
        given, changes = settings.offers, dict(settings.economics)
        given = [given] if isinstance(given, Offer | str) else list(given or ())
        if not all(isinstance(each, Offer) for each in given):
            raise InputError("`offers=` takes Offer objects, such as Offer('voucher', cost=20).")
        if len({each.name for each in given}) < len(given):
            raise InputError("Two offers have the same name. Give each its own.")
        spellings = {fold(name): name for name in run.learnt.columns}

        def spelt(name: str) -> str:
            return spellings.setdefault(fold(name), name)

        economics, free = run.economics, [each.name for each in fields(Assumptions)]
        for name in changes.keys() - free:
            if name in economics.get_params():
                raise InputError(f"`{name}=` is fixed by the run, whose model learnt from it.")
            raise unknown("argument", name, free)
        if changes:
            changes |= {k: spelt(v) for k, v in changes.items() if k in BOUNDS and type(v) is str}
            if "retention" in changes:
                changes["retention"] = with_column(changes["retention"], run.learnt.columns)
            economics = run.economics_with(changes)
            warn(*unused(economics))
        offers = [one._renamed(spelt) for one in given or [Offer("default")]]
        pricing = economics._pricing
        score = None if run.model else spelt(settings.score or run.winner)
        numbers = pricing.numbers | ({score: "score"} if score else {})
        numbers |= {name: "offer" for one in offers for name in one._columns().values()}
        # The model's calibration reads the run's own economics.
        others = [*pricing.columns, *(run.economics._pricing.columns if run.model else ())]
        return cls(pricing, offers, given, score, numbers, others)

    def payoffs(self, frame: pl.DataFrame, warn: Callable[..., None]) -> list[Payoffs]:
        money = self.pricing.valuation.money
        if negative := int((frame[money] < 0).sum()):
            warn(negative_values(money, negative))
        usual = self.pricing.payoffs(frame)
        payoffs = [offer._payoffs(usual, frame) for offer in self.offers]
        for offer, each in zip(self.offers, payoffs, strict=True):
            if harmed := int(np.sum(each.rates["accept_rate"] < 0)):
                warn(
                    f"The acceptance rate of {offer.name!r} is negative for "
                    f"{counted(harmed, 'customer')}, who will not get it."
                )
        return payoffs
