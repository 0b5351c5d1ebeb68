import datetime
import gzip
import json
import math
from dataclasses import asdict, replace

import duckdb
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from eprofits.data.events._events import EVENT_BATCHES, read_events
from eprofits.data.events._features import BLOCK, EventSchema
from eprofits.data.infer._events import infer_events
from messages import refused

DAY = 19_723  # 2024-01-01
CODES = [0, 1, 2, BLOCK + 1]
SCHEMA = EventSchema("bills", "customer_id", "date", None, ["amount"], {"topic": ["a", "b"]})
SMALL_BATCHES = replace(EVENT_BATCHES, small_text_bytes=1000, text_characters=9000, rows=110)


def key(ids, codes=None):
    codes = pl.Series(codes or range(len(ids)), dtype=pl.UInt32)
    return pl.DataFrame({"id": list(map(str, ids)), "customer": codes})


def grid(codes, days):
    pairs = [(code, DAY + day) for day in days for code in codes]
    return pl.DataFrame(pairs, {"customer": pl.UInt32, "day": pl.Int32}, orient="row")


def read(source, keys=None, rows=None, schemas=None, sizes=EVENT_BATCHES):
    """The first table and its features. Without ``schemas``, those are inferred."""
    keys = keys or {"customer_id": key([1, 2, 3])}
    options = {"encoding": "utf-8", "decimal": None, "date_order": None, "sizes": sizes}
    if schemas is None:
        reading = infer_events(source, keys, **options)
    else:
        reading = read_events(source, keys, schemas, **options)
    with reading as (first, *_):
        return first, first.features(grid([0, 1, 2], [20, 60]) if rows is None else rows)


def by_day(events):
    return events.daily["day", "events"].rows()


def table(**columns):
    usual = {"customer_id": [1, 2, 3], "date": ["2024-01-05", "2024-01-15", "2024-01-25"]}
    return pl.DataFrame({k: v for k, v in (usual | columns).items() if v is not None})


def bills(events, days):
    schema = {"customer_id": int, "date": int, "amount": float, "topic": str}
    frame = pl.DataFrame([(0, -200, 1.0, "a"), *events], schema, orient="row")
    frame = frame.with_columns((pl.col("date") + DAY).cast(pl.Date))
    keys = {"customer_id": key(CODES, CODES)}
    return read({"bills": frame.lazy()}, keys, grid(CODES, days), schemas=[SCHEMA])[1]


def some_events(first, last):
    amounts = st.none() | st.floats(-1e6, 1e6)
    topics = st.sampled_from(["a", "A", "b", "c", None])
    event = st.tuples(st.sampled_from(CODES), st.integers(first, last), amounts, topics)
    return st.lists(event, max_size=25)


@settings(max_examples=15)
@given(some_events(-95, 5))
def test_features_equal_a_loop(events):
    days = sorted({0, *(each[1] + gap for each in events[:3] for gap in (0, 1, 7, 8, 30, 31, 91))})
    found = bills(events, days)
    assert found.columns == SCHEMA.features
    for (code, day), row in zip(grid(CODES, days).rows(), found.rows(), strict=True):
        own = [each for each in [(0, -200, 1, "a"), *events] if each[0] == code]
        past = [(day - DAY - e[1], e[2] or 0, str(e[3]).lower()) for e in own if e[1] < day - DAY]
        week, month, quarter = ([each for each in past if each[0] <= n] for n in (7, 30, 90))
        expected = [len(week), len(month), len(quarter), min((e[0] for e in past), default=None)]
        expected += [math.log((len(month) + 1) / ((len(quarter) - len(month)) / 2 + 1))]
        expected += [sum(each[1] for each in window) for window in (month, quarter)]
        expected += [sum(e[2] == t for e in window) for t in "ab" for window in (month, quarter)]
        assert list(row) == pytest.approx(expected, abs=1e-7)


@settings(max_examples=10)
@given(some_events(-95, -1), some_events(0, 40), st.randoms(use_true_random=False))
def test_the_future_changes_no_bit(past, future, random):
    mixed = random.sample(past + future, len(past + future))
    assert_frame_equal(bills(past, [-5, 0]), bills(mixed, [-5, 0]), check_exact=True)


@pytest.fixture
def tickets():
    rng, size = np.random.default_rng(0), 300
    seconds = np.sort(rng.integers(0, 60 * 86_400, size)) + DAY * 86_400
    return pl.DataFrame(
        {
            "ticket_id": np.arange(size),
            "customer_id": rng.integers(1, 5, size),
            "created_at": pl.Series(seconds * 1000).cast(pl.Datetime("ms")),
            "amount": rng.normal(50, 30, size).round(2),
            "credit": [None] * 200 + [2.5] * 100,
            "topic": [*rng.choice(["Billing", "billing", "a, b"], 250), *["new"] * 50],
            "text": [f'line {n}\nand "more"' for n in range(size)],
            "status": rng.choice(["open", "closed"], size),
        }
    )


