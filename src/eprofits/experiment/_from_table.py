"""An experiment in one table: a row for each customer, with their arm and their outcome."""

from dataclasses import replace

import narwhals as nw
import numpy as np
import polars as pl
from sklearn.base import clone

from eprofits import diagnostics
from eprofits._money import Money
from eprofits._text import counted, fold, listing
from eprofits._validation import as_amounts
from eprofits.data._headers import candidates, find, looks_like_label, resolve
from eprofits.data._ids import require_unique
from eprofits.data._labelled_table import TableSchema
from eprofits.data._labels import without_gaps
from eprofits.data._tenure import by_day
from eprofits.data.infer._feature_screening import set_aside
from eprofits.data.infer._labelled_table import read_labelled_table
from eprofits.data.infer._role_resolution import own_economics, rate_columns
from eprofits.diagnostics import InputError
from eprofits.economics._economics import (
    Economics,
    fit_retention,
    unit_economics,
    with_context,
    with_finite_term,
)
from eprofits.economics._horizon import Horizon
from eprofits.economics._offer import Offer, given_offers, rename_columns
from eprofits.economics._valuation import ValueScale
from eprofits.experiment._experiment import (
    Experiment,
    large_enough,
    numbered,
    shares,
    uneven_gaps,
)
from eprofits.io._lazy_type_inference import require_numbers, with_numbers
from eprofits.io._source import RawTable, Table
from eprofits.response._uplift import UpliftModel, match_offers_to_arms
from eprofits.risk._risk_model import UnknownRisk
from eprofits.run._run import CustomerModel
from eprofits.settings._campaigns import LearnSettings

_CONTROLS = {"control", "control group", "ctrl", "none", "holdout", "hold-out", "no offer"}
_CONTROLS |= {"0", "false", "no", "untreated", "nothing"}


def scaled_customers(
    roles: dict[str, str], economics: Economics, scale: ValueScale, rows: pl.DataFrame
) -> CustomerModel:
    """Customers whose value is a multiple of something, and of whose risk nothing else is known."""
    economics = clone(economics).set_params(clv=None, revenue=None, tenure=None)
    economics = with_context(economics, horizon=Horizon(), scale=scale)
    schema = TableSchema(roles=roles)
    return CustomerModel(schema, rows, fit_retention(economics, rows, None), UnknownRisk())


def outcome_of(values: pl.Series, worth: float | None) -> pl.Series:
    """An outcome as numbers, with null where it is missing."""
    values = without_gaps(values, None)
    spelt = {fold(each) for each in values.drop_nulls().unique()}
    if values.dtype == pl.String and spelt <= {"true", "false", "yes", "no"}:
        values = values.str.to_lowercase().is_in(["true", "yes"]).cast(pl.Int64)
    try:
        values = require_numbers(values, "outcome").cast(pl.Float64)
    except InputError as error:
        raise InputError(f"{error} For churn, use `label=` instead.") from error
    as_amounts(f"The outcome {values.name!r}", values.fill_null(0))
    if values.drop_nulls().n_unique() < 2 or not (values > 0).any():
        raise InputError(
            f"The outcome {values.name!r} never varies or is never above zero, so no effect on it "
            "can be measured. Check the column, or name another with `outcome=`."
        )
    if worth is None and values.drop_nulls().is_in([0.0, 1.0]).all():
        raise InputError(
            f"The outcome {values.name!r} is 0 or 1, so it is not an amount of money. Say how much "
            "a 1 brings in with `outcome_value=`. If a 1 is churn, name the column with `label=` "
            "instead."
        )
    return values


def valued_outcome(
    frame: pl.DataFrame, settings: LearnSettings, id: str | None
) -> tuple[CustomerModel, str]:
    """Value each customer by the margin on an outcome of 1, and say so."""
    economics = own_economics(settings)
    scale = ValueScale(settings.outcome_value or 1.0)
    rates = rate_columns(economics.get_params(), frame.columns)
    economics.set_params(**rates)
    rows = with_numbers(nw.from_native(frame), {v: k for k, v in rates.items()}).to_native()
    margin = economics.margin
    margin = f"each customer's {margin!r}" if isinstance(margin, str) else f"{100 * margin:.4g}%"
    what = "which is an amount of revenue"
    if settings.outcome_value is not None:
        what = f"where each 1 brings a revenue of {Money(settings.currency).exact(scale.factor)}"
    said = f"Outcome: {settings.outcome!r}, {what}. Of that, {margin} is taken to be profit."
    return scaled_customers({"id": id} if id else {}, economics, scale, rows), said


