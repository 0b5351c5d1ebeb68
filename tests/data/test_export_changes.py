"""Comparing an export with last month's, on the cases of the benchmark."""

import datetime
import json
from dataclasses import replace

import polars as pl
import pytest

from eprofits import diagnostics
from eprofits.data._export_changes import check_export, find_changes
from eprofits.data._export_pair import EarlierExport
from eprofits.data._export_summary import SAMPLED, id_keys, summarise_rows
from eprofits.datasets._simulated_business import World, simulate_business
from eprofits.run._stored_export import read_export, write_export
from exports import (
    DAMAGED,
    END,
    ID,
    SOUND,
    START,
    files_of,
    refusals,
    some_customers,
    summarise,
    times,
)
from messages import refused

CODES = {
    "All end dates empty": "departures-lost",
    "30% of end dates empty": "departures-lost",
    "No departures in the last 2 months": "departures-stopped",
    "Only the first 70% of rows": "ambiguous-as-of",
    "Half the rows missing": "customers-missing",
    "10% of rows missing": "customers-missing",
    "Ids without their prefix": "ids-changed",
    "Revenue in cents": "revenue-changed",
    "10% of revenue in cents": "revenue-changed",
    "A join doubled every row": "repeated-charges",
    "A join doubled 30% of customers": "repeated-charges",
    "Last month's export appended": "exports-appended",
    "A month old, under today's date": "export-older-than-as-of",
    "3 months old, under today's date": "export-older-than-as-of",
    "With no day given": "ambiguous-as-of",
    "Half the customers missing": "customers-missing",
    "The last lacks 20% of customers": "incomplete-last-snapshot",
    "Doubled": "events-repeated",
    "The last 3 weeks doubled": "events-repeated",
    "Only those of 30% of customers": "events-missing",
    "Those of 10% of customers missing": "events-missing",
    "Half missing at random": "events-missing",
    "None in the last month": "events-stopped",
}


@pytest.fixture(scope="module")
def files():
    return files_of(simulate_business(1500, World(months=14), seed=2))


@pytest.fixture(scope="module")
def last_month(files):
    """As a ledger would give them back."""
    stored = {shape: write_export(summarise(files[shape].made_before(1))) for shape in files}
    return {shape: read_export(json.loads(json.dumps(stored[shape]))) for shape in files}


def cases(by_shape):
    return [(shape, case) for shape in by_shape for case in by_shape[shape]]


def codes(earlier, files):
    return refusals({1: earlier}, files)[1]


@pytest.mark.parametrize(("shape", "case"), cases(SOUND))
def test_a_sound_export_passes(files, last_month, shape, case):
    assert codes(last_month[shape], SOUND[shape][case](files[shape])) == []


@pytest.mark.parametrize(("shape", "case"), cases(DAMAGED))
def test_a_damaged_export_is_refused_for_its_cause(files, last_month, shape, case):
    assert CODES[case] in codes(last_month[shape], DAMAGED[shape][case](files[shape]))


def test_other_changes_of_the_past(files, last_month):
    today = files["subscriptions"]
    moved = datetime.date(2025, 10, 15)
    running = END.is_null() & (moved > START) & some_customers(0.6)
    changed = {
        "export-older-than-before": today.on(today.before(3)),
        "customers-missing": replace(today.keep(today.before(4) > START), as_of=today.day),
        "revenue-changed": times(today, 2),
        "customers-added": today.append(today.table.with_columns(ID + "b")),
        "departures-added": today.change(end_date=pl.when(running).then(moved).otherwise(END)),
        "mass-departure": today.change(
            end_date=pl.when(running).then(today.days_before(9)).otherwise(END)
        ),
        "start-dates-changed": today.change(START.dt.offset_by("-1y")),
    }
    for code, export in changed.items():
        assert code in codes(last_month["subscriptions"], export)


