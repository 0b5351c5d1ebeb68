"""A later export is read by its schema, whatever its shape."""

from datetime import date

import polars as pl
import pytest

from eprofits.data._active_customers import NeededColumns
from eprofits.data._export import Export
from eprofits.data._labelled_table import TableSchema
from eprofits.data._labels import Labels
from eprofits.data._schema import ExportOptions
from eprofits.data.history._snapshot_schema import SnapshotSchema
from eprofits.data.history._subscription_schema import SubscriptionSchema
from eprofits.data.infer._departures import propose_departure_schema
from eprofits.io._source import Source
from eprofits.settings._commands import HistorySettings
from messages import refused, warned

# One business in three shapes: Ann and Cy are customers on 30 June, and Bo left in May.
SUBSCRIPTIONS = pl.DataFrame(
    {
        "Who": ["Ann", "Bo", "Cy"],
        "From": [date(2024, 1, 10), date(2024, 1, 20), date(2024, 4, 5)],
        "To": [None, date(2024, 5, 15), None],
        "Fee": [120.0, 240.0, 360.0],
    }
)
MONTH_ENDS = pl.date_range(date(2024, 1, 1), date(2024, 6, 1), "1mo", eager=True).dt.month_end()
SNAPSHOTS = (
    SUBSCRIPTIONS.join(MONTH_ENDS.to_frame("On"), how="cross")
    .filter(pl.col("On").is_between("From", pl.col("To").fill_null(date.max)))
    .drop("To")
)
TABLE = pl.DataFrame(
    {
        "Who": ["Ann", "Bo", "Cy"],
        "State": ["da", "weg", "da"],
        "tenure_months": [5, 3, 2],
        "monthly_revenue": [10.0, 20.0, 30.0],
    }
)

OF_HISTORIES = {
    "horizon": 1,
    "as_of": "2024-03-31",
    "revenue_unit": "year",
    "derived": ["tenure_months", "monthly_revenue"],
}
BY_SUBSCRIPTIONS = SubscriptionSchema(
    roles={"id": "who", "start": "from", "end": "to", "revenue": "fee"}, **OF_HISTORIES
)
BY_SNAPSHOTS = SnapshotSchema(
    roles={"id": "who", "snapshot": "on", "start": "from", "revenue": "fee"}, **OF_HISTORIES
)
BY_TABLE = TableSchema(
    roles={"label": "state", "tenure": "tenure_months", "revenue": "monthly_revenue", "id": "who"},
    labels=Labels(churned=["weg"], stayed=["da"]),
)
NEEDS = NeededColumns(
    numbers={"tenure_months": "tenure", "monthly_revenue": "revenue"},
    others=(),
    levels=(),
    trained_on={},
)
IN_JUNE = ExportOptions(as_of="2024-06-30")
HISTORIES = [(BY_SUBSCRIPTIONS, SUBSCRIPTIONS), (BY_SNAPSHOTS, SNAPSHOTS)]
SHAPES = [*HISTORIES, (BY_TABLE, TABLE)]


@pytest.mark.parametrize(("schema", "export"), SHAPES)
def test_every_shape_gives_the_same_customers(schema, export):
    active = schema.apply(Source(export), NEEDS, IN_JUNE)
    assert pl.concat(active.ids).to_list() == ["Ann", "Cy"]
    assert active.frame["tenure_months"].to_list() == [5, 2]
    assert active.frame["monthly_revenue"].to_list() == [10, 30]
    assert active.left == 1


@pytest.mark.parametrize(("schema", "export"), SHAPES)
def test_a_usual_header_is_no_stand_in_for_the_schemas_own(schema, export):
    with refused("missing-column", "'who'"):
        schema.apply(Source(export.rename({"Who": "customer_id"})), NEEDS, IN_JUNE)


@pytest.mark.parametrize(("schema", "export"), HISTORIES)
def test_a_later_export_says_who_left_when(schema, export):
    departures = schema.read_departures(Export(Source(export).raw()), IN_JUNE)
    assert departures.known_until == date(2024, 6, 30)
    in_spring = departures.between(date(2024, 3, 31), date(2024, 6, 30))
    assert in_spring.rows() == [("Ann", False), ("Bo", True)]
    assert not departures.between(date(2024, 1, 31), date(2024, 4, 30))["churned"].any()


def test_a_schema_for_departures_is_proposed_under_usual_headers():
    cells = Source(SUBSCRIPTIONS.rename({"From": "start_date", "To": "end_date"})).raw()
    assert not BY_SNAPSHOTS.finds_dates_in(Export(cells))
    schema = propose_departure_schema(cells, HistorySettings(id="Who"))
    departures = schema.read_departures(Export(cells), IN_JUNE)
    left = departures.between(date(2024, 4, 30), date(2024, 6, 30))
    assert left.filter("churned")["Who"].to_list() == ["Bo"]
    assert propose_departure_schema(Source(TABLE).raw(), HistorySettings(id="Who")) is None


def test_an_export_without_its_end_dates_is_pointed_out():
    with warned("no-churn-indicator"):
        active = BY_SUBSCRIPTIONS.apply(Source(SUBSCRIPTIONS.drop("To")), NEEDS, IN_JUNE)
    assert active.left == 0


def test_a_labelled_table_refuses_the_options_of_a_history():
    with refused("not-a-history", "`grace=`"):
        BY_TABLE.apply(Source(TABLE), NEEDS, ExportOptions(grace=3))
