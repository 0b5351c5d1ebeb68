"""The acceptance rate, which profit hangs on and which is nearly always a guess."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

from eprofits._phrases import joined, percent, setting
from eprofits.economics._offer import Offer
from eprofits.economics._unit_economics import UnitEconomics
from eprofits.report._brief import ASSUMED, Answer

_WHO = "customers who would have left"


@dataclass(frozen=True)
class Acceptance:
    rates: dict[str, float | str]  # by offer
    needed: float | None  # for the list to break even
    measured: bool

    @classmethod
    def of(
        cls,
        offers: Sequence[Offer],
        pricing: UnitEconomics,
        needed: float | None,
        measured: Collection[str] = (),
    ) -> Self:
        usual = pricing.terms.accept_rate
        rates = {e.name: usual if e.accept_rate is None else e.accept_rate for e in offers}
        return cls(rates, needed, rates.keys() <= {*measured})

    @property
    def _single(self) -> float | str | None:
        rate, *others = dict.fromkeys(self.rates.values())
        return None if others else rate

    @property
    def _needed(self) -> str:
        rate = max(self.needed or 0.0, 0.0) + 0.0
        return f"{rate:.0%}" if rate >= 0.01 else f"{100 * rate:z.2g}%"

    @property
    def _break_even(self) -> str:
        if self.needed is None:
            return ""
        if self.needed <= 0:
            return " The list costs nothing unless it keeps someone, so it cannot lose money."
        if self.needed > 1:
            return " This list loses money even if the offer keeps all of them."
        return f" To break even, the offer must keep {self._needed} of those who would have left."

    @property
    def caution(self) -> str:
        """The statement, with advice for a command that lets the user set the rate."""
        if self._single == 1 and not self.measured:
            return f"{self.statement} Set a realistic rate with `accept_rate=`."
        return self.statement

    @property
    def statement(self) -> str:
        """What is assumed, and where it comes from."""
        rate, accept = self._single, "accept the offer and stay"
        opening = "The acceptance rate is a guess. These figures assume that"
        if self.measured:
            opening = "The acceptance rate comes from earlier audits. These figures assume that"
        if rate is None:
            each = joined([f"{setting(own)} with {name!r}" for name, own in self.rates.items()])
            said = f"{opening}, of the contacted {_WHO}, these shares {accept}: {each}."
        elif isinstance(rate, str):
            said = (
                f"The acceptance rate comes from your column {rate!r}, and was not checked. It is "
                f"the chance that contacted {_WHO} {accept}."
            )
        elif rate == 1 and not self.measured:
            return (
                f"The acceptance rate of 100% is a guess, and the best case: it assumes that all "
                f"the contacted {_WHO} {accept}. The real profit will be lower.{self._break_even}"
            )
        else:
            said = f"{opening} {percent(rate)} of the contacted {_WHO} {accept}."
        return said + self._break_even

    @property
    def answer(self) -> Answer:
        rate = self._single
        short = "The acceptance rate" + "s" * (rate is None)
        if isinstance(rate, float | int):
            short = f"That {percent(rate)} accept the offer"
        source = "Earlier audits measured this." if self.measured else "Nothing has measured this."
        needed = "Only a campaign with a control group can."
        if self.needed is not None:
            needed = f"The list breaks even at {self._needed}."
            needed = needed if self.needed <= 1 else "The list loses money at any rate."
        return Answer(ASSUMED, short, f"{source} {needed}")
