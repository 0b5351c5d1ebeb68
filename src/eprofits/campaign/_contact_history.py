"""What earlier campaigns mean for the next: who must rest, and what the offers really did."""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Bools
from eprofits._records import Record
from eprofits._text import counted, listing
from eprofits.campaign._offering import Offering
from eprofits.data._ids import CustomerIds, among
from eprofits.experiment._campaign_effect import comparable, estimate_with_bounds, pooled
from eprofits.ledger._ledger import Campaign, Ledger


class MeasuredRate(Record):
    name: str  # of the offer
    assumed: float
    measured: float
    low: float
    high: float
    campaigns: int

    @property
    def usable(self) -> float:
        return min(max(self.measured, 0.0), 1.0)


@dataclass(frozen=True)
class ContactHistory:
    ledger: Ledger | None = None

    @property
    def campaigns(self) -> list[Campaign]:
        """Those that were sent, or may have been."""
        return self.ledger.standing if self.ledger else []

    def seed(self, seed: int) -> int:
        """Each campaign gets draws of its own, or the same customers would be held back again."""
        return seed + 2**32 * len(self.campaigns)

    def resting(
        self, ids: CustomerIds, day: datetime.date, cooldown: int | None
    ) -> tuple[Bools, Bools]:
        """Who is within the cooldown, and who is in a control group. No day has two contacts."""
        recent = [each for each in self.campaigns if abs((day - each.date).days) <= (cooldown or 0)]
        running = [each for each in self.campaigns if day < each.ends]
        if self.ledger:  # a campaign in doubt rests all its customers until it ends
            recent += [
                each for each in self.ledger.pending if each in running and each not in recent
            ]
        contacted, held = self._customers(recent, False), self._customers(running, True)
        cooling, controlled = (among(ids, each) for each in (contacted, held))
        if len(contacted) + len(held) >= 10 and not (cooling | controlled).any():
            diagnostics.uncoded(
                f"None of the customers of recent campaigns, such as "
                f"{listing(pl.concat([contacted, held])[:3])}, is among today's, such as "
                f"{listing(next(iter(ids))[:3])}. If their ids are only written another way, "
                "neither the cooldown nor the control groups are respected. Check `id=`."
            )
        return cooling, controlled

    def contacted(self, ids: pl.Series, first: datetime.date, last: datetime.date) -> Bools:
        """Who had an offer that could bear on their leaving between two days."""
        own = [each for each in self.campaigns if each.date < last and first <= each.ends]
        return among([ids], self._customers(own, False))

    def overlaps(self, listed: pl.Series, day: datetime.date) -> Iterator[str]:
        for each in self.campaigns:
            if each.date >= day:
                when = "of the same day" if each.date == day else f"of a later day, {each.date}"
                yield (
                    f"The ledger already has campaign {each.campaign} {when}, and this one comes "
                    "on top of it. If that was never sent, withdraw it with the command campaigns. "
                    "If this export is an old one, pass the latest."
                )
        tomorrow = day + datetime.timedelta(1)
        if again := int(self.contacted(listed, tomorrow, tomorrow).sum()):
            yield (
                f"The list has {counted(again, 'customer')} whom an earlier campaign contacted, "
                "and whose horizon there is not over. The forecast assumes that the first offer "
                "did nothing, and audits cannot tell which offer kept them. Set `cooldown=` to at "
                "least the days of a horizon."
            )

    def rates(self, offering: Offering) -> list[MeasuredRate]:
        """The acceptance rate of each offer that has one rate for everyone and has been audited."""
        if self.ledger is None:
            return []
        rows, found = comparable(pooled(self.ledger.audited()))[0], []
        for offer in offering.offers:
            own = rows.filter(offer=offer.name)
            assumed = offer.accept_rate
            assumed = offering.pricing.rates["accept_rate"] if assumed is None else assumed
            seen = estimate_with_bounds(own)
            if seen.accept_rate and not seen.profit_bounds and not isinstance(assumed, str):
                rate, campaigns = seen.accept_rate, own["campaign"].n_unique()
                found.append(
                    MeasuredRate(offer.name, assumed, rate.estimate, rate.low, rate.high, campaigns)
                )
        return found

    def _customers(self, campaigns: Sequence[Campaign], control: bool) -> pl.Series:
        if self.ledger is None:
            return pl.Series(dtype=pl.String)
        return self.ledger.assignments(campaigns).filter(control=control)["customer"].alias("")


def with_rates(offering: Offering, rates: Sequence[MeasuredRate]) -> Offering:
    measured = {each.name: each.usable for each in rates}
    if guessed := [each.name for each in offering.offers if each.name not in measured]:
        diagnostics.uncoded(
            f"`measured_rates=` changes nothing for {listing(guessed)}. It replaces a single "
            "guessed rate, once an audit has measured an offer of the same name."
        )
    offers = [
        replace(each, accept_rate=measured.get(each.name, each.accept_rate))
        for each in offering.offers
    ]
    named = offers if offering.named or measured else offering.named
    return replace(offering, offers=offers, named=named)
