"""The departures that a history would show if nobody had been contacted.

What a contacted customer would have done is missing data, and is drawn month by month. With k the
ratio by which an offer changes the chance of leaving in a month:

- if k is below 1, each customer who left stands for 1 / k - 1 more who would have. Those are drawn
  from the contacted who stayed, by how much they resemble the ones who left;
- if k is above 1, a customer who left would have stayed with the chance 1 - 1 / k.

So no model needs weights, and the numbers follow from who really left, and not from an old model.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from eprofits._arrays import Bools, Floats
from eprofits._hashing import Hashes, hash_ids, reseed
from eprofits.data._contact_effects import ContactEffects
from eprofits.data.history._columns import CUTOFF
from eprofits.data.history._history import History
from eprofits.io._lazy_frames import WORKING_PREFIX

_HIGHEST_HAZARD = 0.9
_ENOUGH_LEAVERS = 50  # to learn from them who is likeliest to leave
_MOST_ROWS = 50_000  # to learn that from
_ID, _FORECAST = f"{WORKING_PREFIX}contact", f"{WORKING_PREFIX}forecast"


def as_if_left_alone(history: History, effects: ContactEffects, features: Sequence[str]) -> History:
    """The same history, with the outcomes that offers changed drawn again."""
    exposures = _exposures(history, effects)
    if exposures.is_empty():
        return history
    exposures = exposures.with_columns(hazard=_hazard_with_offer(history, exposures, features))
    months = exposures.partition_by("month")
    redrawn = pl.concat([_redraw_month(rows, history.horizon) for rows in months])
    return replace(history, redrawn_exits=redrawn)


def _exposures(history: History, effects: ContactEffects) -> pl.DataFrame:
    """A row for each spell in each known month in which an offer acted on it, in order of month."""
    timeline = history.timeline
    spells = timeline.spells.select("spell", "customer", "first", "exit", "left")
    spells = spells.with_columns(history.ids.gather(spells["customer"]).alias(_ID))
    spells = spells[effects.on(spells[_ID]).rows["place"].unique().sort()]
    matched = effects.on(spells[_ID])
    parts = []
    cutoffs = timeline.cutoffs.select("month", "day").iter_rows()
    for (month, first_day), (next_month, next_day) in pairwise(cutoffs):
        period = matched.during(first_day, next_day - 1)
        if month >= timeline.known or not period.is_affected.any():
            continue
        months = max(next_month - month, 1)  # more than one where snapshots are missing
        rows = spells.with_columns(
            pl.lit(first_day, pl.Int32).cast(pl.Date).alias(CUTOFF),
            month=month,
            months=months,
            forecast=period.hazard * period.ratio,
            ratio=period.ratio,
            left=(pl.col("left") & (pl.col("exit") < month + months)).fill_null(False),
        )
        is_active = (pl.col("first") <= month) & (pl.col("exit").fill_null(month) >= month)
        parts.append(rows.filter(period.is_affected, is_active))
    return pl.concat(parts) if parts else pl.DataFrame()


def _hazard_with_offer(
    history: History, exposures: pl.DataFrame, features: Sequence[str]
) -> Floats:
    """Each row's chance of leaving. A plan's forecast has aged by its campaign's later months."""
    forecast = exposures["forecast"].to_numpy()
    if exposures["left"].sum() < _ENOUGH_LEAVERS or exposures["left"].all():
        return forecast
    is_contacted = np.zeros(len(history.ids), np.bool_)
    is_contacted[exposures["customer"].to_numpy()] = True
    cutoffs = history.timeline.cutoffs[:-1].filter(
        pl.col("month").is_in(exposures["month"].implode())
    )
    known = pl.concat(
        block.select(block.to_series().alias(_ID), CUTOFF, *features)
        for block in history.blocks(cutoffs, features, is_contacted)
    )
    inputs = exposures.select(_ID, CUTOFF, pl.col("forecast").log().alias(_FORECAST))
    inputs = inputs.join(
        known.unique([_ID, CUTOFF], keep="last"), [_ID, CUTOFF], "left", maintain_order="left"
    )
    inputs = inputs.drop(_ID, CUTOFF)
    from eprofits.models import HazardClassifier  # slow to import, and an overview needs none

    model = HazardClassifier(max_rows=_MOST_ROWS, random_state=0)
    model.fit(inputs, exposures["left"].to_numpy(), groups=exposures["customer"].to_numpy())
    return np.asarray(model.predict_hazard(inputs, 1)[:, 0])


def _redraw_month(rows: pl.DataFrame, horizon: int) -> pl.DataFrame:
    month, months = rows.select("month", "months").row(0)
    left = rows["left"].to_numpy()
    ratio = rows["ratio"].to_numpy()
    hazard = rows["hazard"].to_numpy().clip(1e-9, _HIGHEST_HAZARD)
    luck = reseed(hash_ids([rows[_ID]]), month)
    timing = reseed(luck, 0) / 2.0**64

    saved_per_leaver = (1 / ratio - 1).clip(0)
    odds = ~left * saved_per_leaver * hazard / (1 - hazard)
    is_saved = _draw(odds * saved_per_leaver[left].sum() / max(odds.sum(), 1e-9), luck)
    is_driven_away = _draw(left * (1 - 1 / ratio).clip(0), luck)

    # Whoever was driven away goes on at their own risk, for as long as a label needs.
    hazard_alone = (hazard / ratio).clip(None, _HIGHEST_HAZARD)
    stay = np.ceil(months * np.log1p(-timing) / np.log1p(-hazard_alone)).clip(1)
    later = np.where(is_saved, np.floor(months * timing), months - 1 + stay.clip(None, horizon))
    redrawn = rows.select(
        "spell", "month", exit=month + later, left=is_saved | (stay <= horizon), saved=is_saved
    )
    return redrawn.filter(is_saved | is_driven_away)


def _draw(chances: Floats, luck: Hashes) -> Bools:
    """Systematic sampling: each has their own chance, and the number drawn is the chances' sum."""
    order = np.argsort(luck, kind="stable")
    start = luck.sum() / 2.0**64  # the sum wraps around, and so is uniform
    is_drawn = np.empty(len(chances), np.bool_)
    is_drawn[order] = np.diff(np.floor(start + chances[order].cumsum()), prepend=0) > 0
    return is_drawn
