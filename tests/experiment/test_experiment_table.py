"""Lists of any version, and a ledger, all give one table."""

import polars as pl
import pytest
from experiments import contacts
from polars.testing import assert_frame_equal

from eprofits import Offer, audit, plan
from eprofits.api._outcome_sources import outcomes_of_list, stated_day
from eprofits.experiment._experiment import COLUMNS, Experiment
from eprofits.io._source import Source
from eprofits.io.database._database import Database
from eprofits.ledger._contact_list import SCHEMA
from eprofits.ledger._ledger import Ledger
from eprofits.ledger._list_reader import read_lists
from eprofits.settings._experiments import AuditSettings
from eprofits.settings._groups import File
from messages import refused
from plans import assigned

ROW = pl.int_range(pl.len())


def experiment_of(listed, outcomes, **options):
    (read,) = read_lists([listed], File())
    settings = AuditSettings(listed, outcomes, **options)
    table = outcomes_of_list(Source(outcomes), read, None, settings, stated_day(settings))
    return Experiment.from_list(read, table)


def of_version_2(listed, run="run-a"):
    return listed.with_columns(
        assignment_probability=0.5,
        stratum=pl.lit("best"),
        date=pl.lit("2025-01-31"),
        horizon=3,
        run=pl.lit(run),
    )


def test_a_list_of_version_1_gains_every_column():
    (old,) = read_lists([contacts(30, 10)], File())
    assert {name: old.rows[name].dtype for name in SCHEMA} == {
        name: column.dtype for name, column in SCHEMA.items()
    }
    assert old.rows["assignment_probability"].to_list() == [0.75] * 30 + [0.25] * 10
    assert set(old.rows["stratum"]) == {"best"}
    assert (old.run, old.period(None), old.dates) == (None, None, [])


def test_a_period_is_read_only_from_a_date_whose_order_is_sure():
    listed = of_version_2(contacts(5, 5))
    resaved = listed.with_columns(date=pl.lit("03/04/2025"))
    written, unsure = read_lists([listed, resaved], File())
    assert str(written.period(None).end) == "2025-04-30"
    assert str(unsure.period("day-first").end) == "2025-07-03"
    with refused("ambiguous-date-order", match="contact list"):
        unsure.period(None)


def test_a_control_group_goes_back_on_the_list_of_its_own_plan():
    first = of_version_2(contacts(5, 5))
    second = of_version_2(contacts(7, 7), run="run-b")
    lists = read_lists([second[7:], first[:5], second[:7], first[5:]], File())
    assert [(read.run, len(read.rows)) for read in lists] == [("run-a", 10), ("run-b", 14)]
    with refused("control-group-without-list"):
        read_lists([first[:5], second[7:]], File())
    with refused("control-group-absent"):
        read_lists([first[:5]], File())


def test_a_carried_column_is_never_taken_for_an_outcome():
    listed = contacts(4, 4).with_columns(accepted=True, amount=5)
    rows = experiment_of(listed, listed.select("id", churned=ROW % 2)).rows
    assert rows.schema == pl.Schema(COLUMNS)
    assert rows["accepted"].count() == rows["amount"].count() == 0


@pytest.mark.parametrize(
    ("missing", "churned"),
    [
        (None, [None, True, False]),
        ("churned", [True, True, False]),
        ("stayed", [False, True, False]),
        ("random", [True, False]),
    ],
)
def test_what_is_assumed_of_missing_outcomes(missing, churned):
    listed = contacts(2, 1)
    observed = experiment_of(listed, listed.select("id", churned=ROW % 2)[1:]).assume(missing)
    assert observed.without_outcome["customer"].to_list() == ["0000"]
    assert observed.apply_assumptions().rows["churned"].to_list() == churned


def test_a_stratum_without_controls_is_dropped_unless_none_has_any():
    strata = {"campaign": [1, 1, 1, 2], "stratum": ["best", "best", "explore", "best"]}
    rows = pl.DataFrame(strata | {"place": range(4), "control": [True, False, False, False]})
    experiment = Experiment.from_rows(rows, {})
    assert experiment.drop_uncontrolled_strata().rows["place"].to_list() == [0, 1]
    assert len(experiment.filter(control=False).drop_uncontrolled_strata()) == 3


def test_a_ledger_and_its_list_give_the_same_rows(study, customers, tmp_path):
    ledger = tmp_path / "campaigns.db"
    offer = Offer("voucher", cost=5, contact_cost=1, capacity=60)
    design = {"control": 0.3, "explore": 0.2, "horizon": 3, "as_of": "2025-01-31"}
    listed = assigned(plan(study, customers.drop("churned"), offers=offer, ledger=ledger, **design))
    is_contacted = pl.col("customer_id").is_in(
        listed.filter(control=False)["customer_id"].implode()
    )
    outcomes = customers.select("customer_id", "churned", answered=is_contacted & (ROW % 2 == 0))
    options = {"reached": "answered", "as_of": "2025-04-30"}
    audit(outcomes, ledger=ledger, **options)
    recorded = Experiment.from_ledger(Ledger.read(Database.from_address(ledger)))
    assert_frame_equal(recorded.rows, experiment_of(listed, outcomes, **options).rows)
    assert recorded.campaigns[1].offers == [offer]
