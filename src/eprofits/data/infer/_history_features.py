"""Which of a history's own columns may be features."""

import polars as pl

from eprofits.data.history._history import History
from eprofits.data.history._schema import OUTCOMES, REVENUE, TENURE
from eprofits.data.history._snapshots import changes
from eprofits.data.infer._data_checks import wiped_revenue
from eprofits.data.infer._feature_screening import (
    SCORE,
    Screening,
    _no_feature,
    looks_like_score,
    named_as_score,
    set_aside,
)
from eprofits.data.infer._target_leakage import hindsight
from eprofits.settings._groups import Columns

_SPENT = {
    "snapshot": "it dates the rows",
    "label": "it is the label",
    "clv": "it is the lifetime value",
}


def chosen_columns(history: History, settings: Columns) -> Screening:
    """Choose the features from all rows, as a leak shows only in relation to the export's day."""
    source, roles, derived = history.source, history.recipe.roles, history.derived
    asked, kept = set_aside([*dict.fromkeys([*source.columns, *derived])], roles, settings)
    excluded = asked | {roles[role]: why for role, why in _SPENT.items() if role in roles}
    own = [name for name in source.columns if name not in (*roles.values(), *excluded)]
    taken = [name for name in own if name in (*derived, *OUTCOMES)]
    excluded |= dict.fromkeys(
        taken,
        "a column of the same name is worked out from the dates, and is used instead",
    )
    records = history.timeline.records
    rows = source[records["row"]]
    for name in (each for each in own if each not in (*excluded, *kept)):
        values = source[name] if rows[name].n_unique() == 1 else rows[name]
        if why := SCORE if named_as_score(name, looks_like_score(values)) else _no_feature(values):
            excluded[name] = why

    money = roles.get("revenue")
    judged = [name for name in (*own, money) if name and name not in excluded]
    if "snapshot" in roles:  # what changes between snapshots is as of its own snapshot
        judged = [name for name in judged if not changes(source, roles["id"], name)]
    start, end, revenue = (
        records[name].cast(pl.Float64).to_numpy() for name in ("start", "end", "revenue")
    )
    late = (
        hindsight(rows[judged], start, end, records["left"].to_numpy(), revenue) if judged else {}
    )
    warnings = [
        (
            f"{name!r} is used on request, although {late.pop(name)}. The results may be much "
            "better than a real campaign's. Testing on past months cannot reveal that, because the "
            "column gives the outcome away there too."
        )
        for name in kept
        if name in late
    ]
    if money and records["left"].n_unique() == 2:
        counts = records.select(wiped=pl.col("revenue") <= 0, y="left", rows=1)
        warnings += wiped_revenue(money, counts)
    excluded |= late

    # What is counted from a column goes with it.
    gone = [name for name in excluded if name not in taken]
    gone += [REVENUE, "revenue"] * (money is None or money in excluded)
    gone += [TENURE] * (roles.get("tenure") in excluded)
    features = [n for n in derived if n not in gone and n.rpartition(", ")[0] not in gone]
    features += [name for name in own if name not in excluded]
    for each in history.events:
        excluded |= each.excluded
    return Screening(features, excluded, warnings)
