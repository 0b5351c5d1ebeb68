"""One rule says when two ids mean the same customer."""

import polars as pl
import pytest

from eprofits.data._ids import ID, CustomerIds, IdSpelling, match_ids
from eprofits.data.events._matching import CustomerLookup
from eprofits.io._partitioned_frame import PartitionedFrame


def customer_ids(*batches):
    frames = [pl.DataFrame({ID: batch}) for batch in batches]
    return CustomerIds(PartitionedFrame.from_batches(frames), "id")


@pytest.mark.parametrize(
    ("export", "other", "customer"),
    [
        (["001A", "002B"], "001a", 0),
        (["001A", "001a"], "001a", 1),
        (["001A", "002B", "002b"], "001a", None),  # someone whom the export no longer has
        (["007", "008"], "7", 0),
        (["007", "7"], "7", 1),
        (["007", "8", "08"], "7", None),
        (["007", "AB", "ab"], "7.0", 0),  # case matters here, but zeros do not
        (["AB", "8", "08"], "ab", 0),
        ([7, 8], "007", 0),
    ],
)
def test_lists_outcomes_and_events_match_ids_alike(export, other, customer):
    ids = pl.Series("id", export)
    others = pl.Series("id", [other])
    marks = customer_ids(export[:-1], export[-1:]).among(others)
    assert marks.tolist() == [place == customer for place in range(len(export))]
    assert match_ids(others, ids)[0].to_list() == [customer]
    assert match_ids(ids, others)[0].is_not_null().to_list() == marks.tolist()
    lookup = CustomerLookup("id", ids.to_frame().with_row_index("customer"))
    assert lookup.look_up(others)[0].to_list() == [customer]


def test_customers_who_have_left_still_show_that_case_matters():
    everyone = customer_ids(["001A", "001a"])
    active = everyone.of_rows(customer_ids(["001A"]).rows)
    assert active.among(pl.Series(["001a"])).tolist() == [False]


def test_an_id_that_only_repeats_or_is_spelt_anew_in_another_export_changes_nothing():
    assert IdSpelling.of([pl.Series(["A", "A", None])], [pl.Series(["a"])]) == IdSpelling()