@pytest.mark.parametrize("route", ["csv", "gzip", "odd", "parquet", "folder", "duckdb", "pandas"])
def test_every_route_gives_the_same(route, tickets, tmp_path):
    source = tmp_path / "tickets"
    if route in ("csv", "gzip"):
        text = tickets.write_csv().encode()
        source.write_bytes(gzip.compress(text) if route == "gzip" else text)
    elif route == "odd":  # the first batch does not show the order of day and month
        text = tickets.write_csv(separator=";", datetime_format="%d.%m.%Y %H:%M")
        source.write_text("Tickets\n" + text.replace(';"', '; "'))
    elif route == "parquet":
        tickets.write_parquet(source)
    elif route == "folder":
        tickets.write_parquet(source, partition_by="status")
    else:
        source = duckdb.from_arrow(tickets.to_arrow()) if route == "duckdb" else tickets.to_pandas()
    ours, found = read({"t": source}, sizes=SMALL_BATCHES)
    whole, expected = read({"t": tickets})
    assert_frame_equal(found, expected, check_exact=True)
    assert_frame_equal(ours.daily, whole.daily)
    assert (ours.excluded, ours.zones) == (whole.excluded, whole.zones)
    assert ours.warnings[-1] == whole.warnings[-1]
    assert whole.schema.amounts == ["amount", "credit"]
    assert whole.schema.kinds == {"topic": ["a, b", "billing", "new"]}


@pytest.mark.parametrize(
    ("last", "code", "detail"),
    [
        (b"1,2024-01-05", "ragged-rows", "line 202 has 2"),
        (b"1,2024-01-05,3,4", "ragged-rows", "line 202 has 4"),
        (b"1,2024-01-05,lots", "text-among-numbers", r"'lots' \(line 202\)"),
        (b'1,2024-01-05,"3', "bad-quoting", "line 202"),
        (b"1,2024-01-05,\xe9", "wrong-encoding", "`encoding=`"),
    ],
)
def test_a_fault_late_in_a_large_file(last, code, detail, tmp_path):
    (path := tmp_path / "a.csv").write_bytes(b"id,date,n\n" + b"1,2024-01-05,3\n" * 200 + last)
    with refused(code, detail):
        read(path, sizes=SMALL_BATCHES)


def test_columns_left_out_have_a_reason():
    frame = table(
        id=[3, 2, 1],
        closed_at=["2024-02-01"] * 3,
        due=["2024-02-01"] * 3,
        satisfaction_score=[1, 2, 3],
        currency=["EUR"] * 3,
        blank=[None] * 3,
    )
    events, _ = read(frame, {"id": key([1, 2, 3])})
    assert events.schema == EventSchema("events", "customer_id", "date", None, [], {})
    later = "it is filled in after the event, so its value was not known on the event's day"
    assert events.excluded == {
        "events: id": "it is an id",
        "events: closed_at": later,
        "events: satisfaction_score": later,
        "events: due": "it is another date",
        "events: currency": "it is the same for every event",
        "events: blank": "it is empty",
    }


def test_levels_and_columns_are_capped():
    wide = {f"n{n}": range(30) for n in range(7)} | {"k": list("abcdefghij") * 3}
    events, _ = read(table(customer_id=[1] * 30, date=["2024-01-05"] * 30, **wide))
    assert list(events.excluded) == ["events: n6", "events: k 'i', 'j'"]


@pytest.mark.parametrize(
    "ids", [[1.0, 2.0, 3.0], ["1", " 2", "3"], ["001", "2.0", "3"]], ids=["floats", "text", "loose"]
)
def test_ids_match_across_types_and_headers(ids):
    frame = table(customer_id=None, ticket_id=[3, 2, 1], user_id=ids)
    events, found = read(frame, {"account": key("xyz"), "number": key([1, 2, 3])})
    assert_frame_equal(found, read(table())[1])
    loose = [warning.text for warning in events.warnings if warning.code == "loosely-matched-ids"]
    assert ("2 events" in str(loose)) == ("001" in ids)


def test_an_ambiguous_id_matches_nobody():
    events, _ = read(table(customer_id=["ab", "AB", "Ab"]), {"customer_id": key(["ab", "AB"])})
    assert events.daily["events"].sum() == 2


@pytest.mark.parametrize(
    ("dates", "stated"),
    [
        (["2024-01-04T23:30:00-08:00"] * 2 + ["2024-01-05 00:10:00Z"], {"UTC": 3}),
        (["5 Jan 2024 11:30 PM"] * 3, {}),
        ([20240105] * 3, {}),
        ([1704412800, 1704499199, 1704450000], {"UTC": 3}),
        (["1704412800000"] * 3, {"UTC": 3}),
        ([1704412800.5] * 3, {"UTC": 3}),
        (
            pl.Series([datetime.datetime(2024, 1, 6, 1)] * 3).dt.replace_time_zone("Asia/Tokyo"),
            {},
        ),
    ],
)
def test_a_day_is_that_in_utc_or_else_on_the_clock(dates, stated):
    events, _ = read(table(date=dates))
    assert (by_day(events), events.zones) == ([(DAY + 4, 3)], stated)


