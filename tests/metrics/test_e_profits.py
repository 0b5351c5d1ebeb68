import itertools
import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eprofits.metrics import break_even_threshold, e_profits_breakdown, e_profits_score
from messages import refused

Y, FLAGGED = [1, 0, 1, 0, 1], [1, 1, 0, 0, 1]
APPENDIX = {"revenue": [100, 80, 120, 90, 150], "retention": [0.8, 0.9, 0.75, 0.85, 0.7]}


def test_appendix_a():
    assert e_profits_score(Y, FLAGGED, **APPENDIX) == pytest.approx(228.8)
    assert e_profits_score(Y, FLAGGED, **APPENDIX | {"retention": 0.8}) == pytest.approx(308.75)


def test_breakdown_is_appendix_a_row_by_row():
    table = e_profits_breakdown(Y, FLAGGED, **APPENDIX)
    assert table["clv"].to_list() == pytest.approx([150, 240, 144, 180, 150])
    assert table["offer"].to_list() == pytest.approx([15, 24, 14.4, 18, 15])
    assert table["contact"].to_list() == pytest.approx([5, 7.2, 5, 5.4, 5])
    assert table["profit"].to_list() == pytest.approx([130, -31.2, 0, 0, 130])
    assert table["outcome"].to_list()[:4] == [
        "true positive",
        "false positive",
        "false negative",
        "true negative",
    ]


def test_breakdown_keeps_the_library_and_index():
    table = e_profits_breakdown(pd.Series(Y, index=list("edcba")), FLAGGED, **APPENDIX)
    assert table.loc["d", "profit"] == pytest.approx(-31.2)
    assert isinstance(e_profits_breakdown(pl.Series(Y), FLAGGED, **APPENDIX), pl.DataFrame)


def by_hand(y, score, revenue, retention, accept, threshold):
    clv = revenue * 0.3 / (1 - min(retention, 0.995))
    offer = 0.1 * clv
    contact = max(5, 0.3 * offer)
    churner, stayer = accept * (clv - offer) - contact, -offer - contact
    if threshold == "break-even":
        contacted = score * churner + (1 - score) * stayer > 0
    else:
        contacted = score > threshold
    return (churner if y else stayer) if contacted else 0


customer = st.tuples(
    st.booleans(),
    st.sampled_from([0, 0.07, 0.21, 0.5, 0.77, 1]),
    st.sampled_from([0, 3, 40, 40, 170]),
    st.sampled_from([0, 0.6, 0.97, 1]),
    st.sampled_from([0, 0.3, 1]),
)


@given(
    st.lists(customer, min_size=2, max_size=6),
    st.sampled_from([0.5, 0.1, "break-even"]),
    st.sampled_from([0.5, 0.7, 1]),
)
def test_is_the_mean_over_every_way_to_break_ties(rows, threshold, top):
    size = math.floor(top * len(rows))
    totals = [
        sum(by_hand(*row, threshold) for row in sorted(order, key=lambda r: (-r[2], -r[1]))[:size])
        for order in itertools.permutations(rows)
    ]
    y, score, revenue, retention, accept = zip(*rows, strict=True)
    settings = {"revenue": revenue, "retention": retention, "accept_rate": accept}
    settings |= {"threshold": threshold, "top": top}
    assert e_profits_score(y, score, **settings) == pytest.approx(np.mean(totals))
    assert e_profits_breakdown(y, score, **settings)["profit"].sum() == pytest.approx(
        np.mean(totals)
    )


@pytest.mark.parametrize(
    ("top_by", "row"), [("revenue", 0), ("clv", 1), ("risk", 2), ("expected_profit", 3)]
)
def test_each_way_to_pick_the_top_segment(top_by, row):
    table = e_profits_breakdown(
        [1, 1, 1, 1],
        [0.6, 0.2, 0.99, 0.9],
        revenue=[100, 50, 10, 40],
        retention=[0.5, 0.99, 0.5, 0.98],
        top=0.25,
        top_by=top_by,
    )
    assert table["in_segment"].to_list() == list(np.eye(4)[row])


