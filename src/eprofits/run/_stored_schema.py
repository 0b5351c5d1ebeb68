"""The JSON of how a source is read, which run folders and ledgers both store."""

from collections.abc import Mapping, Sequence
from typing import NotRequired, TypedDict

from eprofits.data._labels import Labels
from eprofits.data._schema import Schema
from eprofits.data._tenure import Dates
from eprofits.data.billing._billing import Billing, Shape
from eprofits.data.billing._statuses import Status
from eprofits.data.events._features import EventSchema
from eprofits.data.history._schema import HistorySchema
from eprofits.data.history._shapes import schema_class


class StoredLabels(TypedDict):
    churned: Sequence[str]
    stayed: Sequence[str]


def write_labels(labels: Labels) -> StoredLabels:
    return {"churned": labels.churned, "stayed": labels.stayed}


def read_labels(stored: StoredLabels) -> Labels:
    return Labels(churned=stored["churned"], stayed=stored["stayed"])


class StoredDates(TypedDict):
    start: str | None
    end: str | None
    as_of: str | None
    date_order: str | None


def write_dates(dates: Dates) -> StoredDates:
    return {
        "start": dates.start,
        "end": dates.end,
        "as_of": dates.as_of,
        "date_order": dates.date_order,
    }


class StoredEventSchema(TypedDict):
    name: str
    id: str
    date: str
    date_order: str | None
    amounts: list[str]
    kinds: dict[str, list[str]]
    # The schemas in a released ledger are never migrated, and lack these.
    monthly: NotRequired[bool]
    lag: NotRequired[int]


def _write_event_schema(schema: EventSchema) -> StoredEventSchema:
    return {
        "name": schema.name,
        "id": schema.id,
        "date": schema.date,
        "date_order": schema.date_order,
        "amounts": schema.amounts,
        "kinds": schema.kinds,
        "monthly": schema.monthly,
        "lag": schema.lag,
    }


def _read_event_schema(stored: StoredEventSchema) -> EventSchema:
    return EventSchema(
        name=stored["name"],
        id=stored["id"],
        date=stored["date"],
        date_order=stored["date_order"],
        amounts=stored["amounts"],
        kinds=stored["kinds"],
        monthly=stored.get("monthly", False),
        lag=stored.get("lag", 0),
    )


class StoredBilling(TypedDict):
    system: str | None
    shape: str
    columns: dict[str, str]
    statuses: dict[str, str]
    minor_units: bool
    decimals: dict[str, int]
    exchange_rates: dict[str, float]


def _write_billing(billing: Billing) -> StoredBilling:
    return {
        "system": billing.system,
        "shape": billing.shape.value,
        "columns": dict(billing.columns),
        "statuses": {word: status.value for word, status in billing.statuses.items()},
        "minor_units": billing.minor_units,
        "decimals": dict(billing.decimals),
        "exchange_rates": dict(billing.exchange_rates),
    }


def _read_billing(stored: StoredBilling | None, roles: Mapping[str, str]) -> Billing:
    if stored is None:
        return Billing(shape=Shape.SNAPSHOTS if "snapshot" in roles else Shape.SUBSCRIPTIONS)
    return Billing(
        system=stored["system"],
        shape=Shape(stored["shape"]),
        columns=stored["columns"],
        statuses={word: Status(status) for word, status in stored["statuses"].items()},
        minor_units=stored["minor_units"],
        decimals=stored["decimals"],
        exchange_rates=stored["exchange_rates"],
    )


class StoredHistorySchema(TypedDict):
    """A ledger's campaigns hold this too."""

    roles: dict[str, str]
    horizon: int
    grace: int | None
    revenue_unit: str | None
    tenure_unit: str | None
    date_order: str | None
    labels: StoredLabels
    changing: Sequence[str]
    events: list[StoredEventSchema]
    derived: Sequence[str]
    first_snapshot: int | None
    billing: NotRequired[StoredBilling]  # the campaigns of older ledgers have none


def write_history_schema(schema: Schema) -> StoredHistorySchema | None:
    if not isinstance(schema, HistorySchema):
        return None
    return {
        "roles": schema.roles,
        "horizon": schema.horizon,
        "grace": schema.grace,
        "revenue_unit": schema.revenue_unit,
        "tenure_unit": schema.tenure_unit,
        "date_order": schema.date_order,
        "labels": write_labels(schema.labels),
        "changing": schema.changing,
        "events": [_write_event_schema(events) for events in schema.events],
        "derived": schema.derived,
        "first_snapshot": schema.first_snapshot,
        "billing": _write_billing(schema.billing),
    }


def read_history_schema(stored: StoredHistorySchema, as_of: str | None = None) -> HistorySchema:
    return schema_class(stored["roles"])(
        roles=stored["roles"],
        as_of=as_of,
        horizon=stored["horizon"],
        grace=stored["grace"],
        revenue_unit=stored["revenue_unit"],
        tenure_unit=stored["tenure_unit"],
        date_order=stored["date_order"],
        labels=read_labels(stored["labels"]),
        changing=stored["changing"],
        events=[_read_event_schema(events) for events in stored["events"]],
        derived=stored["derived"],
        first_snapshot=stored["first_snapshot"],
        billing=_read_billing(stored.get("billing"), stored["roles"]),
    )
