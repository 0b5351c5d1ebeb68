"""A response that an experiment measured: who responds to each offer, and who was ever tried."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Bools, Floats, Indices
from eprofits._text import fold, listing, months_text
from eprofits.data._ids import ID
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.economics._audience import for_audiences
from eprofits.economics._economics import Economics, unit_economics
from eprofits.economics._horizon import Horizon
from eprofits.economics._offer import Offer, OfferTerms, full_terms, override_terms
from eprofits.economics._potential_outcomes import PotentialOutcomes
from eprofits.economics._unit_economics import DefaultTerms
from eprofits.economics._valuation import Valuation
from eprofits.io._partitioned_frame import PartitionedFrame
from eprofits.metrics._payoffs import Payoffs
from eprofits.models import ResponseModel
from eprofits.response._acceptance_effects import SMALL_HOLDOUT
from eprofits.response._belief import PRIOR_SPREAD, BelievedRate, Z
from eprofits.response._key_assumption import worth_needed
from eprofits.response._offer_response import (
    ChosenOffers,
    Evidence,
    Explanation,
    MeasuredRate,
    OfferRequest,
    PlanFacts,
    RememberedOutcome,
)
from eprofits.risk._risk_model import RISK, RiskForecast, log_odds
from eprofits.settings._economics import Unstated

LEARNT = "learnt"  # the name of this model, and of the policy that follows it
GROUPS_NOT_ALIKE = "groups-not-alike"  # the code of a doubt under which nothing is planned
_LEAST_EVIDENCE = 0.05  # the least share of an experiment that a model's effects rest on
_MANY_UNTRIED = 0.05  # of the contacted. Every column has a few customers past its ends.


@dataclass(frozen=True)
class TriedValues:
    """The values of one column among the customers who could get an offer."""

    levels: Sequence[str] | None = None  # folded, if it is text
    low: float = -np.inf
    high: float = np.inf

    @classmethod
    def among(cls, values: pl.Series) -> Self:
        """A range leaves out the few furthest customers, who show nothing about their kind."""
        values = values.drop_nulls()
        if not values.dtype.is_numeric() or values.is_empty():
            return cls(levels=sorted({fold(level) for level in values.unique()}))
        low, high = np.quantile(values.to_numpy(), [0.002, 0.998], method="nearest").tolist()
        return cls(low=low, high=high)

    def outside(self, values: pl.Series) -> Bools:
        if self.levels is None:
            outside = ~values.cast(pl.Float64).is_between(self.low, self.high)
        else:
            text = values.cast(pl.String)
            new = [level for level in text.drop_nulls().unique() if fold(level) not in self.levels]
            outside = text.is_in(new)
        return outside.fill_null(False).to_numpy()


@dataclass(frozen=True)
class EffectErrors:
    """How surely an experiment measured its offers."""

    by_offer: Sequence[float] = ()  # the standard error of the mean effect
    control_outcome: float = 0.0  # the share who churned, or the mean outcome
    share_worth_contacting: float = 1.0

    def of_customers(self, offer: int, outcome_alone: Floats, varies: bool) -> Floats:
        """The standard error of the effect on customers who have this outcome if left alone.

        An effect that ``varies`` between kinds of customer rests only on those of the kinds chosen.
        """
        error = self.by_offer[offer]
        if varies:
            error /= np.sqrt(max(self.share_worth_contacting, _LEAST_EVIDENCE))
        if self.control_outcome <= 0:
            return np.full(len(outcome_alone), error)
        return error * np.abs(outcome_alone) / self.control_outcome


@dataclass(frozen=True)
class UpliftModel:
    """Each customer's outcome under each offer of an experiment, and under none."""

    inputs: list[str]  # which may include RISK
    offers: list[Offer]
    outcome: str | None  # its column, unless it is churn
    months: float | None = None  # the horizon of the lists that it learnt from
    doubt: Diagnostic | None = None  # what a plan must say beside its forecast
    # Of the outcome, and then of its being above zero, where that is another matter.
    models: Sequence[ResponseModel] = ()
    always_positive: bool = False  # every outcome was above zero
    tried: Sequence[dict[str, TriedValues]] = ()  # by offer, and then by input
    errors: EffectErrors = field(default_factory=EffectErrors)

    def fit(
        self,
        frame: pl.DataFrame,
        y: Floats,
        arm: Indices,
        chance: Floats,
        groups: Indices,
        seed: int,
    ) -> Self:
        """Return it fitted. ``y`` is churn, or else the outcome."""
        X = self._matrix(frame)
        positive = (y > 0).astype(np.float64)
        targets = [y]
        if not positive.all() and (y != positive).any():
            targets.append(positive)
        models = [
            ResponseModel(random_state=seed).fit(X, target, arm, chance, groups)
            for target in targets
        ]
        tried = []
        for chance_of_offer in chance[:, 1:].T:
            customers = frame.filter(chance_of_offer > 0)
            tried.append({name: TriedValues.among(customers[name]) for name in self.inputs})
        return replace(self, models=models, always_positive=bool(positive.all()), tried=tried)

    def outcomes(self, frame: pl.DataFrame, varying: bool = True) -> PotentialOutcomes:
        """Unless ``varying``, each offer has one measured rate for everyone."""
        X = self._matrix(frame)
        predictions = [
            model.predict_outcomes(X) if varying else model._average_outcomes(X)  # noqa: SLF001
            for model in self.models
        ]
        if self.outcome is None:
            stays = 1 - predictions[0]
            return PotentialOutcomes(amount=stays, kept=stays)
        kept = np.ones_like(predictions[0]) if self.always_positive else predictions[-1]
        return PotentialOutcomes(amount=predictions[0], kept=kept)

    @property
    def reads_risk(self) -> bool:
        return RISK in self.inputs

    @property
    def features(self) -> list[str]:
        return [name for name in self.inputs if name != RISK]

    @property
    def levels(self) -> set[str]:
        return {name for name, values in self.tried[0].items() if values.levels is not None}

    def complete_horizon(self, asked: Horizon, default: float | None, run: Valuation) -> Horizon:
        """It forecasts over the time that it was measured for, named or not."""
        return asked

    def remembered_outcome(self, economics: Economics) -> RememberedOutcome:
        if self.outcome is None:
            return RememberedOutcome()
        scale = unit_economics(economics).valuation.context.scale
        value = None if scale is None else scale.factor
        return RememberedOutcome(name=self.outcome, value=value, margin=economics.margin)

    def check_score(self) -> None:
        if not self.reads_risk:
            raise InputError(
                "This run predicts churn from its experiment, so leave out `score=`.",
                code="score-not-used",
            )

    def horizon(self, months: float | None, window: float | None, run: Valuation) -> float | None:
        """An effect was measured over one period, and cannot be stretched to another."""
        measured = self.months or run.window
        is_stretched = measured is not None and months not in (None, measured)
        if is_stretched or window not in (None, run.window):
            period = months_text(measured) if measured else "the period of its outcomes"
            raise InputError(
                f"This run measured its offers over {period}, so it cannot forecast their effect "
                "over another period.",
                code="fixed-horizon",
                hint=f"Leave out `{'window' if window else 'horizon'}=`.",
            )
        return measured

    def choose_offers(self, request: OfferRequest) -> ChosenOffers:
        """The experiment's offers, or those of them that are named, with any new terms."""
        tested = {offer.name: offer for offer in self.offers}
        named = match_offers_to_arms(request.offers, list(tested))
        if not isinstance(request.overrides.get("accept_rate"), Unstated | None):
            diagnostics.warn(
                "unused-option",
                "`accept_rate=` has no effect, because the experiment measured the response.",
            )
        offers = [override_terms(tested[name], offer) for name, offer in named.items()]
        return ChosenOffers(
            offers or self.offers, budget=request.budget, budget_on=request.budget_on, notes=[]
        )

    def guesses(self, offers: list[Offer], terms: DefaultTerms) -> list[str]:
        return []

    def updated(self, evidence: Evidence, use_measured_rates: bool) -> "UpliftModel":
        """Later campaigns count only once ``learn`` has been run on them."""
        return self

    def predict(
        self, rows: PartitionedFrame, risk: RiskForecast, offers: list[Offer], terms: DefaultTerms
    ) -> "UpliftEffects":
        if self.doubt is not None and self.doubt.code == GROUPS_NOT_ALIKE:
            raise InputError(self.doubt.message, code=GROUPS_NOT_ALIKE, hint=self.doubt.hints)
        arms = [0, *(1 + self.place_of(offer) for offer in offers)]
        amount = np.empty((len(rows), len(arms)))
        kept = np.empty((len(rows), len(arms)))

        def predict_batch(frame: pl.DataFrame, span: slice) -> tuple[slice, PotentialOutcomes]:
            return span, self.outcomes(self.with_inputs(frame, risk.probability[span]))

        # The id keeps a frame's length where there are no features.
        for span, batch in rows.map_batches(predict_batch, [ID, *self.features]):
            amount[span] = batch.amount[:, arms]
            kept[span] = batch.kept[:, arms]
        outcomes = PotentialOutcomes(amount, kept)
        measured_risk = RiskForecast(
            probability=outcomes.risk,
            model=LEARNT,
            source="the experiment",
            model_churners=float(outcomes.risk.sum()),
            curve_churners=risk.curve_churners,
            doubt=self.doubt,
        )
        return UpliftEffects(
            model=self,
            outcomes=outcomes,
            risk=measured_risk,
            input_risk=risk.probability,
            offers=offers,
            terms=terms,
        )

    def place_of(self, offer: Offer) -> int:
        return [tested.name for tested in self.offers].index(offer.name)

    def untried(self, offer: Offer, inputs: pl.DataFrame) -> dict[str, Bools]:
        """By input, who has a value on which the offer was not tested."""
        tried = self.tried[self.place_of(offer)]
        return {name: values.outside(inputs[name]) for name, values in tried.items()}

    def with_inputs(self, frame: pl.DataFrame, risk: Floats) -> pl.DataFrame:
        return frame.with_columns(log_odds(risk)) if self.reads_risk else frame

    def _matrix(self, frame: pl.DataFrame) -> Any:
        return frame[self.inputs] if self.inputs else np.zeros((len(frame), 1))


