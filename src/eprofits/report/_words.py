"""Small pieces of sentences, which every report shares."""

from eprofits._money import Money
from eprofits.evaluation._bootstrap import CONFIDENCE
from eprofits.report._brief import SURE, Answer

INTERVAL = f"{CONFIDENCE:.0%} interval"


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def points(share: float) -> str:
    return f"{100 * share:z.1f}"


def earns(money: Money, profit: float, words: tuple[str, str] = ("earns", "loses")) -> str:
    return f"{words[profit < 0]} {money(abs(profit))}"


def within(money: Money, low: float, high: float) -> str:
    return f"({INTERVAL} {money.span(low, high)})"


def lead(money: Money, difference: float, low: float, high: float, other: str) -> str:
    """Such as "$5 more than the other (95% interval $1 to $9)"."""
    if low == high == 0:
        return f"the same as {other}"
    side, ends = ("more", (low, high)) if difference >= 0 else ("less", (-high, -low))
    unsure = ", a gap that could be chance" if low <= 0 <= high else ""
    return f"{money(abs(difference))} {side} than {other} {within(money, *ends)}{unsure}"


def return_on_spend(money: Money, profit: float, spend: float) -> str:
    if not spend:
        return "Nothing is spent."
    result = "a profit" if profit >= 0 else "a loss"
    return f"Each {money(100)} spent gives {result} of {money(100 * abs(profit) / spend)}."


def how_sure(money: Money, low: float, high: float, covers: str) -> Answer:
    return Answer(SURE, money.span(low, high), f"This is the {INTERVAL} of the profit. {covers}")


def in_which_currency(money: Money) -> list[str]:
    said = "Amounts are in the currency of your data. To show its symbol, pass `currency=`."
    return [said] * (money.currency is None)
