"""The acceptance rate in words. Profit hangs on it, and it is nearly always a guess."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from eprofits._text import joined, months_text, percent, setting
from eprofits.diagnostics import Diagnostic
from eprofits.economics._offer import OfferTerms
from eprofits.response._belief import PRIOR_RATE, RateBelief, RateSource
from eprofits.response._key_assumption import KeyAssumption

_WHO = "customers who would have left"
_ACCEPT = "accept the offer and stay"
_LONG_MONTHS = 3  # beyond which one offer is unlikely to be enough
_ORIGINS = {
    RateSource.PRIOR: "comes from published trials of retention offers, as you gave none",
    RateSource.GUESS: "is a guess",
    RateSource.AUDITS: "is learnt from earlier campaigns",
}
_SHORT_ORIGINS = {
    RateSource.PRIOR: "from published trials",
    RateSource.GUESS: "a guess",
    RateSource.AUDITS: "learnt from campaigns",
}
WHAT_ACCEPTANCE_MEANS = (
    "The acceptance rate is the share of the contacted customers who would have left, but take the "
    "offer and stay. Contacted customers who would have stayed anyway all take the offer, which "
    "costs money and gains nothing. Only a campaign with a control group measures what an offer "
    "really does."
)


@dataclass(frozen=True)
class Acceptance:
    beliefs: dict[str, RateBelief]  # by offer
    break_even: float | None = None  # the rate at which the list earns nothing

    @classmethod
    def as_stated(cls, offers: Sequence[OfferTerms], break_even: float | None) -> Self:
        """For a comparison, which takes the paper's rate where none is given."""
        beliefs = {offer.name: RateBelief(offer.accept_rate or 0.0) for offer in offers}
        return cls(beliefs, break_even)

    @property
    def is_ceiling(self) -> bool:
        """Whether some offer is taken to keep everyone, so the real profit can only be less."""
        return any(belief.mean == 1 for belief in self.beliefs.values())

    @property
    def caution(self) -> Diagnostic:
        """The statement, with advice for a command that lets the user set the rate."""
        hint = ""
        if self.is_ceiling:
            hint = "Set a realistic rate with `accept_rate=`."
        elif RateSource.PRIOR in self._sources:
            hint = "If you have measured your own rate, set `accept_rate=`."
        return Diagnostic("assumed-accept-rate", self.statement, hint)

    @property
    def statement(self) -> str:
        """What is assumed, and where it comes from."""
        return " ".join([self._assumption, *self._break_even_sentences])

    @property
    def doubt(self) -> str:
        """What an interval allows for, to follow "It allows for"."""
        belief = self._common_belief
        if belief is None or isinstance(belief.mean, str):
            return "the doubt about the acceptance rates"
        low, high = belief.interval(belief.mean)
        harm = ", where a rate below zero means that the offer drives customers away"
        return (
            f"an acceptance rate anywhere from {low:z.0%} to {high:z.0%}{harm if low < 0 else ''}"
        )

    @property
    def key_assumption(self) -> KeyAssumption:
        belief = self._common_belief
        if belief is None:
            name = "The acceptance rates"
        elif isinstance(belief.mean, str):
            name = "The acceptance rate"
        else:
            name = f"That {percent(belief.mean)} accept the offer"
        if self._sources == {RateSource.AUDITS}:
            source = "This is learnt from earlier campaigns."
        elif self._sources == {RateSource.PRIOR}:
            source = "Published trials suggest this, but nothing has measured it for you."
        else:
            source = "Nothing has measured this."
        if self.break_even is None:
            needed = "Only a campaign with a control group can."
        elif self.break_even <= 1:
            needed = f"The list breaks even at {_short_percent(self.break_even)}."
        else:
            needed = "The list loses money at any rate."
        return KeyAssumption(name, f"{source} {needed}")

    @property
    def _sources(self) -> set[RateSource]:
        return {belief.source for belief in self.beliefs.values()}

    @property
    def _common_belief(self) -> RateBelief | None:
        belief, *others = dict.fromkeys(self.beliefs.values())
        return None if others else belief

    @property
    def _assumption(self) -> str:
        belief = self._common_belief
        if belief is None:
            shares = [
                f"{setting(belief.mean)} with {name!r} ({_SHORT_ORIGINS[belief.source]})"
                for name, belief in self.beliefs.items()
            ]
            ceiling = (
                " 100% is the best case, so the profit is a ceiling." if self.is_ceiling else ""
            )
            return (
                f"These figures assume that, of the contacted {_WHO}, these shares {_ACCEPT}: "
                f"{joined(shares)}.{ceiling}"
            )
        if isinstance(belief.mean, str):
            return (
                f"The acceptance rate comes from your column {belief.mean!r}, and was not checked. "
                f"It is the chance that contacted {_WHO} {_ACCEPT}."
            )
        if self.is_ceiling:
            return (
                "The profit is a ceiling, and not what a campaign should earn: it assumes that all "
                f"the contacted {_WHO} {_ACCEPT}, where published trials suggest about "
                f"{percent(PRIOR_RATE)}."
            )
        origin = f"The acceptance rate {_ORIGINS[belief.source]}. These figures assume that"
        if belief.mean < 0:
            return f"{origin} a contact raises the chance of leaving by {percent(-belief.mean)}."
        return f"{origin} {percent(belief.mean)} of the contacted {_WHO} {_ACCEPT}."

    @property
    def _break_even_sentences(self) -> list[str]:
        if self.break_even is None:
            return []
        if self.break_even <= 0:
            return ["The list costs nothing unless it keeps someone."]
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
