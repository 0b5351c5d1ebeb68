"""The economics and offers of a plan, and the columns that they read."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import polars as pl

from eprofits._inputs import InputError, counted, fold, months_text, unknown
from eprofits.metrics._payoffs import Payoffs
from eprofits.settings._commands import PlanSettings
from eprofits.settings._economics import BOUNDS, USUAL_MONTHS, Assumptions
from eprofits.study.storage._saved_run import Run
from eprofits.tables._oddities import unused
from eprofits.tables._settling import with_column
from eprofits.value._offer import Offer
from eprofits.value._period import Period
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
        changes |= {k: spelt(v) for k, v in changes.items() if k in BOUNDS and type(v) is str}
        if "retention" in changes:
            changes["retention"] = with_column(changes["retention"], run.learnt.columns)
        period = _period(run, settings)
        if changes or (period and not economics._period):
            economics = run.economics_with(changes, period)
        economics = copy(economics)._over(period)
        if economics.lifetime_months is None and economics.clv is None:
            # One step of a curve is noise for one customer, and a list would pick that noise.
            economics.lifetime_months = USUAL_MONTHS
        warn(*(each for each in unused(economics) if each not in run.judged.warnings))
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


def _period(run: Run, settings: PlanSettings) -> Period | None:
    period, window = run.economics._period, settings.window
    if period and run.forecaster and (window or settings.horizon not in (None, period.horizon)):
        raise InputError(
            f"This run learnt from a history who leaves within {months_text(period.horizon)}, so "
            f"leave out `{'window' if window else 'horizon'}=`. For another period, compare again "
            "with that horizon."
        )
    if period and window not in (None, period.window):
        raise InputError(
            f"`window=` is {window:g}, but the run's label covers {months_text(period.window)}. "
            "Leave it out, and set `horizon=` to plan for another number of months."
        )
    if window and not period and run.dates.start:
        raise InputError(
            "This run counted each churner's tenure up to the day that they left, and a window "
            "needs it on the window's first day. Make the run again with `window=`."
        )
    period = period or Period.of(window)
    return period and replace(period, horizon=settings.horizon or period.window)