def test_segment_size_survives_binary_fractions():
    table = e_profits_breakdown([1] * 100, [1] * 100, clv=np.arange(100), top=0.29)
    assert table["in_segment"].sum() == 29


def test_a_longer_step_is_turned_into_monthly_retention():
    yearly = np.array(APPENDIX["retention"]) ** 12
    score = e_profits_score(Y, FLAGGED, **APPENDIX | {"retention": yearly}, retention_step=12)
    assert score == pytest.approx(228.8)


def test_break_even():
    assert break_even_threshold(clv=1000) == pytest.approx([0.13])
    assert break_even_threshold(clv=1000, accept_rate=0.5) == pytest.approx([130 / 550])
    assert break_even_threshold(clv=[0, 5, 1000], accept_rate=[1, 1, 0]).tolist() == [np.inf] * 3


def test_weights_count_as_repeated_rows():
    weights = [2, 3, 1, 0, 1]
    assert e_profits_score(Y, FLAGGED, **APPENDIX, sample_weight=weights) == pytest.approx(296.4)


def test_named_labels():
    names = ["left" if each else "stayed" for each in Y]
    assert e_profits_score(names, FLAGGED, **APPENDIX, pos_label="left") == pytest.approx(228.8)


@pytest.mark.parametrize(
    ("change", "code", "message"),
    [
        ({"y_score": [1, np.nan, 0, 0, 1]}, "not-finite", "y_score is NaN or infinite in 1 row"),
        ({"y_score": [2, 1, 0, 0, 1]}, "out-of-range", "Probabilities in"),
        ({"y_score": np.ones((5, 2))}, "wrong-shape", "positive class's column"),
        ({"y_score": [1, 0]}, "wrong-length", "length 2, but there are 5 rows"),
        ({"y_true": [], "y_score": []}, "no-rows", None),
        ({"y_true": [1, 2, 1, 2, 1]}, "ambiguous-label", "pos_label"),
        ({"y_true": [1, 0, 2, 0, 1]}, "too-many-classes", None),
        ({"y_true": [1, None, 1, 0, 1]}, "missing-labels", None),
        ({"y_true": pd.Series([1, None, 1, 0, 1], dtype="boolean")}, "missing-labels", None),
        ({"y_true": list("ababa"), "pos_label": "A"}, "unknown-name", "Did you mean 'a'"),
        ({"revenue": [1, np.inf, 1, 1, 1]}, "not-finite", "revenue is NaN or infinite"),
        ({"revenue": [1, -1, 1, 1, 1]}, "out-of-range", "negative in 1 row"),
        ({"revenue": list("abcde")}, "not-numbers", None),
        ({"retention": 1.2}, "out-of-range", "between 0 and 1"),
        ({"retention": None}, "unclear-lifetime-value", None),
        ({"clv": 100}, "unclear-lifetime-value", None),
        ({"margin": 30}, "out-of-range", "30% is 0.3"),
        ({"accept_rate": -0.1}, "out-of-range", "accept_rate"),
        ({"retention_cap": 1}, "out-of-range", "below 1"),
        ({"retention_step": 0}, "out-of-range", "positive"),
        ({"threshold": "breakeven"}, "not-a-number", "or 'break-even'"),
        ({"top": 0.1}, "empty-segment", None),
        ({"top": 0.5, "sample_weight": [1] * 5}, "conflicting-options", None),
        ({"y_true": pd.Series(Y), "revenue": pd.Series(Y)[::-1]}, "misaligned-index", None),
    ],
)
def test_bad_input(change, code, message):
    with refused(code, match=message):
        e_profits_score(**{"y_true": Y, "y_score": FLAGGED} | APPENDIX | change)


def test_misspelt_setting():
    with refused("unknown-name", match="Did you mean 'margin'"):
        e_profits_breakdown(Y, FLAGGED, **APPENDIX, margn=0.2)


def test_pickles():
    assert pickle.loads(pickle.dumps(e_profits_score)).__name__ == "e_profits_score"