@dataclass(frozen=True)
class UpliftEffects:
    """An uplift model's predictions for today's customers."""

    model: UpliftModel
    outcomes: PotentialOutcomes
    risk: RiskForecast  # by the uplift model
    input_risk: Floats  # by the risk model behind the lists that it learnt from
    offers: list[Offer]
    terms: DefaultTerms

    @property
    def outcome(self) -> str | None:
        return self.model.outcome

    @property
    def offer_terms(self) -> list[OfferTerms]:
        return [full_terms(offer, self.terms, accept_rate=None) for offer in self.offers]

    @property
    def believed_rates(self) -> list[BelievedRate]:
        return []

    @property
    def measured_rates(self) -> list[MeasuredRate]:
        return []

    def payoffs(self, default: Payoffs, frame: pl.DataFrame, rows: Any) -> list[Payoffs]:
        by_offer = self.outcomes.take(rows).payoffs(default, self.offers, frame)
        return for_audiences(self.offers, by_offer, frame)

    def hoped_payoffs(self, payoffs: list[Payoffs], rows: Any) -> list[Payoffs] | None:
        return None

    def profit_shift(
        self, listed: pl.DataFrame, rows: Indices, payoffs: list[Payoffs], given: Bools
    ) -> tuple[float, float]:
        outcomes = self.outcomes.take(rows)
        model = self.model
        alone = outcomes.amount[:, 0] if self.outcome else outcomes.risk
        varies = bool(model.inputs) and model.models[0].variation_ > 0
        inputs = model.with_inputs(listed, self.input_risk[rows])
        half_widths = []
        for offer, priced in zip(self.offers, payoffs, strict=True):
            error = model.errors.of_customers(model.place_of(offer), alone, varies)
            # Nothing was measured of customers unlike those who were tried.
            for outside in model.untried(offer, inputs).values():
                error = np.where(outside, np.maximum(error, PRIOR_SPREAD * np.abs(alone)), error)
            half_widths.append(Z * error * outcomes.worth_of_effect(priced))
        half_width = float(np.array(half_widths)[given].sum())
        return -half_width, half_width

    def warn_of_harm(self, harmed: Sequence[int]) -> None:
        """Finding those whom an offer drives away is what the model is for."""

    def warn_of_small_holdout(self) -> None:
        if self.outcome is None:
            diagnostics.emit(SMALL_HOLDOUT)

    def warn_of_extrapolation(self, listed: pl.DataFrame, rows: Indices, given: Bools) -> None:
        inputs = self.model.with_inputs(listed, self.input_risk[rows])
        for offer, gets_it in zip(self.offers, given, strict=True):
            if not gets_it.any():
                continue
            untried = {}
            for name, outside in self.model.untried(offer, inputs.filter(gets_it)).items():
                if outside.mean() > _MANY_UNTRIED:
                    untried["churn risk" if name == RISK else name] = outside
            if untried:
                share = np.any(list(untried.values()), axis=0).mean()
                diagnostics.warn(
                    "untried-customers",
                    f"{share:.0%} of the customers who get {offer.name!r} have values of "
                    f"{listing(untried, 4)} outside the range on which the experiment tested that "
                    "offer, so their response is a guess, and the interval is wider for it.",
                    hint="To measure it, set `explore=`, which gives a share of the offers at "
                    "random.",
                )

    def break_even_accept_rate(self, risk: Floats, payoffs: list[Payoffs], given: Bools) -> None:
        return None

    def realised_gains(self, payoffs: list[Payoffs], left: Bools) -> None:
        return None

    def explain(self, facts: PlanFacts) -> Explanation:
        months = f", which is {months_text(facts.horizon)}" if facts.horizon else ""
        period = (
            "How customers respond was measured in an experiment, and the forecast covers as long "
            f"a time as that experiment's outcomes did{months}."
        )
        assumptions = [
            "Each customer's risk, and their response to each offer, come from the experiment.",
            *facts.value_assumptions,
        ]
        instead_of_audit = None
        if self.outcome:
            instead_of_audit = (
                "To measure what the campaign earned, run learn on the list and its outcomes."
            )
            assumptions.append(
                f"On the list, 'churn_probability' is the chance that {self.outcome!r} is zero "
                "without an offer, and 'clv' is the margin on it when it is not."
            )
        return Explanation(
            period=[period],
            cautions=[],
            doubt="the experiment's error in measuring the response",
            key_assumption=worth_needed(facts.profit, facts.spend),
            assumptions=assumptions,
            instead_of_audit=instead_of_audit,
        )


def match_offers_to_arms(offers: Sequence[Offer], arms: Sequence[str]) -> dict[str, Offer]:
    """Each of the offers, under the name of its arm."""
    arm_named = {fold(arm): arm for arm in arms}
    matched = {}
    for offer in offers:
        arm = arm_named.get(fold(offer.name))
        if arm is None:
            raise InputError(
                f"The offer {offer.name!r} matches no group of the experiment, whose offers are "
                f"{listing(arms)}.",
                code="offer-not-in-experiment",
                hint="Give each offer the name that it has in the data.",
            )
        if offer.accept_rate is not None:
            diagnostics.warn(
                "unused-option",
                f"The acceptance rate of {arm!r} is not used, as the experiment measures it.",
            )
        matched[arm] = replace(offer, name=arm, accept_rate=None)
    return matched
