"""A user's own experiment, in one table with each customer's arm, outcome and features.

It has no list and so no forecast, and its control group stands for every offer at once. So it
skips the ``Experiment`` table, and joins our own campaigns as a ``LearningTask``.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
from sklearn.base import clone

from eprofits import diagnostics
from eprofits._arrays import Floats, Indices
from eprofits._text import counted, fold, listing
from eprofits.data._customers import LabelledCustomers
from eprofits.data._headers import (
    find_role_column,
    resolve_column,
    role_candidates,
)
from eprofits.data._ids import require_unique
from eprofits.data._labels import blank_missing_labels
from eprofits.data._tenure import truncate_timestamps
from eprofits.data.infer._feature_screening import excluded_by_role
from eprofits.data.infer._labelled_table import read_labelled_table
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.economics._audience import check_audiences, rename_audience
from eprofits.economics._economics import fit_retention, unit_economics, with_finite_term
from eprofits.economics._offer import Offer, given_offers, rename_columns
from eprofits.experiment._learning_task import (
    LearningTask,
    PlanningBasis,
    check_amounts,
    fill_amounts,
    find_uneven_attrition,
    measurable_offers,
    require_outcomes,
    value_by_outcome,
)
from eprofits.experiment._outcome_rows import read_amounts
from eprofits.experiment._uplift_sample import UpliftSample, level_codes
from eprofits.io._tables import RawTable, Table
from eprofits.response._uplift import match_offers_to_arms
from eprofits.risk._risk_model import UnknownRisk
from eprofits.run._run import CustomerModel
from eprofits.settings._experiments import LearnSettings

_CONTROL_NAMES = {"control", "control group", "ctrl", "none", "holdout", "hold-out", "no offer"}
_CONTROL_NAMES |= {"0", "false", "no", "untreated", "nothing"}
_EMPTY_NAMES = ("none", "", "null", "na", "nan")
_MOST_ARMS = 50


@dataclass(frozen=True)
class _Arms:
    """By row of the table."""

    offer: pl.Series  # null for none
    is_assigned: pl.Series  # whether it has an arm at all
    control_name: str  # as a sentence says it

    @property
    def is_control(self) -> pl.Series:
        return self.offer.is_null() & self.is_assigned

    def take(self, rows: Indices) -> "_Arms":
        return replace(
            self, offer=self.offer.gather(rows), is_assigned=self.is_assigned.gather(rows)
        )


@dataclass(frozen=True)
class _WithOutcomes:
    """The customers who have an outcome. They are the ``training`` rows of ``customers``."""

    customers: CustomerModel
    source_rows: Indices  # their places in the table
    y: Floats
    has_outcome: pl.Series  # by row of the table
    choices: list[str]


def task_from_table(cells: RawTable, settings: LearnSettings) -> LearningTask:
    header = [" ".join(name.split()) for name in cells.header]
    arm_column = _find_arm_column(header, settings.arm)
    table = cells.table(unused=settings.unused, text=[arm_column])
    arms = _read_arms(table.frame[arm_column], settings.control_arm)
    offer_names = arms.offer.drop_nulls().unique().sort().to_list()
    given = match_offers_to_arms(given_offers(settings.offers), offer_names)
    if settings.outcome:
        observed = _observe_amounts(table, settings.outcome, settings)
    else:
        observed = _observe_churn(table, arms.is_control, settings)
    if settings.missing != "random":
        gaps = int((arms.is_assigned & ~observed.has_outcome).sum())
        require_outcomes(pl.Series(observed.y).extend_constant(None, gaps))
    imbalances = find_uneven_attrition(
        arms.offer.filter(arms.is_assigned), missing=~observed.has_outcome.filter(arms.is_assigned)
    )
    customers = observed.customers
    roles = customers.schema.table_roles
    if roles.get("id") and not settings.group:
        require_unique(table.frame[roles["id"]], "the experiment")

    arms = arms.take(observed.source_rows)
    names = measurable_offers(arms.offer.filter(arms.is_assigned))
    usable = arms.is_assigned & arms.offer.is_in(names).fill_null(True)
    frame = customers.training.filter(usable)
    arm_numbers = arms.offer.replace_strict(names, range(1, len(names) + 1), default=0)
    arm = np.asarray(arm_numbers.filter(usable), np.intp)
    offers = _price_offers(names, given, frame.columns)
    check_audiences(offers, frame, past=frame)
    propensity = _propensities(arm, len(names) + 1, frame, settings.stratum)

    excluded, _ = excluded_by_role(frame.columns, roles, settings)
    excluded[arm_column] = "it says who got which offer"
    if settings.outcome:
        excluded[resolve_column(settings.outcome, header)] = "it is the outcome"
    group = roles.get("group")
    if settings.group and not group:
        group = resolve_column(settings.group, frame.columns)
    not_features = {*excluded, roles.get("label"), group}
    sample = UpliftSample(
        frame=frame,
        y=observed.y[usable.to_numpy()],
        arm=arm,
        propensity=propensity,
        customer=level_codes(frame[group]) if group else np.arange(len(frame)),
        default_payoffs=unit_economics(customers.economics).payoffs(frame),
        offers=offers,
        outcome=settings.outcome,
    )
    left_alone = customers.training.filter(arms.is_control)
    arm_choice = (
        f"Arm: {arm_column!r} says who got which offer, and {arms.control_name} is the control "
        "group."
    )
    return LearningTask(
        sample=sample,
        basis=PlanningBasis(replace(customers, training=left_alone)),
        features=[name for name in frame.columns if name not in not_features],
        excluded=excluded,
        choices=[arm_choice, *observed.choices],
        imbalances=imbalances,
        values_are_listed=False,
    )


def _find_arm_column(header: list[str], named: str | None) -> str:
    name = resolve_column(named, header) if named else find_role_column("arm", header)
    if name is None:
        raise InputError(
            "No column has a usual header for the arm, which says who got which offer.",
            code="no-arm-column",
            hint=f"Name one of {listing(header, 40)} with `arm=`.",
        )
    return name


def _read_arms(cells: pl.Series, control_arm: object) -> _Arms:
    cells = cells.cast(pl.String)
    levels = cells.drop_nulls().unique(maintain_order=True).to_list()
    if len(levels) > _MOST_ARMS:
        raise InputError(
            f"{cells.name!r} has too many values to be the column that says who got which offer.",
            code="too-many-arms",
            hint="Name another with `arm=`.",
        )
    first_spellings: dict[str, str] = {}
    for level in levels:
        first_spellings.setdefault(fold(level), level)
    cells = cells.replace({level: first_spellings[fold(level)] for level in levels})

    wanted = _CONTROL_NAMES if control_arm is None else {fold(control_arm)}
    controls = [name for folded, name in first_spellings.items() if folded in wanted]
    if len(controls) == 1:
        if cells.has_nulls():
            diagnostics.warn(
                "missing-arms",
                f"Left out {counted(cells.null_count(), 'row')} where {cells.name!r} is empty, "
                "because it is not known which offer they got, if any.",
            )
        return _Arms(
            offer=cells.replace(controls[0], None),
            is_assigned=cells.is_not_null(),
            control_name=repr(controls[0]),
        )
    # pandas reads "None" as a missing value.
    if cells.has_nulls() and control_arm is not None and fold(control_arm) in _EMPTY_NAMES:
        everyone = pl.repeat(True, len(cells), eager=True)
        return _Arms(offer=cells, is_assigned=everyone, control_name="an empty cell")

    sought = f"no {control_arm!r}"
    if control_arm is None:
        sought = "no single value with a usual name for it, such as 'control'"
    held = listing(first_spellings.values())
    if cells.has_nulls():
        held += f", and {counted(cells.null_count(), 'empty cell')}, which you can name as 'none'"
    raise InputError(
        f"An experiment needs a control group that got no offer, but {cells.name!r} has {sought}. "
        f"It holds {held}.",
        code="no-control-group",
        hint=(
            "Name the control group with `control_arm=`.",
            "Without one, nothing shows what an offer caused.",
        ),
    )


def _observe_churn(table: Table, is_control: pl.Series, settings: LearnSettings) -> _WithOutcomes:
    def or_money(error: Diagnostic) -> Diagnostic:
        if settings.label:
            return error
        return error.with_hint(
            "If the outcome is money or a purchase, name it with `outcome=` instead."
        )

    with diagnostics.revising_errors(or_money):
        known = read_labelled_table(table, settings)
    if settings.missing in ("churned", "stayed"):
        table = _fill_label(table, known, settings)
        known = read_labelled_table(table, settings)
    if "start" in known.roles and settings.window is None:
        raise InputError(
            "Tenure would be counted up to the day on which each churner left, which comes after "
            "the offer and would give the outcome away.",
            code="experiment-needs-window",
            hint="Give the months that the label covers as `window=`, and the campaign's day as "
            "`as_of=`.",
        )
    diagnostics.emit(*known.warnings)
    label = known.roles["label"]
    economics = with_finite_term(clone(known.economics))  # as in the plan that follows
    # Offers change retention, so the curve is that of customers who got none.
    left_alone = known.labelled.filter(is_control.gather(known.source_rows))
    fit_retention(economics, left_alone, left_alone[label])
    return _WithOutcomes(
        customers=CustomerModel(
            schema=known.schema, training=known.labelled, economics=economics, risk=UnknownRisk()
        ),
        source_rows=known.source_rows,
        y=known.y.astype(np.float64),
        has_outcome=blank_missing_labels(table.frame[label], settings.churned).is_not_null(),
        choices=known.choices,
    )


def _fill_label(table: Table, known: LabelledCustomers, settings: LearnSettings) -> Table:
    """Give those who have no outcome the label of a customer who did what they are said to have."""
    label = blank_missing_labels(table.frame[known.roles["label"]], settings.churned)
    alike = known.source_rows[known.y == (settings.missing == "churned")]
    return replace(table, frame=table.frame.with_columns(label.fill_null(label[int(alike[0])])))


def _observe_amounts(table: Table, outcome: str, settings: LearnSettings) -> _WithOutcomes:
    diagnostics.emit(*table.warnings)
    frame = truncate_timestamps(table.frame)
    amounts = read_amounts(frame[resolve_column(outcome, frame.columns)])
    amounts = fill_amounts(amounts, settings.missing)
    check_amounts(amounts, settings.outcome_value)
    if amounts.has_nulls():
        diagnostics.warn(
            "missing-outcomes",
            f"Left out {counted(amounts.null_count(), 'row')} where {amounts.name!r} is missing.",
            hint="If an empty cell means that they spent nothing, fill in 0.",
        )
    ids = (
        [resolve_column(settings.id, frame.columns)]
        if settings.id
        else role_candidates("id", frame.columns)
    )
    id = max(ids, key=lambda name: frame[name].n_unique(), default=None)
    has_outcome = amounts.is_not_null()
    customers, choice = value_by_outcome(frame.filter(has_outcome), settings, id)
    return _WithOutcomes(
        customers=customers,
        source_rows=np.flatnonzero(has_outcome),
        y=amounts.drop_nulls().to_numpy(),
        has_outcome=has_outcome,
        choices=[choice, f"Id: {id!r}."] if id else [choice],
    )


def _price_offers(names: list[str], given: dict[str, Offer], columns: list[str]) -> list[Offer]:
    unpriced = [name for name in names if name not in given]
    if unpriced:
        diagnostics.warn(
            "unpriced-offers",
            f"No cost was given for {listing(unpriced)}, so the general settings for the cost of "
            "an offer and of a contact are used. Every profit depends on those costs.",
            hint="Give each offer's own costs in `offers=`.",
        )
    offers = [given.get(name, Offer(name)) for name in names]
    spell = partial(resolve_column, columns=columns)
    return [rename_audience(rename_columns(offer, spell), spell) for offer in offers]


def _propensities(arm: Indices, arm_count: int, frame: pl.DataFrame, stratum: str | None) -> Floats:
    """Each customer's chance of each arm, as the arms' shares of their stratum."""
    strata = np.zeros(len(frame), np.intp)
    if stratum:
        stratum = resolve_column(stratum, frame.columns)
        strata = level_codes(frame[stratum])
    counts = np.zeros((strata.max() + 1, arm_count))
    np.add.at(counts, (strata, arm), 1)
    propensity = np.asarray(counts[strata] / counts[strata].sum(axis=1, keepdims=True))
    lacking_an_arm = int((propensity == 0).any(axis=1).sum())
    if lacking_an_arm:
        diagnostics.warn(
            "stratum-without-control",
            f"Some values of {stratum!r} have no control group, or lack one of the offers. That "
            f"affects {counted(lacking_an_arm, 'customer')}. Each offer is judged only on the "
            "customers for whom it can be compared with a control group.",
        )
    return propensity
