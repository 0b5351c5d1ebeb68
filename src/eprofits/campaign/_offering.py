"""The economics and offers of a plan, and the columns that they read."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Floats
from eprofits._money import Money
from eprofits._text import counted, fold, listing, months_text
from eprofits._validation import as_amounts, as_numbers
from eprofits.data._headers import same_header
from eprofits.data.infer._data_checks import unused
from eprofits.data.infer._role_resolution import with_column
from eprofits.diagnostics import InputError, unknown
from eprofits.economics._economics import with_context
from eprofits.economics._horizon import Horizon
from eprofits.economics._limits import USUAL, Limits
from eprofits.economics._offer import Offer, given_offers
from eprofits.economics._potential_outcomes import PotentialOutcomes
from eprofits.economics._unit_economics import UnitEconomics, negative_values
from eprofits.experiment._experiment import by_arm
from eprofits.io._lazy_frames import OWN
from eprofits.io._partitioned_frame import PartitionedFrame
from eprofits.metrics._payoffs import Payoffs
from eprofits.models._score_scale import ScoreScale
from eprofits.response._uplift import RISK, WORTH, UpliftModel
from eprofits.run._run import Run
from eprofits.settings._campaigns import PlanSettings
from eprofits.settings._economics import BOUNDS, USUAL_MONTHS, Assumptions

_SHIFTED = 0.25  # a share of the customers; leaving out a table's churners moves fewer


@dataclass(frozen=True)
class Offering:
    pricing: UnitEconomics
    offers: list[Offer]
    named: Sequence[Offer]  # as the user gave them, if any
    score: str | None
    numbers: dict[str, str]  # the columns that no customer may lack, with their roles
    others: list[str]
    said: Sequence[str] = ()  # what the plan takes from its run, for the verdict
    calibrated: Callable[[Floats], Floats] | None = None  # if the run calibrated the score

    @classmethod
    def of(cls, run: Run, settings: PlanSettings) -> Self:
        given, changes = given_offers(settings.offers), dict(settings.economics)
        said = list[str]()
        if responder := run.responder:
            given = _tried(given, responder)
            idle = "`accept_rate=` has no effect, because the experiment measured the response."
            diagnostics.uncoded(*[idle] * ("accept_rate" in changes))
        else:
            given, said = _as_judged(given, run.limits, settings)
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
        if changes or period.window != economics._context.horizon.window:
            economics = run.economics_with(changes, period)
        economics = with_context(economics, horizon=period)
        if economics.lifetime_months is None and economics.clv is None:
            # One step of a curve is noise for one customer, and a list would pick that noise.
            economics.lifetime_months = USUAL_MONTHS
        worth = responder and responder.worth
        diagnostics.uncoded(
            *(each for each in unused(economics) if each not in run.judged.warnings and not worth)
        )
        offers = [one._renamed(spelt) for one in given or [USUAL]]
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
        calibrated = None
        for name in same_header(score, run.scales)[:1]:
            calibrated = partial(_calibrated, name, run.scales[name])
            said.append(f"The run's calibration turns {name!r} into churn probabilities.")
        return cls(pricing, offers, given, score, numbers, others, said, calibrated)

    def scores(self, frame: pl.DataFrame) -> pl.Series:
        """The score column, as probabilities."""
        name, values = f"Score {self.score!r}", frame[str(self.score)]
        if self.calibrated:
            return pl.Series(values.name, self.calibrated(as_amounts(name, values)))
        remedy = (
            "Probabilities are needed, so divide percentages by 100. For scores on another scale, "
            "plan from a run of evaluate that calibrated this column."
        )
        return pl.Series(values.name, as_numbers(name, values, None, 0, 1, remedy))

    def columns(self, rows: PartitionedFrame) -> list[str]:
        """Those that payoffs come from, with any values that were worked out in advance."""
        known = {*self.numbers, *self.pricing.columns}
        return [name for name in rows.columns if name in known or name.startswith(f"{OWN}stake")]

    def payoffs(
        self, frame: pl.DataFrame, outcomes: PotentialOutcomes | None = None, rows: Any = None
    ) -> list[Payoffs]:
        """``outcomes`` are an experiment's, if there was one, and ``rows`` the frame's in those."""
        usual = self.pricing.payoffs(frame)
        if outcomes is None:
            return [offer._payoffs(usual, frame) for offer in self.offers]
        own = PotentialOutcomes(outcomes.amount[rows], outcomes.kept[rows])
        return own.payoffs(usual, self.offers, frame)

    def priced(
        self, rows: PartitionedFrame, outcomes: PotentialOutcomes | None
    ) -> Iterator[tuple[slice, list[Payoffs]]]:
        """Each batch's payoffs. The warnings count all the batches, so they come last."""
        money, negative, harmed = self.pricing.valuation.money, 0, np.zeros(len(self.offers), int)
        for span, below, payoffs in rows.map_batches(
            lambda frame, span: (span, frame[money] < 0, self.payoffs(frame, outcomes, span)),
            self.columns(rows),
        ):
            negative += int(below.sum())
            harmed += [np.sum(each.rates["accept_rate"] < 0) for each in payoffs]
            yield span, payoffs
        if negative:
            diagnostics.emit(negative_values(money, negative))
        for offer, count in zip(self.offers, harmed.tolist(), strict=True):
            if count and outcomes is None:
                diagnostics.uncoded(
                    f"The acceptance rate of {offer.name!r} is negative for "
                    f"{counted(count, 'customer')}, who will not get it."
                )


