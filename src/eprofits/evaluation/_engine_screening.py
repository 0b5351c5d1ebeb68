"""Screen the columns of a lazy frame, and find its best simple rule, from their histograms."""

from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from eprofits.data._customers import LazyCustomers
from eprofits.data._headers import looks_like_account, looks_like_id
from eprofits.data._identifiers import FEW_LEVELS, is_serial
from eprofits.data.infer import _feature_screening as screening
from eprofits.data.infer._feature_screening import GLANCE, SCORE, Screening
from eprofits.economics._lazy_payoffs import CHURNED
from eprofits.evaluation._histograms import ValueRange, histogram, numbers_or_text, value_ranges
from eprofits.evaluation._simple_rule import ContactRule, Stakes, best_rule
from eprofits.io._lazy_frames import numbers, totals
from eprofits.settings._groups import Columns

_STAND_IN_ROWS = 200_000
_LEVEL_TYPES = (nw.String, nw.Categorical, nw.Enum, nw.Boolean)


def screen_and_find_rule(
    customers: LazyCustomers, sample: Any, gain: nw.Expr, scores: Sequence[str], settings: Columns
) -> tuple[Screening, ContactRule]:
    """Screen each column by its histogram, and search those that pass.

    ``sample`` is the customers' sample, with the columns that ``gain`` reads.
    """
    roles = customers.roles
    excluded, kept = screening.excluded_by_role(customers.columns, roles, settings)
    names = [name for name in customers.columns if name not in (roles["label"], *scores, *excluded)]
    at_a_glance, spans = _screen_at_a_glance(customers, sample, names, kept)
    excluded |= at_a_glance.excluded
    warnings = list(at_a_glance.warnings)

    whole = totals(sample, {"rows": nw.len(), "net": gain.sum(), "gross": gain.abs().sum()})
    features = []
    columns = []
    for name in at_a_glance.features:
        bins = _bins_by_outcome(sample, name, spans.get(name), gain)
        # Rows in proportion to the counts let the screening run as it does in memory.
        copies = np.ceil(bins["rows"].to_numpy() * min(_STAND_IN_ROWS / whole["rows"], 1))
        stand_ins = bins[np.repeat(np.arange(len(bins)), copies.astype(np.intp))]
        values = stand_ins["low"].alias(name)
        if name not in (*kept, *roles.values()) and screening.looks_like_score(values):
            excluded[name] = SCORE
            continue
        y = stand_ins["y"].to_numpy()
        verdict = screening.screen(values.to_frame(), y, excluded={}, keep=kept)
        warnings += verdict.warnings
        excluded |= verdict.excluded
        if verdict.features:
            features.append(name)
            # Half of a bin's gain at either end puts every best limit between two bins.
            ends = pl.concat([bins["low"].alias(name), bins["high"].alias(name)])
            columns.append((ends, Stakes.unlimited(np.tile(bins["gain"].to_numpy() / 2, 2))))

    # Two rows stand for everyone: one has all the gains, and one all the losses.
    gains = (whole["net"] + whole["gross"]) / 2
    losses = (whole["net"] - whole["gross"]) / 2
    rule = best_rule(columns, Stakes.unlimited(np.array([gains, losses]))).rule
    return Screening(features, excluded, warnings), rule


def _screen_at_a_glance(
    customers: LazyCustomers, sample: Any, names: list[str], kept: list[str]
) -> tuple[Screening, dict[str, ValueRange]]:
    """Leave out dates, ids and free text. Also return the range of each column of numbers."""
    schema = sample.collect_schema()
    excluded = {name: "it holds dates" for name in names if schema[name].is_temporal()}
    names = [name for name in names if schema[name].is_numeric() or schema[name] in _LEVEL_TYPES]
    levels = screening.levels_at_a_glance(customers.frame, names)
    glanced = min(customers.size, GLANCE)

    numeric = {name: numbers(sample, name) for name in names if schema[name].is_numeric()}
    spans = value_ranges(sample, numeric)
    # Row numbers are told by their exact ends, which a sample does not have.
    all_distinct = {
        name: values
        for name, values in numeric.items()
        if schema[name].is_integer() and levels[name] > 0.99 * glanced
    }
    spans |= value_ranges(customers.frame, all_distinct)

    warnings = []
    for name in names:
        if levels[name] <= FEW_LEVELS:
            continue
        names_rows = schema[name].is_integer() and is_serial(
            name, levels[name] / glanced, customers.size, spans[name].low, spans[name].high
        )
        if name not in kept and (looks_like_id(name) or names_rows):
            excluded[name] = "it is an id"
        elif name not in numeric:
            excluded[name] = f"it is text with over {FEW_LEVELS} values, too many for a simple rule"
        if "group" not in customers.roles and looks_like_account(name):
            warnings += screening.shared_accounts(name, levels[name], glanced, f"first {glanced:,}")
    features = [name for name in names if name not in excluded]
    return Screening(features, excluded, warnings), spans


def _bins_by_outcome(
    sample: Any, name: str, span: ValueRange | None, gain: nw.Expr
) -> pl.DataFrame:
    """A row for the churners and one for the stayers of each bin, both with the bin's own ends."""
    values = numbers_or_text(sample, name)
    bins = histogram(sample, values, span, keys={"y": nw.col(CHURNED)}, sums={"gain": gain})
    bin_key = bins.columns[0]
    return bins.with_columns(pl.col("low").min().over(bin_key), pl.col("high").max().over(bin_key))
