"""What a ledger's campaigns show of their offers, including those that are still running."""

import datetime
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from eprofits.data._calendar import day_of
from eprofits.data._spells import Spells
from eprofits.data.billing._periods import State
from eprofits.data.history._columns import DECISION, STATE
from eprofits.economics._offer import INCENTIVE, OfferTerms
from eprofits.economics._time_units import DAYS_PER_MONTH
from eprofits.experiment._campaign_effect import estimate_effect
from eprofits.experiment._experiment import RANDOMISED_WITHIN, Experiment
from eprofits.experiment._postponement import (
    Postponement,
    estimate_postponement,
    stored_postponements,
)
from eprofits.ledger._contact_list import KEY
from eprofits.ledger._ledger import Campaign, Ledger
from eprofits.response._belief import AuditedRate
from eprofits.response._offer_response import OTHER_OFFER, Followed, LastingShare

_LEAST_DAYS = 7  # of a running campaign, before which its offers may not even have been sent
_LONGEST_PAUSE = 6  # months that count, since nobody tires of an offer that is not made
_MOST_UNKNOWN = 0.1  # the customers with no outcome, as a share of those who left


@dataclass(frozen=True)
class LedgerEvidence:
    ledger: Ledger
    spells: Spells | None  # of today's export, if it has dates
    day: datetime.date | None = None  # of the coming campaign

    @property
    def offers(self) -> list[OfferTerms]:
        """Each offer that the campaigns listed, with only the terms that tell it from others."""
        offers: list[OfferTerms] = []
        given = self.ledger.assignments(self.ledger.campaigns).select("campaign", "offer")
        for number, name in given.unique(maintain_order=True).iter_rows():
            campaign = self.ledger.numbered(number)
            if not any(known.name == name and _gave_the_same(campaign, known) for known in offers):
                offers.append(
                    OfferTerms(
                        name=name,
                        contact_cost=0,
                        contact_rate=0,
                        accept_rate=None,
                        capacity=None,
                        **_recorded_incentive(campaign, name),
                    )
                )
        return offers

    def listed(self, offers: Sequence[OfferTerms]) -> Followed:
        """The customers of every campaign, however new, without their outcomes."""
        return self._gather(offers, lambda campaign: self.ledger.assignments([campaign]))

    def followed(self, offers: Sequence[OfferTerms]) -> Followed:
        return self._gather(offers, lambda campaign: self._outcomes[campaign.campaign])

    def _gather(
        self, offers: Sequence[OfferTerms], rows_of: Callable[[Campaign], pl.DataFrame | None]
    ) -> Followed:
        campaigns = [past for past in self.ledger.campaigns if past.size]
        rows = []
        inputs = []
        for campaign in campaigns:
            outcomes = rows_of(campaign)
            if outcomes is None:
                continue
            places = {
                offer.name: place
                for place, offer in enumerate(offers)
                if _gave_the_same(campaign, offer)
            }
            months_ago = (
                self._months_to_come + (campaigns[-1].date - campaign.date).days / DAYS_PER_MONTH
            )
            arm = pl.col("offer").replace_strict(places, default=OTHER_OFFER, return_dtype=pl.Int64)
            rows.append(outcomes.with_columns(arm=arm, months_ago=months_ago))
            known = self.ledger.inputs(campaign)
            inputs.append(known[outcomes["place"]] if known.width else pl.DataFrame())
        return Followed.concat(rows, inputs)

    @cached_property
    def _months_to_come(self) -> float:
        """From the latest campaign to the coming one."""
        if self.day is None:
            return 1.0
        latest = [past for past in self.ledger.campaigns if past.size][-1]
        return min(max((self.day - latest.date).days / DAYS_PER_MONTH, 0), _LONGEST_PAUSE)

    @cached_property
    def _outcomes(self) -> dict[int, pl.DataFrame | None]:
        return {past.campaign: self._follow(past) for past in self.ledger.campaigns if past.size}

    def _follow(self, campaign: Campaign) -> pl.DataFrame | None:
        """Its customers, with whether they had "left" within the "share" of the horizon so far.

        An audit's outcomes come first, as a later export may have dropped those who left.
        """
        audited = self._audits.rows.filter(campaign=campaign.campaign)
        listed = self.ledger.assignments([campaign])
        if listed["control"].any():  # key accounts are unlike that group, so they teach nothing
            listed = listed.filter(pl.col("stratum") != KEY)
        if len(audited):
            outcomes = listed.join(audited.select("place", left="churned"), "place")
            outcomes = outcomes.with_columns(share=1.0)
        else:
            first_day = day_of(campaign.date)
            last_day = day_of(campaign.ends)
            if self.spells is None or self.spells.known_until < first_day + _LEAST_DAYS:
                return None
            until = min(last_day, self.spells.known_until)
            days = pl.repeat(first_day, len(listed), dtype=pl.Int32, eager=True)
            found = self.spells.follow(listed["customer"], days)
            has_left = (found["gone"] <= until).fill_null(False)
            outcomes = listed.with_columns(
                left=has_left.set(~found["has"], None),
                share=_share_over(self.ledger.inputs(campaign), listed, first_day, until, last_day),
            )
        # Those whom an export lacks are most likely the very ones who left.
        if outcomes["left"].null_count() > _MOST_UNKNOWN * int(outcomes["left"].sum()):
            return None
        is_controlled = pl.col("control").any().over(RANDOMISED_WITHIN)
        return outcomes.with_columns(is_controlled=is_controlled).drop_nulls("left")

    def accept_rate(self, offer: OfferTerms) -> AuditedRate | None:
        """What the audits of an offer found together, unless missing outcomes leave it open."""
        alike = [past.campaign for past in self.ledger.campaigns if _gave_the_same(past, offer)]
        experiment = self._audits.drop_uncontrolled_strata()
        of_offer = experiment.filter(pl.col("campaign").is_in(alike), offer=offer.name)
        effect = estimate_effect(of_offer)
        if effect.accept_rate is None or effect.profit_bounds:
            return None
        return AuditedRate(
            estimate=effect.accept_rate.estimate,
            low=effect.accept_rate.low,
            high=effect.accept_rate.high,
            campaigns=of_offer.rows["campaign"].n_unique(),
        )

    def lasting_share(self, offer: OfferTerms) -> LastingShare:
        postponement = self.postponement(offer)
        if postponement is None:
            return LastingShare()
        return LastingShare(**vars(postponement.lasting_share))

    def postponement(self, offer: OfferTerms) -> Postponement | None:
        """By today's export, or else by the last audit that could follow its customers."""
        alike = [
            past for past in self.ledger.campaigns if past.size and _gave_the_same(past, offer)
        ]
        if not alike:
            return None
        postponements = [*self._follow_past_horizons(alike), *stored_postponements(self.ledger)]
        for postponement in postponements:
            if postponement.offer == offer.name:
                return postponement
        return None

    def _follow_past_horizons(self, campaigns: Sequence[Campaign]) -> list[Postponement]:
        if self.spells is None:
            return []
        ended = []
        for campaign in campaigns:
            if day_of(campaign.ends) < self.spells.known_until:
                outcomes = self._outcomes[campaign.campaign]
                if outcomes is not None:
                    ended.append(outcomes.filter("is_controlled").rename({"left": "churned"}))
        if not ended:
            return []
        periods = {campaign.campaign: campaign.period for campaign in campaigns}
        return estimate_postponement(pl.concat(ended), periods, self.spells)

    @cached_property
    def _audits(self) -> Experiment:
        return Experiment.from_ledger(self.ledger).apply_assumptions()