def _as_judged(
    given: list[Offer], judged: Limits, settings: PlanSettings
) -> tuple[list[Offer], list[str]]:
    """The run's offers, unless others are given. Its budget is not carried over, since what is
    spent should be decided for each campaign."""
    if judged.budget is not None and settings.budget is None:
        diagnostics.uncoded(
            f"The run ranked its models under a budget of "
            f"{Money(settings.currency).exact(judged.budget)}, but this plan has no budget, so it "
            "may spend far more. Pass `budget=` to keep to one."
        )
    elif judged.budget is not None and settings.budget_on != judged.budget_on:
        diagnostics.uncoded(
            f"The run's budget capped the {judged.budget_on} spend, but this plan's caps the "
            f"{settings.budget_on} spend. Set `budget_on=` to {judged.budget_on} to match it."
        )
    if given or not judged.named:
        return given, []
    for rate in (each for each in settings.economics if not judged.reads(each)):
        diagnostics.uncoded(
            f"`{rate}=` has no effect, because each of the run's offers has its own terms."
        )
    names = listing([each.name for each in judged.named])
    return judged.named, [f"No offer was named, so the plan takes those of its run: {names}."]


def _calibrated(name: str, scale: ScoreScale, scores: Floats) -> Floats:
    # A few customers differ from any distribution by chance.
    if scale.shift(scores) > _SHIFTED + len(scores) ** -0.5:
        diagnostics.uncoded(
            f"{name!r} is spread very differently from when it was calibrated. Its median is "
            f"{np.median(scores):.4g}, and was {np.median(scale.quantiles):.4g}. If its scale or "
            "its model has changed, the probabilities are wrong, so run evaluate again."
        )
    return scale(scores)


def _tried(given: list[Offer], responder: UpliftModel) -> list[Offer]:
    """The experiment's offers, or those of them that are named, with any new terms."""
    known = {each.name: each for each in responder.offers}
    named = by_arm(given, list(known)).items()
    return [known[name]._with(offer) for name, offer in named] or responder.offers


def _period(run: Run, settings: PlanSettings) -> Horizon:
    label, window = run.economics._context.horizon, settings.window
    period = label if label.window else None
    months = label.window or 0
    if period and run.forecaster and (window or settings.horizon not in (None, period.months or 0)):
        raise InputError(
            f"This run learnt from a history who leaves within {months_text(months)}, so "
            f"leave out `{'window' if window else 'horizon'}=`. For another period, compare again "
            "with that horizon."
        )
    if period and window not in (None, period.window):
        raise InputError(
            f"`window=` is {window:g}, but the run's label covers {months_text(months)}. "
            "Leave it out, and set `horizon=` to plan for another number of months."
        )
    if window and not period and run.dates.start:
        raise InputError(
            "This run counted each churner's tenure up to the day that they left, and a window "
            "needs it on the window's first day. Make the run again with `window=`."
        )
    period = period or Horizon.of_label(window)
    return replace(period, months=settings.horizon or period.window)