def read_experiment(cells: RawTable, settings: LearnSettings) -> Experiment:
    header = [" ".join(name.split()) for name in cells.header]
    name = resolve(settings.arm, header) if settings.arm else find("arm", header)
    if name is None:
        raise InputError(
            "No column has a usual header for the arm, which says who got which offer. Name one of "
            f"{listing(header, 40)} with `arm=`."
        )
    table = cells.table(unused=settings.unused, text=[name])
    arms, assigned, control = _arms(table.frame[name], settings.control_arm)
    given = match_offers_to_arms(
        given_offers(settings.offers), arms.drop_nulls().unique().sort().to_list()
    )
    read = _of_outcome if settings.outcome else _of_churn
    model, rows, y, known, choices = read(table, arms.is_null() & assigned, settings)
    doubts = uneven_gaps(arms.filter(assigned), ~known.filter(assigned).to_numpy())
    frame = frame_of_all = model.training
    roles = model.schema.table_roles
    if (id := roles.get("id")) and not settings.group:
        require_unique(table.frame[id], "the experiment")

    usable = assigned.gather(rows)
    names = large_enough(arms.gather(rows).filter(usable))
    usable &= arms.gather(rows).is_in(names).fill_null(True)
    places = arms.gather(rows).replace_strict(names, range(1, len(names) + 1), default=0)
    frame, y, arm = (
        frame.filter(usable),
        y[usable.to_numpy()],
        np.asarray(places.filter(usable), np.intp),
    )
    if unpriced := [each for each in names if each not in given]:
        diagnostics.uncoded(
            f"No cost was given for {listing(unpriced)}, so the general settings for the cost of "
            "an offer and of a contact are used. Every profit depends on those costs. Give each "
            "offer's own costs in `offers=`."
        )
    offers = [
        rename_columns(given.get(n, Offer(n)), lambda each: resolve(each, frame.columns))
        for n in names
    ]
    stratum = settings.stratum and resolve(settings.stratum, frame.columns)
    strata = numbered(frame[stratum]) if stratum else np.zeros(len(frame), np.intp)
    chance = shares(arm, len(names) + 1, strata)
    if alone := int(((chance > 0).sum(axis=1) < len(names) + 1).sum()):
        diagnostics.uncoded(
            f"Some values of {stratum!r} have no control group, or lack one of the offers. That "
            f"affects {counted(alone, 'customer')}. Each offer is judged only on the customers for "
            "whom it can be compared with a control group."
        )

    excluded, _ = set_aside(frame.columns, roles, settings)
    excluded |= {name: "it says who got which offer"}
    excluded |= {resolve(settings.outcome, header): "it is the outcome"} if settings.outcome else {}
    inputs = [n for n in frame.columns if n not in (*excluded, roles.get("label"))]
    group = roles.get("group") or (settings.group and resolve(settings.group, frame.columns))
    return Experiment(
        frame=frame,
        y=y,
        arm=arm,
        chance=chance,
        customer=numbered(frame[group]) if group else np.arange(len(frame)),
        usual=unit_economics(model.economics).payoffs(frame),
        inputs=[each for each in inputs if each != group],
        excluded=excluded,
        uplift=UpliftModel(inputs=[], offers=offers, outcome=settings.outcome),
        customers=replace(
            model, training=frame_of_all.filter((arms.is_null() & assigned).gather(rows))
        ),
        choices=[
            f"Arm: {name!r} says who got which offer, and {control} is the control group.",
            *choices,
        ],
        doubts=doubts,
    )


