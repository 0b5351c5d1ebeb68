"""What can be said of a table before anything is trained."""

from sklearn.base import clone

from eprofits._records import Record
from eprofits.data._customers import LabelledCustomers
from eprofits.data.infer._feature_screening import Screening


class TableSummary(Record):
    customers: int
    churners: int
    roles: dict[str, str]
    units: dict[str, str]
    features: list[str]
    excluded: dict[str, str]
    mean_clv: float
    share_at_retention_cap: float | None


def summarise_table(known: LabelledCustomers, screening: Screening) -> TableSummary:
    frame, roles = known.frame, known.roles
    pricing = clone(known.economics).fit(frame, known.y)._pricing
    units = {r: known.economics._unit(f"{r}_unit") for r in roles if r in ("tenure", "revenue")}
    worth = float(pricing.payoffs(frame).clv.mean()), pricing.value.share_at_cap(frame)
    columns = screening.features, screening.excluded
    return TableSummary(known.size, known.churners, known.named, units, *columns, *worth)
