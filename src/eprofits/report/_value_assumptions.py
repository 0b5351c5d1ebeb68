"""What a customer is worth and what an offer costs, in plain sentences."""

from eprofits._text import months_text
from eprofits.economics._value_model import ValueModel
from eprofits.report._brief import ASSUMED, PERIOD, Answer
from eprofits.response._offer_response import KeyAssumption
from eprofits.settings._economics import USUAL_MONTHS

NOT_CASH = (
    "Profit means the lifetime value of the customers who are kept, less the cost of contacts and "
    "offers. That value comes in over many months, while the cost is due at once, so it is not "
    "cash received and not a profit per month or year."
)
AS_LISTED = Answer(
    PERIOD,
    "The months ahead",
    f"The profit counts the lifetime values on the list, which cover {USUAL_MONTHS} months unless "
    "the plan was told otherwise.",
)


def period(value: ValueModel, horizon: float | None, more: str = "") -> Answer:
    short = value.period
    whom = "Your file does not say over what period its customers left."
    if horizon:
        whom = f"One campaign aims at those who would leave within {months_text(horizon)}."
    return Answer(
        PERIOD, short, f"{more or 'The margin of kept customers comes in over that time.'} {whom}"
    )


def most_assumed(assumption: KeyAssumption) -> Answer:
    return Answer(ASSUMED, assumption.name, assumption.note)