def test_what_is_left_out_is_counted():
    dates = ["2024-01-05"] * 4 + [None, "n/a", "1970-01-01", "9999-12-31", "0001-01-01"]
    ids = [1, 1, 9, None, 1, 1, 1, 1, 1]
    events, _ = read(table(customer_id=ids, date=dates, event_id=[0, *range(8)]))
    assert by_day(events) == [(DAY + 4, 1)]
    expected = {
        "events-without-customer": "1 event with no 'customer_id'",
        "events-of-unknown-customers": "1 event ",
        "undated-events": "2 events ",
        "placeholder-dates": "3 events ",
        "duplicate-events": "1 event ",
    }
    assert [warning.code for warning in events.warnings] == list(expected)
    for warning in events.warnings:
        assert warning.text.startswith("In the events 'events': ")
        assert expected[warning.code] in warning.text


def test_a_warning_of_several_batches_is_given_once():
    frame = table(amount=["$1", "$2", "$3"], fee=["$1", "1", "1"]).lazy()
    events, _ = read(frame, sizes=replace(EVENT_BATCHES, rows=1))
    amount, fee = events.warnings
    assert amount.code == fee.code == "formatted-numbers"
    assert (amount.hints, fee.hints) == (("Later rows had more of these.",), ())


def test_columns_that_differ_by_a_digit_keep_their_own_warnings():
    events, _ = read(table(fee1=["$1", "$2", "$3"], fee2=["$4", "$5", "$6"]))
    first, second = events.warnings
    assert "'fee1'" in first.message
    assert "'fee2'" in second.message


@pytest.mark.parametrize(
    ("source", "code", "detail"),
    [
        (table().clear(), "no-rows", "for each event"),
        (table().clear().lazy(), "no-events", None),
        (
            table(customer_id=["x", "y", "z"]),
            "unmatched-event-ids",
            "holds 'x', 'y', 'z', while .* '1', '2', '3'",
        ),
        (table(customer_id=None, ticket_id=[1, 2, 3]), "no-customer-column", None),
        (table(date=["a", "b", "c"]), "no-event-dates", "'customer_id', 'date'"),
        (table(date=[45292] * 3), "excel-serial-dates", "2024-01-01"),
        (table(date=["1970-01-01"] * 3), "no-event-dates", "in 'date'"),
        (table(date=["2024-02-30"] * 3), "unreadable-dates", None),
        (table(date=["01/02/2024"] * 3), "ambiguous-date-order", "`date_order=`"),
        (
            table(date=None, a=["2024-01-05"] * 3, b=["2024-01-06"] * 3),
            "ambiguous-event-date",
            None,
        ),
        (table(amount=["1", "2", "x"]), "text-among-numbers", "leave the cell empty.$"),
        (["a/logins.csv", "b/logins.csv.gz"], "duplicate-event-tables", None),
        ("absent.csv", "unreadable-file", None),
        (3, "not-a-table", "from int"),
    ],
)
def test_bad_tables(source, code, detail):
    with refused(code, detail) as caught:
        read(source)
    assert "`events=`" in str(caught.value)


def test_a_stored_schema_reads_the_next_export_alike():
    old = table(date=["13/01/2024"] * 3, amount=[1, 2, 3], topic=["a", "b", "b"])
    schema = EventSchema(**json.loads(json.dumps(asdict(read({"bills": old})[0].schema))))
    new = table(
        date=["02/01/2024"] * 3, Amount=[None, None, 4], topic=["c", "B", "c"], more=[1, 2, 3]
    )
    logins = EventSchema("logins", "customer_id", "date", None, [], {})
    events, found = read({"x": table(), "y": new}, schemas=[schema, logins])
    assert (events.schema, found.columns) == (schema, schema.features)
    assert by_day(events) == [(DAY + 1, 3)]
    assert found["bills with topic b, last 30 days"].to_list() == [0, 1, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("source", "schemas", "code", "detail"),
    [
        (None, [SCHEMA], "missing-event-table", "'bills'"),
        (table(), [], "unknown-event-table", "'events'"),
        (table(amount=[1, 2, 3]), [SCHEMA], "missing-column", "'topic' in 'bills'"),
        (table(amount=["n/a"] * 3, topic=list("aab")), [SCHEMA], "empty-column", "'amount'"),
        (table(amount=[None] * 3, topic=list("aab")), [SCHEMA], "empty-column", "'amount'"),
        (
            table(amount=list("xyz"), topic=list("aab")),
            [SCHEMA],
            "text-among-amounts",
            "such as 'x'",
        ),
        (
            [table(amount=[1, 2, 3], topic=list("aab"))] * 2,
            [SCHEMA],
            "ambiguous-event-tables",
            None,
        ),
    ],
)
def test_tables_that_do_not_fit_the_run(source, schemas, code, detail):
    with refused(code, detail) as caught:
        read(source, schemas=schemas)
    assert "`events=`" in str(caught.value)


def test_no_rows_have_no_features():
    events, found = read(table(), rows=grid([], []))
    assert (found.columns, len(found)) == (events.schema.features, 0)
