"""What earlier campaigns mean for the next: who must rest, and what the offers really did."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Bools
from eprofits._text import counted
from eprofits.data._ids import CustomerIds, IdSpelling
from eprofits.economics._offer import OfferTerms
from eprofits.experiment._campaign_effect import estimate_effect
from eprofits.experiment._experiment import Experiment
from eprofits.ledger._ledger import Campaign, Ledger
from eprofits.response._belief import AuditedRate


@dataclass(frozen=True)
class ContactHistory:
    ledger: Ledger | None = None

    @property
    def campaigns(self) -> list[Campaign]:
        """Those that were sent, or may have been."""
        return self.ledger.standing if self.ledger else []

    def seed(self, seed: int) -> int:
        """Each campaign gets draws of its own, or the same customers would be held out again."""
        return seed + 2**32 * len(self.campaigns)

    def recently_assigned(
        self, ids: CustomerIds, day: datetime.date, cooldown: int | None
    ) -> tuple[Bools, Bools]:
        """Who is within the cooldown, and who is in a control group. No day has two contacts."""
        running = [past for past in self.campaigns if day < past.ends]
        recent = [past for past in self.campaigns if _is_cooling_down(past, day, cooldown)]
        if self.ledger:  # a campaign in doubt rests all its customers until it ends
            in_doubt = [past for past in self.ledger.pending if past in running]
            recent += [past for past in in_doubt if past not in recent]
        contacted = self._customers(recent, control=False)
        held_out = self._customers(running, control=True)
        return ids.among(contacted), ids.among(held_out)

    def contacted(
        self, ids: pl.Series, spelling: IdSpelling, first: datetime.date, last: datetime.date
    ) -> Bools:
        """Who had an offer that could bear on their leaving between two days."""
        overlapping = [past for past in self.campaigns if past.date < last and first <= past.ends]
        return spelling.among([ids], self._customers(overlapping, control=False))

    def warn_of_overlaps(self, listed: pl.Series, spelling: IdSpelling, day: datetime.date) -> None:
        tomorrow = day + datetime.timedelta(1)
        again = int(self.contacted(listed, spelling, tomorrow, tomorrow).sum())
        if again:
            diagnostics.warn(
                "contacted-again",
                f"The list has {counted(again, 'customer')} whom an earlier campaign contacted, "
                "and whose horizon there is not over. The forecast assumes that the first offer "
                "did nothing, and audits cannot tell which offer kept them.",
                hint="Leave out `cooldown=`, and they rest until that horizon is over.",
            )

    def accept_rate(self, offer: OfferTerms) -> AuditedRate | None:
        """What the audits of an offer found together, unless missing outcomes leave it open."""
        if self.ledger is None:
            return None
        alike = [past.campaign for past in self.ledger.campaigns if _gave_the_same(past, offer)]
        of_offer = self._experiment.filter(pl.col("campaign").is_in(alike), offer=offer.name)
        effect = estimate_effect(of_offer)
        if effect.accept_rate is None or effect.profit_bounds:
            return None
        return AuditedRate(
            estimate=effect.accept_rate.estimate,
            low=effect.accept_rate.low,
            high=effect.accept_rate.high,
            campaigns=of_offer.rows["campaign"].n_unique(),
        )

    @cached_property
    def _experiment(self) -> Experiment:
        assert self.ledger is not None
        return Experiment.from_ledger(self.ledger).apply_assumptions().drop_uncontrolled_strata()

    def _customers(self, campaigns: Sequence[Campaign], control: bool) -> pl.Series:
        if self.ledger is None:
            return pl.Series(dtype=pl.String)
        return self.ledger.assignments(campaigns).filter(control=control)["customer"].alias("")


def _gave_the_same(campaign: Campaign, offer: OfferTerms) -> bool:
    """A larger discount keeps more customers, so it is another offer under the same name.

    What the contact costs moves no customer.
    """
    # Earlier releases recorded only the terms that an offer stated.
    for recorded in campaign.forecast.get("offer_terms", campaign.settings["offers"]):
        incentive = (recorded["cost"], recorded["offer_rate"])
        if recorded["name"] == offer.name and incentive != (None, None):
            return _incentive(*incentive) == _incentive(offer.cost, offer.offer_rate)
    return not offer.cost


def _incentive(cost: float | str | None, offer_rate: float | str | None) -> tuple[object, object]:
    """An offer that gives nothing does so whether as an amount or as a share."""
    return cost or 0, offer_rate or 0


def _is_cooling_down(campaign: Campaign, day: datetime.date, cooldown: int | None) -> bool:
    """A plan is made at the end of its day, so a horizon that ends on that day is over."""
    if cooldown is None:
        return day < campaign.ends or day == campaign.date
    return abs((day - campaign.date).days) <= cooldown
