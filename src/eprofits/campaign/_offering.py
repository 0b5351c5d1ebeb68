"""The economics and offers of a plan, and the columns that they read."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import polars as pl

from eprofits._inputs import InputError, counted, fold, months_text, unknown
from eprofits.experiment._experiment import by_arm, given_offers
from eprofits.metrics._payoffs import Payoffs
from eprofits.settings._campaigns import PlanSettings
from eprofits.settings._economics import BOUNDS, USUAL_MONTHS, Assumptions
from eprofits.study.storage._saved_run import Run
from eprofits.study.training._responder import RISK, WORTH, Responder
from eprofits.tables._oddities import unused
from eprofits.tables._settling import with_column
from eprofits.value._offer import Offer
from eprofits.value._outcomes import Outcomes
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
        given, changes = given_offers(settings.offers), dict(settings.economics)
        if responder := run.responder:
            given = _tried(given, responder, warn)
            idle = "`accept_rate=` has no effect, because the experiment measured the response."
            warn(*[idle] * ("accept_rate" in changes))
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
        worth = responder and responder.worth
        warn(*(each for each in unused(economics) if each not in run.judged.warnings and not worth))
        offers = [one._renamed(spelt) for one in given or [Offer("default")]]
        pricing = economics._pricing
        scored = not run.model and (not responder or RISK in responder.features)
        if settings.score and not scored:
            raise InputError("This run predicts churn from its experiment, so leave out `score=`.")
        score = spelt(settings.score or run.winner) if scored else None
        numbers = pricing.numbers | ({score: "score"} if score else {})
        numbers |= {name: "offer" for one in offers for name in one._columns().values()}
        # The model's calibration reads the run's own economics.
        others = [*pricing.columns, *(run.economics._pricing.columns if run.model else ())]
        others += responder.features if responder else []
        numbers |= {worth.column: "revenue"} if worth and worth.column else {}
        # These are worked out, and not read.
        numbers = {name: role for name, role in numbers.items() if name != WORTH}
        others = [name for name in others if name not in (WORTH, RISK)]
        return cls(pricing, offers, given, score, numbers, others)

    def scores(self, frame: pl.DataFrame) -> pl.Series:
        return frame[str(self.score)]

    def payoffs(
        self, frame: pl.DataFrame, outcomes: Outcomes | None, warn: Callable[..., None]
    ) -> list[Payoffs]:
        """``outcomes`` are those that an experiment predicts, if there was one."""
        money = self.pricing.valuation.money
        if negative := int((frame[money] < 0).sum()):
            warn(negative_values(money, negative))
        usual = self.pricing.payoffs(frame)
        if outcomes is not None:
            return outcomes.payoffs(usual, self.offers, frame)
        payoffs = [offer._payoffs(usual, frame) for offer in self.offers]
        for offer, each in zip(self.offers, payoffs, strict=True):
            if harmed := int(np.sum(each.rates["accept_rate"] < 0)):
                warn(
                    f"The acceptance rate of {offer.name!r} is negative for "
                    f"{counted(harmed, 'customer')}, who will not get it."
                )
        return payoffs


def _tried(given: list[Offer], responder: Responder, warn: Callable[..., None]) -> list[Offer]:
    """The experiment's offers, or those of them that are named, with any new terms."""
    known = {each.name: each for each in responder.offers}
    named = by_arm(given, list(known), warn).items()
    return [known[name]._with(offer) for name, offer in named] or responder.offers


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
