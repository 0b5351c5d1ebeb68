"""How much lifetime value depends on the retention curve, as a table."""

from eprofits._money import Money
from eprofits._text import percent
from eprofits.evaluation._sensitivity import Lifetime
from eprofits.report._tables import TextTable, tabulated
from eprofits.report._words import sentence


def lifetimes(table: list[Lifetime], money: Money) -> list[TextTable]:
    curves: dict[str, dict[str, float]] = {}
    for row in table:
        months, rate = row.lifetime_months, row.discount_rate
        heading = f"{months} months" if months else "Perpetuity"
        heading += f", discounted at {percent(rate)} a year" if rate else ""
        curves.setdefault(sentence(row.retention), {})[heading] = row.mean_clv
    note = (
        "The first figure is the one in use, and profits move nearly in step with it. The "
        "perpetuity, which the e-Profits paper uses with the Kaplan-Meier curve, keeps today's "
        "monthly retention for ever. The other columns follow the curve for so many months."
    )
    title = "A customer's mean lifetime value under other retention curves"
    # Customers' own curves are summed only in the way that is in use.
    blank = dict.fromkeys(heading for means in curves.values() for heading in means)
    rows = [(name, blank | means) for name, means in curves.items()]
    columns = [(key, key, money) for key in blank]
    return [tabulated(title, "Retention curve", rows, [*columns], note)] if rows else []
