"""The reasons on a contact list: the inputs that raise each customer's risk the most."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from eprofits._arrays import Floats, Indices, some_rows
from eprofits.risk._ensemble import ModelInputs, spell_as_trained

REASONS = 3  # for each customer
EXPLAINED = 3000  # customers who are explained one by one; the rest follow those like them
_QUANTILES = (np.arange(4) + 0.5) / 4  # that stand for the other customers
_SLIGHT_RISE = 0.005  # in the probability, which is no reason
_BANDS = 50


def explain(
    listed: ModelInputs, today: pl.DataFrame, training: pl.DataFrame, source: Any
) -> dict[str, pl.Series]:
    """Name the inputs whose swap for other customers' values lowers the probability most.

    ``today`` stands for all of today's customers, listed or not.
    """
    names = listed.inputs.columns
    values = spell_as_trained(listed.inputs, listed.ensemble.features)
    size = len(values)
    sampled = np.unique(np.linspace(0, size - 1, min(size, EXPLAINED)).astype(np.intp))
    sample = listed.take(sampled)
    risk = sample.probability()
    if listed.native is None:
        others = replace(listed, inputs=training[names][some_rows(len(training))])
    else:
        # The user's own types are not stored, so the others are those in this file.
        others = ModelInputs.read(listed.ensemble, today, source)

    rises = np.zeros((len(names), size), np.float32)

    def measure(place: int) -> None:
        name = names[place]
        rise = risk - _risk_with_usual_values(sample, others, name)
        rises[place] = _extend_to_all(values[name], sampled, rise)

    listed.map(measure, range(len(names)))
    return _reason_columns(_largest(rises), values, today)


def _risk_with_usual_values(sample: ModelInputs, others: ModelInputs, name: str) -> Floats:
    """The mean risk when one input takes a few of the other customers' values in turn."""
    size = len(sample.inputs)
    order = others.inputs[name].arg_sort().to_numpy()
    picks = order[(_QUANTILES * len(order)).astype(int)]
    ranks = others.inputs[name][picks].rank("dense").fill_null(0).to_numpy()
    _, distinct, counts = np.unique(ranks, return_index=True, return_counts=True)
    copies = sample.take(np.tile(np.arange(size), len(distinct)))
    swapped = copies.swap(name, others, np.repeat(picks[distinct], size))
    return np.asarray(counts @ swapped.probability().reshape(len(distinct), -1) / counts.sum())


def _extend_to_all(values: pl.Series, sampled: Indices, rise: Floats) -> Floats:
    """Give the customers outside the sample the mean rise of those in it with a like value."""
    if values.dtype.is_numeric():
        numbers = values.cast(pl.Float64).to_numpy()
        below = np.arange(1, _BANDS) * len(numbers) // _BANDS
        edges = np.sort(numbers)[below[below > 0] - 1]
        band = np.where(np.isnan(numbers), 0, 1 + edges.searchsorted(numbers))
    else:
        band = values.rank("dense").fill_null(0).to_numpy().astype(np.intp)
    bands = band.max() + 1
    totals = np.bincount(band[sampled], weights=rise, minlength=bands)
    sizes = np.bincount(band[sampled], minlength=bands)
    rises = (totals / sizes.clip(1))[band]
    rises[sampled] = rise
    return np.asarray(rises)


def _largest(rises: Any) -> Indices:
    """Reason by customer: the input's place, or -1 for none. ``rises`` is used up."""
    customers = np.arange(rises.shape[1])
    top = np.empty((REASONS, len(customers)), np.intp)
    for reason in range(REASONS):
        inputs = rises.argmax(axis=0)
        top[reason] = np.where(rises[inputs, customers] > _SLIGHT_RISE, inputs, -1)
        rises[inputs, customers] = 0
    return top


def _reason_columns(
    top: Indices, values: pl.DataFrame, today: pl.DataFrame
) -> dict[str, pl.Series]:
    # Only the values that are named get written out. The first text is for no reason.
    texts = pl.Series([None], dtype=pl.String)
    places = np.zeros(top.shape, np.intp)
    for place, name in enumerate(values.columns):
        reasons, customers = np.nonzero(top == place)
        if len(customers):
            places[reasons, customers] = len(texts) + np.arange(len(customers))
            texts.append(_in_words(values[name].gather(customers), today[name]))
    return {f"reason_{number}": texts.gather(row) for number, row in enumerate(places, 1)}


def _in_words(values: pl.Series, everyone: pl.Series) -> pl.Series:
    """Such as "logins in the last 30 days: 0 (usually 9)", where 9 is today's median."""
    name = re.sub(r", last (\d+ days)$", r" in the last \1", values.name)
    name = re.sub(r"^(.*), days since the last$", r"days since the last of their \1", name)
    if not values.dtype.is_numeric():
        return f"{name}: " + values.cast(pl.String).fill_null("(empty)")
    shown = _short_numbers(values).fill_null("(empty)")
    median = pl.Series([everyone.quantile(0.5, "lower")], dtype=pl.Float64)
    usual = _short_numbers(median).item()
    if usual is None:
        return f"{name}: " + shown
    return f"{name}: " + shown.zip_with(shown == usual, shown + f" (usually {usual})")


def _short_numbers(values: pl.Series) -> pl.Series:
    values = values.cast(pl.Float64)
    large = (values.abs() >= 1).fill_null(True)
    short = values.round(2).zip_with(large, values.round_sig_figs(2))
    return short.cast(pl.String).str.replace(r"\.0$", "").str.replace(r"^-0$", "0")