def _arms(cells: pl.Series, named: object) -> tuple[pl.Series, pl.Series, str]:
    """Each row's offer, or null for none; whether it has an arm at all; and the control's name."""
    cells, spelt = cells.cast(pl.String), dict[str, str]()
    levels = cells.drop_nulls().unique(maintain_order=True).to_list()
    if len(levels) > 50:
        raise InputError(
            f"{cells.name!r} has too many values to be the column that says who got which offer. "
            "Name another with `arm=`."
        )
    cells = cells.replace({each: spelt.setdefault(fold(each), each) for each in levels})
    wanted = _CONTROLS if named is None else {fold(named)}
    if len(found := [name for key, name in spelt.items() if key in wanted]) == 1:
        if blank := cells.null_count():
            diagnostics.uncoded(
                f"Left out {counted(blank, 'row')} where {cells.name!r} is empty, because it is "
                "not known which offer they got, if any."
            )
        return cells.replace(found[0], None), cells.is_not_null(), repr(found[0])
    # pandas reads "None" as a missing value.
    if cells.has_nulls() and named is not None and fold(named) in ("none", "", "null", "na", "nan"):
        return cells, cells.is_null() | True, "an empty cell"
    empty = (
        f", and {counted(cells.null_count(), 'empty cell')}, which you can name as 'none'"
        * cells.has_nulls()
    )
    sought = (
        "no single value with a usual name for it, such as 'control'"
        if named is None
        else f"no {named!r}"
    )
    raise InputError(
        f"An experiment needs a control group that got no offer, but {cells.name!r} has {sought}. "
        f"It holds {listing(spelt.values())}{empty}. Name the control group with "
        "`control_arm=`. Without one, nothing shows what an offer caused."
    )


_Read = tuple[CustomerModel, np.ndarray, np.ndarray, pl.Series, list[str]]


def _of_churn(table: Table, control: pl.Series, settings: LearnSettings) -> _Read:
    """The run, its rows' places in the table, their outcomes, and which rows have one at all."""
    try:
        known = read_labelled_table(table, settings)
    except InputError as error:
        money = "If the outcome is money or a purchase, name it with `outcome=` instead."
        if not settings.label:
            error._revise(error.diagnostic.with_hint(money))
        raise
    if "start" in known.roles and settings.window is None:
        raise InputError(
            "Tenure would be counted up to the day on which each churner left, which comes after "
            "the offer and would give the outcome away. Give the months that the label covers as "
            "`window=`, and the campaign's day as `as_of=`."
        )
    diagnostics.emit(*known.warnings)
    economics = with_finite_term(clone(known.economics))  # as in the plan that follows
    rows = known.labelled
    alone = control.gather(known.source_rows)
    # Offers change retention, so the curve is that of customers who got none.
    fit_retention(economics, past := rows.filter(alone), past[known.roles["label"]])
    model = CustomerModel(known.schema, rows, economics, UnknownRisk())
    labelled = without_gaps(table.frame[known.roles["label"]], settings.churned).is_not_null()
    return model, known.source_rows, known.y * 1.0, labelled, known.choices


def _of_outcome(table: Table, control: pl.Series, settings: LearnSettings) -> _Read:
    diagnostics.emit(*table.warnings)
    frame = by_day(table.frame)
    y = outcome_of(frame[resolve(str(settings.outcome), frame.columns)], settings.outcome_value)
    if looks_like_label(y.name):
        diagnostics.uncoded(
            f"A higher {y.name!r} is taken to be good. If it is churn, name it with `label=`."
        )
    if missing := y.null_count():
        diagnostics.uncoded(
            f"Left out {counted(missing, 'row')} where {y.name!r} is missing. If an empty cell "
            "means that they spent nothing, fill in 0."
        )
    ids = [resolve(settings.id, frame.columns)] if settings.id else candidates("id", frame.columns)
    id = max(ids, key=lambda name: frame[name].n_unique(), default=None)
    known = y.is_not_null()
    model, said = valued_outcome(frame.filter(known), settings, id)
    choices = [said, *[f"Id: {id!r}."] * bool(id)]
    return model, np.flatnonzero(known), y.drop_nulls().to_numpy(), known, choices
