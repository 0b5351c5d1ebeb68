"""What every result says, in a page, a notebook or a terminal."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from eprofits.report._tables import TextTable

DO, EARN, COST = "What should we do?", "What will it earn?", "What will it cost?"
PERIOD, SURE, ASSUMED = "Over what period?", "How sure is that?", "Which assumption matters most?"


class Answer(NamedTuple):
    """One of the questions that a page answers on its first screen."""

    question: str
    short: str
    note: str


@dataclass(frozen=True)
class Brief:
    subject: str
    verdict: list[str]  # the headline first
    tables: list[TextTable]
    assumptions: list[str]
    warnings: Sequence[str]
    answers: Sequence[Answer] = ()
    cautions: Sequence[str] = ()  # that nobody who reads the headline may miss

    @property
    def sentences(self) -> list[str]:
        return [self.verdict[0], *self.cautions, *self.verdict[1:]]
