"""The acceptance rate in words. Profit hangs on it, and it is nearly always a guess."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Self

from eprofits._money import Money
from eprofits._text import joined, months_text, percent, setting
from eprofits.diagnostics import Diagnostic
from eprofits.economics._offer import Offer, describe_offer
from eprofits.economics._unit_economics import DefaultTerms
from eprofits.response._offer_response import KeyAssumption

_WHO = "customers who would have left"
_ACCEPT = "accept the offer and stay"
_LONG_MONTHS = 3  # beyond which one offer is unlikely to be enough


def accept_rate_of(offer: Offer, terms: DefaultTerms) -> float | str:
    return terms.accept_rate if offer.accept_rate is None else offer.accept_rate


@dataclass(frozen=True)
class Acceptance:
    rates: dict[str, float | str]  # by offer
    break_even: float | None  # the rate at which the list earns nothing
    measured: bool

    @classmethod
    def of_offers(
        cls,
        offers: Sequence[Offer],
        terms: DefaultTerms,
        break_even: float | None,
        measured: Collection[str] = (),
    ) -> Self:
        """``measured`` names the offers whose rates come from audits."""
        rates = {offer.name: accept_rate_of(offer, terms) for offer in offers}
        return cls(rates, break_even, measured=rates.keys() <= set(measured))

    @property
    def caution(self) -> Diagnostic:
        """The statement, with advice for a command that lets the user set the rate."""
        hint = "Set a realistic rate with `accept_rate=`." if self._is_best_case else ""
        return Diagnostic("assumed-accept-rate", self.statement, hint)

    @property
    def statement(self) -> str:
        """What is assumed, and where it comes from."""
        return " ".join([self._assumption, *self._break_even_sentences])

    @property
    def key_assumption(self) -> KeyAssumption:
        rate = self._common_rate
        if rate is None:
            name = "The acceptance rates"
        elif isinstance(rate, str):
            name = "The acceptance rate"
        else:
            name = f"That {percent(rate)} accept the offer"
        source = "Earlier audits measured this." if self.measured else "Nothing has measured this."
        if self.break_even is None:
            needed = "Only a campaign with a control group can."
        elif self.break_even <= 1:
            needed = f"The list breaks even at {_short_percent(self.break_even)}."
        else:
            needed = "The list loses money at any rate."
        return KeyAssumption(name, f"{source} {needed}")

    @property
    def _common_rate(self) -> float | str | None:
        rate, *others = dict.fromkeys(self.rates.values())
        return None if others else rate

    @property
    def _is_best_case(self) -> bool:
        return self._common_rate == 1 and not self.measured

    @property
    def _assumption(self) -> str:
        rate = self._common_rate
        if self._is_best_case:
            return (
                "The acceptance rate of 100% is a guess, and the best case: it assumes that all "
                f"the contacted {_WHO} {_ACCEPT}. The real profit will be lower."
            )
        if isinstance(rate, str):
            return (
                f"The acceptance rate comes from your column {rate!r}, and was not checked. It is "
                f"the chance that contacted {_WHO} {_ACCEPT}."
            )
        origin = "comes from earlier audits" if self.measured else "is a guess"
        opening = f"The acceptance rate {origin}. These figures assume that"
        if rate is not None:
            return f"{opening} {percent(rate)} of the contacted {_WHO} {_ACCEPT}."
        shares = [f"{setting(share)} with {name!r}" for name, share in self.rates.items()]
        return f"{opening}, of the contacted {_WHO}, these shares {_ACCEPT}: {joined(shares)}."

    @property
    def _break_even_sentences(self) -> list[str]:
        if self.break_even is None:
            return []
        if self.break_even <= 0:
            return ["The list costs nothing unless it keeps someone, so it cannot lose money."]
        if self.break_even > 1:
            return ["This list loses money even if the offer keeps all of them."]
        return [
            f"To break even, the offer must keep {_short_percent(self.break_even)} of those who "
            "would have left."
        ]


def _short_percent(rate: float) -> str:
    rate = max(rate, 0.0)
    return f"{rate:.0%}" if rate >= 0.01 else f"{100 * rate:z.2g}%"


def long_horizon(months: float | None) -> list[str]:
    if months is None or months <= _LONG_MONTHS:
        return []
    return [
        "The forecast assumes that a customer who accepts one offer stays for the whole "
        f"{months_text(months)}, which is generous for so long a time."
    ]


def describe_offers(offers: Sequence[Offer], terms: DefaultTerms, money: Money) -> list[str]:
    """Each offer with all of its terms, so that no unused setting is listed."""
    complete = [replace(offer, accept_rate=accept_rate_of(offer, terms)) for offer in offers]
    return [
        *(describe_offer(offer, terms, money) for offer in complete),
        "The acceptance rate is the share of the contacted customers who would have left, but "
        "take the offer and stay. Contacted customers who would have stayed anyway all take the "
        "offer, which costs money and gains nothing. Only a campaign with a control group "
        "measures what an offer really does.",
    ]
