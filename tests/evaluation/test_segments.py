import numpy as np
import polars as pl
import pytest

from eprofits.evaluation._segments import group_by_value


def sizes(values):
    column = pl.Series(values)
    groups = group_by_value(column, column, np.ones(len(column)))
    return {group.label: group.rows.sum() for group in groups}


@pytest.mark.parametrize(
    ("values", "first", "last"),
    [
        (range(1000, 1100), "1,000 to 1,019", "1,080 to 1,099"),
        (range(1920, 2020), "1920 to 1939", "2000 to 2019"),
        (np.arange(1, 101) / 10_000, "0.00010 to 0.0020", "0.0081 to 0.010"),
    ],
    ids=["amounts", "years", "small"],
)
def test_many_numbers_are_cut_into_fifths_that_are_named_by_their_ends(values, first, last):
    groups = sizes(values)
    assert list(groups.values()) == [20] * 5
    labels = list(groups)
    assert (labels[0], labels[-1]) == (first, last)


def test_empty_cells_are_a_group_of_their_own():
    assert sizes([*range(100), None, None])["(empty)"] == 2
    assert sizes(["b", None, "a", "b"]) == {"a": 1, "b": 2, "(empty)": 1}


def test_rare_levels_are_pooled():
    common = [f"city {number}" for number in range(20)]
    groups = sizes([*common, *common, "hamlet", "village"])
    assert groups == dict.fromkeys(common, 2) | {"(all others)": 2}
