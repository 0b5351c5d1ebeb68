"""What a result still takes for granted."""

from typing import NamedTuple


class KeyAssumption(NamedTuple):
    """The assumption that a result hangs on most."""

    name: str
    note: str


def worth_needed(profit: float, spend: float) -> KeyAssumption:
    """Once the response has been measured, what is left to assume is its worth."""
    note = "The margin and the lifetime behind it are assumptions."
    if profit > 0 and spend > 0:
        note = (
            f"This profit would be gone if they were worth only {spend / (spend + profit):.0%} of "
            "what was assumed, at the same cost."
        )
    return KeyAssumption("What the customers are worth", note)
