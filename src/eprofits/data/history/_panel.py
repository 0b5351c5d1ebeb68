"""A history as a table to learn from: a row for each customer at each cut-off."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from eprofits._text import counted, months_text
from eprofits.data._calendar import date_of
from eprofits.data._customers import LabelledCustomers
from eprofits.data._headers import same_header
from eprofits.data._labels import Labels
from eprofits.data._tenure import Dates
from eprofits.data.history._schema import (
    CUTOFF,
    DURATION,
    LABEL,
    MONTH,
    REVENUE,
    TENURE,
    HistorySchema,
)
from eprofits.data.infer._data_checks import unused
from eprofits.data.infer._feature_screening import Screening, screen
from eprofits.data.infer._history import LoadedHistory
from eprofits.data.infer._role_resolution import rate_columns, with_column
from eprofits.diagnostics import InputError
from eprofits.economics._economics import Economics, with_context
from eprofits.io._source import Table
from eprofits.settings._groups import Columns

MOST_ROWS = 1_000_000
_LATEST = 48  # cut-offs, beyond which a business has changed too much to learn from


@dataclass(frozen=True)
class Panel(LabelledCustomers):
    """Its ``frame`` has the rows whose horizon is over. It counts customers, and not rows."""

    recipe: HistorySchema
    followed: pl.DataFrame  # every past row that was followed for a month or more
    today: pl.DataFrame
    screening: Screening  # of the source's columns

    @property
    def named(self) -> dict[str, str]:
        return self.recipe.roles

    @property
    def months(self) -> np.ndarray:
        return self.frame[MONTH].to_numpy()

    def screened(self, rows: Any, settings: Columns) -> Screening:
        first, inputs = self.screening, self.frame[self.screening.features]
        kept = [each for name in settings.keep for each in same_header(name, inputs.columns)]
        found = screen(inputs[rows], self.y[rows], excluded={}, keep=kept)
        # A count that this business never varies is no column of the user's to report.
        counts = found.excluded.keys() & self.recipe.derived
        idle = [name for name in counts if inputs[name][rows].n_unique() == 1]
        excluded = {name: why for name, why in found.excluded.items() if name not in idle}
        return Screening(found.features, first.excluded | excluded, found.warnings)


def as_panel(opened: LoadedHistory, seed: int) -> Panel:
    history, said = opened.history, list(opened.warnings)
    recipe, timeline = history.recipe, history.timeline
    past = history.past[-max(_LATEST, 4 * recipe.horizon) :]
    first = int(past["month"][0]) if len(past) else timeline.known
    share = MOST_ROWS / max(timeline.by_month(first, max(timeline.known, first + 1))[1].sum(), 1)
    chosen = np.random.default_rng(seed).random(len(history.ids)) < share
    if share < 1:
        said.append(
            f"The history is large, so a random sample of {chosen.sum():,} of its {len(chosen):,} "
            "customers is used to train and test the models. The test's totals cover only that "
            "sample, but a plan covers every customer."
        )
    carried = [n for r, n in recipe.roles.items() if r in ("group", "revenue")]
    carried += [name for name in history.source.columns if name not in recipe.roles.values()]
    whole = pl.concat(history.blocks(past.vstack(history.today), carried, chosen))
    frame = whole.drop_nulls(LABEL).with_columns(pl.col(DURATION).clip(None, recipe.horizon))
    y = frame[LABEL].to_numpy()
    _check_length(opened, frame)
    id = history.ids.name
    roles = {"label": LABEL, "tenure": TENURE, "id": id, "group": recipe.roles.get("group", id)}
    roles |= {"clv": recipe.roles["clv"]} if "clv" in recipe.roles else {"revenue": REVENUE}
    roles |= {"time": CUTOFF, "duration": DURATION}
    economics, as_of = _economics(opened, roles, frame), date_of(timeline.as_of)
    rows = np.arange(len(frame))
    return Panel(
        size=opened.customers,
        churners=opened.departures,
        roles=roles,
        labels=Labels(["true"], ["false"]),
        named_churned=None,
        economics=economics,
        dates=Dates(as_of=as_of.isoformat(), date_order=recipe.date_order),
        choices=opened.choices,
        warnings=said + unused(economics),
        frame=frame,
        y=y,
        source=Table(frame, (), rows, len(frame), {}, []),
        source_rows=rows,
        sampled=float(chosen.mean()),
        recipe=recipe,
        followed=whole.filter(pl.col(DURATION) > 0),
        today=whole.filter(pl.col(CUTOFF) > as_of),
        screening=opened.screening,
    )


def _check_length(opened: LoadedHistory, frame: pl.DataFrame) -> None:
    history, horizon = opened.history, opened.history.recipe.horizon
    months = frame[MONTH].unique().sort()
    if months.is_empty() or months[-1] - months[0] < horizon:
        span = (
            max(history.timeline.known - int(history.past["month"][0]), 0)
            if len(history.past)
            else 0
        )
        raise InputError(
            f"The history is too short for a horizon of {months_text(horizon)}, the period to "
            f"forecast. It shows who left in {counted(span, 'whole month')}, but {2 * horizon} "
            f"months in a row are needed: {horizon} to learn from and {horizon} to test on. "
            f"{history.timeline.too_short(horizon, span // 2)}"
        )
    if not frame[LABEL].any():
        raise InputError(
            "Nobody leaves in this history, so there is nothing to learn. Export the customers who "
            "have left too, and check `end=` and `as_of=`."
        )


def _economics(opened: LoadedHistory, roles: dict[str, str], frame: pl.DataFrame) -> Economics:
    economics: Economics = clone(opened.economics).set_params(
        **{role: roles.get(role) for role in ("tenure", "revenue", "clv")},
        **rate_columns(opened.economics.get_params(), frame.columns),
        retention=with_column(opened.economics.retention, frame.columns),
        tenure_unit="months",
        revenue_unit="month" if "revenue" in roles else None,
        pos_label=None,
    )
    return with_context(economics, horizon=opened.history.recipe.period)
