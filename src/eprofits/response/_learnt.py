"""Learnt effects: each offer starts from what was believed, and every campaign moves it."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl

from eprofits._arrays import Bools, Floats, Indices, blocks
from eprofits._text import counted, joined
from eprofits._threads import map_in_threads, threads_for
from eprofits.data._ids import ID
from eprofits.io._partitioned_frame import PartitionedFrame
from eprofits.metrics._payoffs import Payoffs
from eprofits.response._acceptance import Acceptance
from eprofits.response._acceptance_effects import AcceptanceEffects
from eprofits.response._belief import BelievedRate, RateBelief, RateSource
from eprofits.response._offer_response import (
    OTHER_OFFER,
    Evidence,
    Explanation,
    Followed,
    LastingShare,
    PlanFacts,
)
from eprofits.response._posterior import Posterior, Trials, fit_posterior
from eprofits.response._traits import Traits
from eprofits.response._wear import place_in_course

# An offer is judged as if it kept this many standard deviations more than is expected, so that it
# is tried in proportion to the doubt. Drawing a rate for each customer instead (Thompson sampling)
# fills the list with those whose draws were lucky, and earns less.
_OPTIMISM = 0.4
_RISK = "churn probability"  # as a trait
_MOST_TRIALS = 200_000
_CHANGE = 1.25  # times stronger or weaker, from which the verdict speaks of a change
_SURE = 0.9  # the chance from which the verdict speaks of a group


@dataclass(frozen=True)
class LearntOffers:
    """The posterior of some offers' effects, and the traits that it is written in."""

    traits: Traits
    posterior: Posterior
    usual_traits: Floats  # offer by trait: those of the average customer who was given it
    ages: Floats  # by offer: the months since it was first given

    @classmethod
    def fit(
        cls, followed: Followed, beliefs: Sequence[RateBelief], usable: Collection[str]
    ) -> Self:
        """``usable`` are the inputs that will be known of the customers to predict for."""
        is_trial = pl.col("is_controlled") & (pl.col("control") | (pl.col("arm") != OTHER_OFFER))
        places = followed.rows.select(is_trial).to_series().arg_true()
        places = places.gather_every(len(places) // _MOST_TRIALS + 1)
        rows = followed.rows[places]
        inputs = followed.inputs[places].with_columns(rows["churn_probability"].alias(_RISK))
        traits = Traits.of(inputs, [*usable, _RISK])
        trials = Trials(
            offer=rows["arm"].to_numpy(),
            contacted=~rows["control"].to_numpy(),
            campaign=rows["campaign"].to_numpy(),
            expected=1 - (1 - rows["churn_probability"].to_numpy()) ** rows["share"].to_numpy(),
            left=rows["left"].to_numpy(),
            traits=traits.read(inputs),
            months_ago=rows["months_ago"].to_numpy(),
            states=traits.states,
        )
        usual_traits = np.zeros((len(beliefs), trials.traits.shape[1]))
        ages = np.zeros(len(beliefs))
        for offer, usual in enumerate(usual_traits):
            is_given = trials.offer == offer
            ages[offer] = rows["months_ago"].to_numpy()[is_given].max(initial=0)
            in_states = trials.traits[is_given, : traits.states]
            usual[: traits.states] = in_states.sum(axis=0) / max(len(in_states), 1)
        moments = [(float(belief.mean), belief.standard_deviation) for belief in beliefs]
        return cls(traits, fit_posterior(trials, moments), usual_traits, ages)

    def read_traits(self, frame: pl.DataFrame, risk: Floats) -> Floats:
        return self.traits.read(frame.with_columns(pl.Series(_RISK, risk)))

    def belief(self, offer: int, lasting: float) -> RateBelief:
        """That for the average listed customer."""
        rates = _lasting(self.posterior.rates(offer, self.usual_traits[[offer]]), lasting)
        return RateBelief(round(float(rates.mean()), 3), RateSource.AUDITS, float(rates.std()))

    def works_better_where(self, offer: int) -> list[str]:
        """The groups for which that is nearly sure."""
        is_sure = self.posterior.in_play[offer, 1:] >= _SURE
        raises_churn = self.posterior.effects[offer, :, 1:].mean(axis=0) > 0
        return [
            trait.describe(is_high=not raises_churn[place])
            for place, trait in enumerate(self.traits.traits)
            if is_sure[place]
        ]

    def trend(self, offer: int) -> str | None:
        """Whether it nearly surely works "better" or "worse" than it did at first."""
        strengths = self.posterior.strengths[offer]
        change = strengths[:, 0] / strengths[:, place_in_course(self.ages[offer])]
        helps = self.posterior.rates(offer, self.usual_traits[[offer]]).mean() > 0
        if np.mean(change > _CHANGE) >= _SURE:
            return "better" if helps else "worse"
        if np.mean(change < 1 / _CHANGE) >= _SURE:
            return "worse" if helps else "better"
        return None

    def findings(self, offer: int, name: str) -> list[str]:
        sentences = []
        if groups := self.works_better_where(offer):
            sentences.append(f"The offer {name!r} works better where {joined(groups)}.")
        if trend := self.trend(offer):
            change = "better" if trend == "better" else "less well"
            sentences.append(f"The offer {name!r} works {change} than it did at first.")
        return sentences


def _lasting(rates: Floats, share: float) -> Floats:
    """Those who are kept only for a while count for little. Harm counts in full."""
    if share == 1:
        return rates
    return np.where(rates > 0, share * rates, rates)


@dataclass(frozen=True, kw_only=True)
class LearntEffects(AcceptanceEffects):
    """Offers that campaigns have tried have a rate for each customer. The others have a belief."""

    learnt: LearntOffers | None
    lasting: dict[int, LastingShare]  # by the place of each offer that was tried
    means: dict[int, Floats]  # of each customer's rate
    spreads: dict[int, Floats]
    evidence: dict[int, str]  # how much there is, in words

    @property
    def believed_rates(self) -> list[BelievedRate]:
        rates = super().believed_rates
        for place in self.means:
            assert self.learnt is not None
            rates[place] = replace(
                rates[place],
                works_better_where=self.learnt.works_better_where(place),
                trend=self.learnt.trend(place),
            )
        return rates

    def payoffs(self, default: Payoffs, frame: pl.DataFrame, rows: Any) -> list[Payoffs]:
        by_offer = super().payoffs(default, frame, rows)
        for place, means in self.means.items():
            by_offer[place] = by_offer[place].at(accept_rate=means[rows])
        return by_offer

    def hoped_payoffs(self, payoffs: list[Payoffs], rows: Any) -> list[Payoffs] | None:
        hoped = list(payoffs)
        for place, belief in enumerate(self.beliefs.values()):
            if isinstance(belief.mean, str):  # the user's own rates, which nothing can move
                continue
            spread = (
                self.spreads[place][rows] if place in self.spreads else belief.standard_deviation
            )
            rate = np.minimum(payoffs[place].rates["accept_rate"] + _OPTIMISM * spread, 1)
            hoped[place] = payoffs[place].at(accept_rate=rate)
        return hoped

    def profit_shift(
        self, listed: pl.DataFrame, rows: Indices, payoffs: list[Payoffs], given: Bools
    ) -> tuple[float, float]:
        of_untried = given.copy()
        of_untried[list(self.means)] = False
        low, high = super().profit_shift(listed, rows, payoffs, of_untried)
        if self.learnt is None:
            return low, high
        risk = self.risk.probability[rows]
        traits = self.learnt.read_traits(listed, risk)
        saved = np.zeros(self.learnt.posterior.effects.shape[1])  # by draw
        lows = [low]
        highs = [high]
        for place, lasting in self.lasting.items():
            at_stake = risk * (payoffs[place].clv - payoffs[place].offer) * given[place]
            kept_for_now = 0.0
            for block in blocks(len(rows)):
                rates = self.learnt.posterior.rates(place, traits[block])
                saved += at_stake[block] @ _lasting(rates, lasting.estimate)
                kept_for_now += at_stake[block] @ rates.clip(0).mean(axis=1)
            lows.append(kept_for_now * (lasting.estimate - lasting.low))
            highs.append(kept_for_now * (lasting.high - lasting.estimate))
        below, above = np.quantile(saved - saved.mean(), [0.025, 0.975])
        return -math.hypot(below, *lows), math.hypot(above, *highs)

    def warn_of_harm(self, harmed: Sequence[int]) -> None:
        """Finding those whom an offer drives away is what the learning is for."""
        super().warn_of_harm([0 if place in self.means else n for place, n in enumerate(harmed)])

    def warn_of_small_holdout(self) -> None:
        """No single campaign has to show the effect, since they are all pooled."""

    def explain(self, facts: PlanFacts) -> Explanation:
        explanation = super().explain(facts)
        sentences = []
        for place, evidence in self.evidence.items():
            assert self.learnt is not None
            name = self.offers[place].name
            belief = self.beliefs[name]
            low, high = belief.interval(float(belief.mean))
            sentence = (
                f"After {evidence}, the offer {name!r} is believed to keep {belief.mean:z.0%} of "
                f"the would-be leavers on a typical earlier list, and very probably {low:z.0%} to "
                f"{high:z.0%}."
            )
            if self.lasting[place].estimate < 1:
                sentence += (
                    " It postpones leaving, so that counts only the "
                    f"{self.lasting[place].estimate:.0%} of its effect that lasts."
                )
            if name not in facts.offers_sent:
                sentence += " Nobody gets it now, because it does not pay or another pays better."
            elif name not in facts.offers_that_pay:
                sentence += " It is not expected to pay, and is given only to find out."
            sentences += [sentence, *self.learnt.findings(place, name)]
        if any(self.offers[place].name in facts.offers_sent for place in self.means):
            explanation = replace(explanation, doubt="the doubt about each customer's acceptance")
        return replace(explanation, learnt=sentences)

    def _acceptance(self, facts: PlanFacts) -> Acceptance:
        """The figures rest on the rates of this list's customers, who may be far from typical."""
        acceptance = super()._acceptance(facts)
        beliefs = dict(acceptance.beliefs)
        for name, rate in facts.offers_sent.items():
            if beliefs[name].source is RateSource.AUDITS:
                beliefs[name] = replace(beliefs[name], mean=round(rate, 3))
        return replace(acceptance, beliefs=beliefs)


def learn_effects(
    assumed: AcceptanceEffects, rows: PartitionedFrame, evidence: Evidence
) -> LearntEffects:
    """What the offers will do for today's customers, in the light of earlier campaigns."""
    offers = assumed.offer_terms
    beliefs = dict(assumed.beliefs)
    own_rates = [place for place, offer in enumerate(offers) if isinstance(offer.accept_rate, str)]
    followed = evidence.followed(offers).without_arms(own_rates)
    tried = _describe_evidence(followed)
    learnt = None
    lasting = {place: evidence.lasting_share(offers[place]) for place in tried}
    means = {place: np.empty(len(rows)) for place in tried}
    spreads = {place: np.empty(len(rows)) for place in tried}
    if tried:
        priors = [
            RateBelief(0.0) if place in own_rates else belief
            for place, belief in enumerate(beliefs.values())
        ]
        learnt = LearntOffers.fit(followed, priors, usable=rows.columns)
        _predict_rates(learnt, rows, assumed.risk.probability, lasting, means, spreads)
        for place in tried:
            beliefs[offers[place].name] = learnt.belief(place, lasting[place].estimate)
    return LearntEffects(
        risk=assumed.risk,
        offers=assumed.offers,
        terms=assumed.terms,
        beliefs=beliefs,
        learnt=learnt,
        lasting=lasting,
        means=means,
        spreads=spreads,
        evidence=tried,
    )


def _describe_evidence(followed: Followed) -> dict[int, str]:
    """For each offer that has been given beside a control group."""
    given = followed.rows.filter("is_controlled", ~pl.col("control"), pl.col("arm") != OTHER_OFFER)
    counts = given.group_by("arm").agg(pl.col("campaign").n_unique(), contacts=pl.len())
    return {
        arm: f"{counted(campaigns, 'campaign')} with {counted(contacts, 'contact')}"
        for arm, campaigns, contacts in counts.sort("arm").iter_rows()
    }


def _predict_rates(
    learnt: LearntOffers,
    rows: PartitionedFrame,
    risk: Floats,
    lasting: dict[int, LastingShare],
    means: dict[int, Floats],
    spreads: dict[int, Floats],
) -> None:
    """Fill in the mean of each customer's rate under each offer, and its spread above that."""

    def fill(frame: pl.DataFrame, span: slice, block: slice) -> None:
        traits = learnt.read_traits(frame[block], risk[span][block])
        for place, share in lasting.items():
            rates = _lasting(learnt.posterior.rates(place, traits), share.estimate)
            mean = rates.mean(axis=1)
            means[place][span][block] = mean
            # That an offer might do great harm is no reason to try it.
            above = (rates - mean[:, None]).clip(0)
            spreads[place][span][block] = np.sqrt(2 * np.square(above).mean(axis=1))

    # The id keeps a frame's length where there are no traits.
    columns = [ID, *(name for name in learnt.traits.columns if name != _RISK)]
    draws = learnt.posterior.effects.shape[1]
    for frame, span in rows.map_batches(lambda frame, span: (frame, span), columns):
        parts = blocks(len(frame), width=draws)
        list(map_in_threads(partial(fill, frame, span), parts, threads_for(len(frame))))