def _share_over(
    inputs: pl.DataFrame, listed: pl.DataFrame, first_day: int, until: int, last_day: int
) -> pl.Series | float:
    """How much of each customer's risk has passed by the day ``until``.

    A notice runs out on its day, and a failed payment is settled within about a month.
    """
    evenly = (until - first_day) / max(last_day - first_day, 1)
    if STATE not in inputs or until == last_day:
        return evenly
    has_run_out = pl.col(DECISION).cast(pl.Int32) <= until
    share = (
        pl.when(pl.col(STATE) == State.NOTICE.value)
        .then(has_run_out.cast(pl.Float64))
        .when(pl.col(STATE) == State.PAST_DUE.value)
        .then(min((until - first_day) / DAYS_PER_MONTH, 1.0))
    )
    return inputs[listed["place"]].select(share.fill_null(evenly)).to_series()


def _gave_the_same(campaign: Campaign, offer: OfferTerms) -> bool:
    """A larger discount keeps more customers, so it is another offer under the same name.

    What the contact costs moves no customer.
    """
    incentive = _recorded_incentive(campaign, offer.name)
    if all(term is None for term in incentive.values()):
        return not (offer.cost or offer.discount)
    return _what_is_given(incentive) == _what_is_given(vars(offer))


def _recorded_incentive(campaign: Campaign, name: str) -> dict[str, Any]:
    """The terms that say what an offer gave. Earlier releases recorded only the stated ones."""
    for recorded in campaign.forecast.get("offer_terms", campaign.settings["offers"]):
        if recorded["name"] == name:
            return {term: recorded.get(term) for term in INCENTIVE}
    return dict.fromkeys(INCENTIVE)


def _what_is_given(terms: Mapping[str, Any]) -> list[object]:
    """An offer that gives nothing does so whether as an amount or as a share."""
    return [terms[term] or 0 for term in INCENTIVE]
