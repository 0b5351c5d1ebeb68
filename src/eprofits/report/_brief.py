"""What every result says, in a page, a notebook or a terminal, and the answers that pages share."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from eprofits._money import Money
from eprofits._text import months_text
from eprofits.diagnostics import Diagnostic
from eprofits.report._tables import TextTable
from eprofits.report._words import INTERVAL, sentence
from eprofits.response._key_assumption import KeyAssumption

if TYPE_CHECKING:  # which brings scikit-learn with it
    from eprofits.economics._value_model import ValueModel

# A paragraph that advises an option has that advice as a hint, which the demo can leave out.
Paragraph: TypeAlias = str | Diagnostic

DO = "What should we do?"
EARN = "What will it earn?"
COST = "What will it cost?"
PERIOD = "Over what period?"
SURE = "How sure is that?"
ASSUMED = "Which assumption matters most?"


class Answer(NamedTuple):
    """One of the questions that a page answers on its first screen."""

    question: str
    short: str
    note: str


@dataclass(frozen=True, kw_only=True)
class Brief:
    """A result in words and tables, ready to be shown."""

    subject: str
    verdict: Sequence[Paragraph]  # the headline first
    warnings: Sequence[str]
    tables: Sequence[TextTable] = ()
    assumptions: Sequence[str] = ()
    answers: Sequence[Answer] = ()
    cautions: Sequence[Paragraph] = ()  # that nobody who reads the headline may miss

    @property
    def headline(self) -> str:
        return str(self.verdict[0])

    @property
    def paragraphs(self) -> list[Paragraph]:
        """The verdict, with the cautions straight after its headline."""
        return [self.verdict[0], *self.cautions, *self.verdict[1:]]

    @property
    def sentences(self) -> list[str]:
        return [str(paragraph) for paragraph in self.paragraphs]


AS_LISTED = Answer(
    PERIOD,
    short="That of the plan",
    note="The profit counts the lifetime values on the list. The plan's page says how many months "
    "they cover.",
)


def as_listed(terms: Collection[int | None]) -> Answer:
    """``terms`` are the months that the lists' values are known to cover, or None for no end."""
    note = "The profit counts the lifetime values on the list, which cover that time."
    if not terms:
        return AS_LISTED
    lengths = [months_text(term) for term in sorted(term for term in terms if term)]
    if None in terms:
        lengths.append("customers' whole lifetimes")
    if len(terms) > 1:
        note = "The campaigns were planned with lifetime values of different lengths."
    return Answer(PERIOD, short=sentence(" or ".join(lengths)), note=note)


def period(value_model: "ValueModel", horizon: float | None, opening: str = "") -> Answer:
    """``opening`` takes the place of the note's usual first sentence."""
    opening = opening or "The margin of kept customers comes in over that time."
    if horizon:
        aim = f"One campaign aims at those who would leave within {months_text(horizon)}."
    else:
        aim = "Your file does not say over what period its customers left."
    return Answer(PERIOD, short=value_model.period, note=f"{opening} {aim}")


def how_sure(money: Money, low: float, high: float, covers: str) -> Answer:
    """``covers`` says what the interval allows for."""
    if low == high == 0:
        note = "The list is empty, so it neither earns nor loses. Another list might still pay."
        return Answer(SURE, short="Nothing to measure", note=note)
    return Answer(
        SURE, short=money.span(low, high), note=f"This is the {INTERVAL} of the profit. {covers}"
    )


def most_assumed(assumption: KeyAssumption) -> Answer:
    return Answer(ASSUMED, short=assumption.name, note=assumption.note)
