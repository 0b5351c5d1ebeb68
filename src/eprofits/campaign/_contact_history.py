"""What earlier campaigns mean for the next: who must rest."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Bools
from eprofits._text import counted
from eprofits.data._ids import CustomerIds, IdSpelling
from eprofits.ledger._ledger import Campaign, Ledger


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

    def _customers(self, campaigns: Sequence[Campaign], control: bool) -> pl.Series:
        if self.ledger is None:
            return pl.Series(dtype=pl.String)
        return self.ledger.assignments(campaigns).filter(control=control)["customer"].alias("")


def _is_cooling_down(campaign: Campaign, day: datetime.date, cooldown: int | None) -> bool:
    """A plan is made at the end of its day, so a horizon that ends on that day is over."""
    if cooldown is None:
        return day < campaign.ends or day == campaign.date
    return abs((day - campaign.date).days) <= cooldown