def test_another_unit_for_new_customers_alone_is_refused_once(files, last_month):
    today = files["subscriptions"]
    is_new = START.min().over(ID) > today.before(1)
    cents = times(today, 100, is_new)
    assert codes(last_month["subscriptions"], cents) == ["revenue-changed"]
    assert codes(last_month["subscriptions"], times(today, 0.01, is_new)) == []
    since_autumn = times(today, 100, START.min().over(ID) > today.before(2))
    assert codes(summarise(since_autumn.made_before(1)), since_autumn) == []


def test_last_month_s_snapshot_under_a_new_date_is_refused(files):
    today = files["snapshots"].on(datetime.date(2025, 11, 30))
    october = today.on(today.before(1))
    copy = october.table.filter(month=october.day).with_columns(month=today.day)
    assert codes(summarise(october), october.append(copy)) == ["departures-stopped"]


def test_the_message_counts_what_is_missing(files, last_month):
    today = files["subscriptions"]
    active = today.made_before(1).keep(END.is_null()).table["customer_id"]
    lacking = len(active.to_frame().filter(~some_customers(0.5)))
    earlier = EarlierExport(last_month["subscriptions"], "the last")
    with refused("customers-missing", f"lacks {lacking} .* of the {len(active):,} customers"):
        check_export(summarise(today.keep(some_customers(0.5))), [earlier], accept_changes=False)


def test_an_accepted_fall_in_departures_is_not_refused_again(files):
    today = files["subscriptions"]
    quiet = today.change(end_date=pl.when(today.before(3) >= END).then(END)).keep(
        ID.is_first_distinct()
    )
    with diagnostics.capture():
        accepted = check_export(summarise(quiet.made_before(1)), [], accept_changes=True)
    assert accepted.accepted == ["departures-stopped"]
    check_export(summarise(quiet), [EarlierExport(accepted, "the last")], accept_changes=False)
    unaccepted = EarlierExport(replace(accepted, accepted=()), "the last")
    with refused("departures-stopped"):
        check_export(summarise(quiet), [unaccepted], accept_changes=False)


def test_a_fresh_export_without_sign_ups_is_dated_by_its_departures(files):
    today = files["no sign-ups for 3 months"]
    shift = datetime.date.today() - today.table["end_date"].max()
    summary = summarise(today.change(START + shift, END + shift))
    assert datetime.date(1970, 1, 1) + datetime.timedelta(summary.past.day) == datetime.date.today()


def test_the_order_of_the_rows_changes_no_summary(files):
    today = files["events"]
    shuffled = replace(today, table=today.table.reverse(), logins=today.logins.reverse())
    assert write_export(summarise(shuffled)) == write_export(summarise(today))


def table(ids, revenue, active=True):
    rows = pl.DataFrame({"id": ids}).with_columns(revenue=revenue, active=active)
    return summarise_rows(rows.iter_slices(3000), "fee", has_ids=True)


def changes(then, now):
    return [change.code for change in find_changes(now, [EarlierExport(then, "the last")])]


def test_a_summary_is_bounded_and_its_keys_never_change():
    assert len(table(range(20_000), 1.0).customers) == SAMPLED
    # The CRC-32 of "123456789" is 0xCBF43926.
    expected = 0xCBF43926 * 2_654_435_761 % 2**32
    assert id_keys(pl.Series(["123456789", "0123456789.0"])).to_list() == [expected] * 2
    assert id_keys(pl.Series([123456789])).to_list() == [expected]


def test_a_table_may_be_any_selection_but_in_the_same_unit():
    fee = 10.0 + pl.col("id") % 1000
    then = table(range(8000), fee)
    dearest = [number for number in range(8000) if number % 1000 > 950]
    others = range(10_000, 10_500)
    for ids in (dearest, others):
        assert changes(then, table(ids, fee)) == []
        assert changes(then, table(ids, fee * 100)) == ["revenue-changed"]


def test_a_table_whose_label_lost_its_leavers_is_refused():
    fee = 10.0 + pl.col("id")
    then = table(range(500), fee, active=pl.col("id") % 4 > 0)
    assert changes(then, table(range(500), fee)) == ["departures-lost"]
    assert changes(then, table([id for id in range(500) if id % 4], fee)) == []
