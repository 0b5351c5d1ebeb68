import datetime

import numpy as np
import polars as pl
import pytest
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit

from eprofits import InputError, compare, evaluate
from eprofits.data.infer._labelled_table import read_labelled_table
from eprofits.io._source import Source
from eprofits.selection._splits import SplitOptions, holdout_splits
from eprofits.settings._commands import CompareSettings
from messages import refused

QUICK = {"models": "logit", "folds": 3, "jobs": 1}


@pytest.fixture(scope="module")
def table(customers):
    rng = np.random.default_rng(0)
    days = [
        datetime.date(2024, 1, 1) + datetime.timedelta(int(d)) for d in rng.integers(40, size=1500)
    ]
    return customers.with_columns(account=rng.integers(300, size=1500), day=pl.Series(days))


def splits(table, holdout=0.3, folds=3, repeats=1, **roles):
    customers = read_labelled_table(Source(table).read(), CompareSettings(table, **roles))
    options = SplitOptions(holdout=holdout, folds=folds, repeats=repeats, tune_rows=1500, seed=0)
    return holdout_splits(customers, options)


def split(table, holdout=0.3, folds=3, **roles):
    return splits(table, holdout, folds, **roles)[0]


def test_stratified(table):
    parts, y = split(table), (table["churned"] == "Yes").to_numpy()
    assert abs(y[parts.test].sum() - 0.3 * y.sum()) <= 1
    assert sorted(np.concatenate([rows for _, rows in parts.folds])) == parts.train.tolist()


@pytest.mark.parametrize("folds", [3, GroupKFold(3)])
def test_an_account_stays_on_one_side(table, folds):
    parts = split(table, folds=folds, group="account")
    for first, second in [(parts.train, parts.test), *parts.folds]:
        assert not set(table["account"][first]) & set(table["account"][second])


@pytest.mark.parametrize("kind", [pl.Date, pl.String, pl.Int64])
def test_every_split_by_time_looks_forward(table, kind):
    parts = split(table.with_columns(pl.col("day").cast(kind)), time="day")
    assert (len(parts.test) / 1500, len(parts.folds)) == (pytest.approx(0.3, abs=0.02), 3)
    for first, second in [(parts.train, parts.test), *parts.folds]:
        assert table["day"][first].max() < table["day"][second].min()


def test_a_splitter_gets_the_rows_in_time_order(table):
    parts = split(table, TimeSeriesSplit(3), TimeSeriesSplit(2), time="day")
    assert len(parts.train) == 1125
    for first, second in [(parts.train, parts.test), *parts.folds]:
        assert table["day"][first].max() <= table["day"][second].min()


def test_explicit_rows_count_in_the_table_as_passed(table):
    gaps = table.with_columns(table["churned"].clone().scatter([0, 1200], None))
    folds = [(range(500), range(500, 1000)), (range(500, 1000), range(500))]
    for holdout in (np.arange(1500) >= 1000, range(1000, 1500), (range(1000), range(1000, 1500))):
        study = compare(gaps, **QUICK | {"holdout": holdout, "folds": folds})
        assert study.predictions["id"].equals(gaps[1000:].drop_nulls("churned")["customer_id"])


def test_repeats_count_the_wins_of_single_runs(table):
    settings = QUICK | {"models": "logit,lgbm"}
    splitter = ShuffleSplit(2, test_size=0.3, random_state=0)
    folds = KFold(2)
    study = compare(table, **settings | {"holdout": splitter, "folds": folds}, repeats=2)
    singles = [
        compare(table, **settings | {"holdout": pair, "folds": folds})
        for pair in splitter.split(table)
    ]
    assert study.table.equals(singles[0].table)
    for row in study.statistics["wins"].to_dicts():
        assert row["won"] == sum(each.winner == row["name"] for each in singles)
        earned = [
            each.table.filter(name=row["name"])["e_profits_per_customer"][0] for each in singles
        ]
        assert row["mean_e_profits_per_customer"] == pytest.approx(np.mean(earned))


def test_copies_of_an_account_do_not_narrow_the_interval(scored):
    def width(frame, **settings):
        row = evaluate(frame, score="good", **settings).table.row(0, named=True)
        return (row["e_profits_high"] - row["e_profits_low"]) / row["e_profits"]

    copies = pl.concat([scored] * 4)
    assert width(copies, group="customer_id") == pytest.approx(width(scored), rel=0.05)
    assert width(copies) == pytest.approx(width(scored))
    namesakes = copies.with_columns(customer_id=pl.int_range(pl.len()))
    assert width(namesakes) == pytest.approx(width(scored) / 2, rel=0.1)


@pytest.mark.parametrize(
    ("settings", "code", "named"),
    [
        ({"holdout": (range(1001), range(1000, 1500))}, "overlapping-split", "`holdout=`"),
        (
            {"holdout": range(1000, 1500), "folds": [(range(500), range(900, 1100))]},
            "folds-use-holdout",
            None,
        ),
        ({"holdout": [5, 5, 9]}, "invalid-split", "distinct positions"),
        ({"holdout": [1500]}, "invalid-split", "below 1,500"),
        ({"holdout": [3]}, "one-class-split", "`holdout=`"),
        ({"folds": KFold(3), "group": "account"}, "overlapping-split", "`folds=`"),
        ({"time": "day", "folds": KFold(3)}, "split-trains-on-future", "`folds=`"),
        ({"time": "plan"}, "unordered-time-column", "'plan'"),
        ({"time": "day", "repeats": 2}, "too-few-splits", "only 1 split"),
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter")
def test_bad_splits(table, settings, code, named):
    with refused(code, match=named):
        splits(table, **settings)


def test_too_few_groups_are_refused(table):
    with refused("too-few-groups", match="only 1 group"):
        compare(table, **QUICK | {"group": "plan", "folds": 2})
    with pytest.raises(InputError) as caught:
        splits(table, group="autopay")
    assert caught.value.code in ("cannot-split", "one-class-split")  # by scikit-learn's version
