"""Sentences, and pieces of them, that several pages share."""

from eprofits._money import Money
from eprofits.evaluation._bootstrap import CONFIDENCE

INTERVAL = f"{CONFIDENCE:.0%} interval"
NOT_CASH = (
    "Profit means the lifetime value of the customers who are kept, less the cost of contacts and "
    "offers. That value comes in over many months, while the cost is due at once, so it is not "
    "cash received and not a profit per month or year."
)


def sentence(text: str) -> str:
    """Begin with a capital, and leave the other letters as they are."""
    return text[:1].upper() + text[1:]


def points(share: float) -> str:
    """A share as percentage points, without the unit."""
    return f"{100 * share:z.1f}"


def earns(money: Money, profit: float, words: tuple[str, str] = ("earns", "loses")) -> str:
    """Such as "loses $5". ``words`` are the verbs for a profit and for a loss."""
    for_profit, for_loss = words
    verb = for_loss if profit < 0 else for_profit
    return f"{verb} {money(abs(profit))}"


def within(money: Money, low: float, high: float) -> str:
    """Such as "(95% interval $1 to $9)"."""
    return f"({INTERVAL} {money.span(low, high)})"


def lead(money: Money, difference: float, low: float, high: float, other: str) -> str:
    """Such as "$5 more than the other (95% interval $1 to $9)"."""
    if low == high == 0:
        return f"the same as {other}"
    gap = money(abs(difference))
    if difference >= 0:
        text = f"{gap} more than {other} {within(money, low, high)}"
    else:
        text = f"{gap} less than {other} {within(money, -high, -low)}"
    if low <= 0 <= high:
        text += ", a gap that could be chance"
    return text


def return_on_spend(money: Money, profit: float, spend: float) -> str:
    if not spend:
        return "Nothing is spent."
    outcome = "a profit" if profit >= 0 else "a loss"
    return f"Each {money(100)} spent gives {outcome} of {money(100 * abs(profit) / spend)}."


def in_which_currency(money: Money) -> list[str]:
    if money.currency is not None:
        return []
    return ["Amounts are in the currency of your data. To show its symbol, pass `currency=`."]
