"""How a history is read. A run stores it, so that a plan reads next month's files alike."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from eprofits.data._labels import Labels
from eprofits.data.events._features import EventSchema
from eprofits.economics._horizon import Horizon

# The columns of the customer-by-cut-off table, after the id.
CUTOFF, LABEL, DURATION, EVENT = "cutoff", "churned", "outcome_months", "outcome_left"
TENURE, REVENUE = "tenure_months", "monthly_revenue"
ANNIVERSARY = "months to the next anniversary"
LATEST = "months since the latest subscription began"
CLOCKS = (TENURE, ANNIVERSARY, LATEST)  # these move by themselves, as time passes
MONTH = "cutoff_month"  # for the seasons, and no feature
OUTCOMES = (CUTOFF, MONTH, LABEL, DURATION, EVENT)
HORIZON = 3


@dataclass(frozen=True)
class HistorySchema:
    roles: dict[str, str]  # the user's columns
    horizon: int
    grace: int | None
    revenue_unit: str | None
    tenure_unit: str | None
    date_order: str | None = None
    labels: Labels = field(default_factory=Labels)
    changing: Sequence[str] = ()  # the snapshots' columns whose recent course is a feature
    events: Sequence[EventSchema] = ()
    derived: Sequence[str] = ()  # the features that are counted from dates and events
    first_snapshot: int | None = None  # its month, if tenure is counted from it

    @property
    def shape(self) -> str:
        return "snapshots" if "snapshot" in self.roles else "subscriptions"

    @property
    def period(self) -> Horizon:
        return Horizon(months=self.horizon, window=self.horizon, overlap=self.horizon)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        events = [EventSchema(**each) for each in stored["events"]]
        return replace(cls(**stored), labels=Labels(**stored["labels"]), events=events)
