"""Our own campaigns as a task for ``learn``: their experiment, with the customers' features."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Floats
from eprofits._text import counted, listing, months_text
from eprofits.data._headers import resolve_column, role_candidates, same_header
from eprofits.data._ids import LOOSEST, IdSpelling, id_column, match_ids, require_unique
from eprofits.data._tenure import truncate_timestamps
from eprofits.data.history._columns import CUTOFF, OUTCOMES
from eprofits.data.infer._feature_screening import excluded_by_role
from eprofits.data.infer._roles import copy_economics
from eprofits.diagnostics import InputError
from eprofits.economics._economics import Economics, unit_economics
from eprofits.economics._offer import Offer, given_offers, override_terms, rename_columns
from eprofits.economics._valuation import ValueScale
from eprofits.experiment._campaign_offers import (
    campaign_offer,
    default_payoffs,
    on_latest_terms,
    with_recorded_terms,
)
from eprofits.experiment._experiment import CampaignFacts, Experiment
from eprofits.experiment._learning_task import (
    LearningTask,
    PlanningBasis,
    check_amounts,
    fill_amounts,
    find_uneven_attrition,
    measurable_offers,
    require_outcomes,
    scale_customers,
    value_by_outcome,
)
from eprofits.experiment._uplift_sample import UpliftSample, level_codes
from eprofits.io._dates import as_dates
from eprofits.io._spilled_table import BatchedTable, SpilledTable
from eprofits.io._tables import RawTable
from eprofits.ledger._contact_list import KEY
from eprofits.metrics._payoffs import Payoffs
from eprofits.response._uplift import match_offers_to_arms
from eprofits.run._run import Run
from eprofits.settings._economics import Assumptions
from eprofits.settings._experiments import LearnSettings

FeatureTable: TypeAlias = RawTable | SpilledTable

_ARM = pl.when(~pl.col("control")).then("offer")  # null for the control group
_CHANCE_OF_CONTROL = pl.when("control").then("propensity").otherwise(1 - pl.col("propensity"))
_VALUE_ERROR = 0.25  # of the mean value, by which a stand-in may miss the listed ones on average
_VALUES_AS_LISTED = "Customers' lifetime values are taken from the contact list."


class _Valued(NamedTuple):
    """How a later plan will value customers, and which columns it can have."""

    basis: PlanningBasis
    frame: pl.DataFrame  # with those columns
    inputs: list[str]
    value: Floats  # of an outcome of 1, for the experiment's own customers
    choice: str


def inherit_outcome(settings: LearnSettings, maker: Run | None) -> LearnSettings:
    """A list from a run on money or purchases is judged on the same, at the same margin."""
    if maker is None or settings.label:
        return settings
    remembered = maker.response.remembered_outcome(maker.economics)
    economics = copy_economics(settings)
    if remembered.margin is not None and economics.margin == Assumptions.margin:
        economics.margin = remembered.margin
    outcome = settings.outcome or remembered.name
    outcome_value = settings.outcome_value
    if outcome_value is None and same_header(outcome, [remembered.name or ""]):
        outcome_value = remembered.value
    return replace(settings, outcome=outcome, outcome_value=outcome_value, economics=economics)


def task_from_campaigns(
    experiment: Experiment,
    feature_tables: Sequence[FeatureTable | None],
    maker: Run | None,
    settings: LearnSettings,
) -> LearningTask:
    """There is a table of features for each campaign. ``maker`` made the lists, if it is known."""
    if not settings.outcome:
        experiment = experiment.impute_outcomes()
    first_campaign = next(iter(experiment.campaigns.values()))
    id = first_campaign.id_column
    features = _shared_features(experiment, feature_tables, settings)
    outcome = experiment.rows["churned"]
    if settings.outcome:
        outcome = experiment.rows["amount"].alias(settings.outcome)
        outcome = fill_amounts(outcome, settings.missing)
        check_amounts(outcome, settings.outcome_value)
    arms = experiment.rows.select(_ARM).to_series()
    if not arms.has_nulls():
        raise InputError(
            "The list has no control group, so nothing shows what its offers caused.",
            code="no-control-group",
            hint="In the next plan, hold back a share of the customers as a control group.",
        )
    by_chance = [
        number for number, facts in experiment.campaigns.items() if facts.missing == "random"
    ]
    is_lost_by_chance = outcome.is_null() & experiment.rows["campaign"].is_in(by_chance)
    require_outcomes(outcome.filter(~is_lost_by_chance))
    imbalances = find_uneven_attrition(arms, missing=outcome.is_null())

    usable = _find_comparable(experiment, outcome) & on_latest_terms(experiment)
    names = measurable_offers(arms.filter(usable))
    usable &= experiment.rows["offer"].is_in(names)
    experiment = experiment.filter(usable)
    rows = experiment.rows
    features = [column.filter(usable) for column in features]

    valued = _value_customers(rows, features, id, maker, settings)
    frame = valued.frame
    customers = with_recorded_terms(valued.basis.customers, experiment, frame.columns)
    payoffs = default_payoffs(experiment, frame, unit_economics(customers.economics), valued.value)
    offers = _resolve_offers(names, experiment, frame, payoffs, given_offers(settings.offers))

    offer_numbers = rows["offer"].replace_strict(names, range(1, len(names) + 1))
    offer = np.asarray(offer_numbers, np.intp)
    chance_of_control = rows.select(_CHANCE_OF_CONTROL).to_series().to_numpy()
    propensity = np.zeros((len(rows), len(names) + 1))
    propensity[:, 0] = chance_of_control
    propensity[np.arange(len(rows)), offer] = 1 - chance_of_control
    # Each campaign's ids are those of one export, and a later export may spell them another way.
    spelling = IdSpelling.of(*([listed["customer"]] for listed in rows.partition_by("campaign")))
    sample = UpliftSample(
        frame=frame,
        y=outcome.filter(usable).cast(pl.Float64).to_numpy(),
        arm=np.where(rows["control"].to_numpy(), 0, offer),
        propensity=propensity,
        customer=level_codes(spelling.keys(rows["customer"])),
        default_payoffs=payoffs,
        offers=offers,
        outcome=settings.outcome,
        horizon=_common_horizon(rows["horizon"]),
    )
    excluded, _ = excluded_by_role(frame.columns, {"id": id}, settings)
    return LearningTask(
        sample=sample,
        basis=valued.basis._replace(customers=customers),
        features=[name for name in valued.inputs if name not in excluded],
        excluded=excluded,
        choices=[first_campaign.reading, valued.choice],
        imbalances=imbalances,
        values_are_listed=True,
    )


def _find_comparable(experiment: Experiment, outcome: pl.Series) -> pl.Series:
    """Who has an outcome, and could have been in either group."""
    if outcome.has_nulls():
        diagnostics.warn(
            "missing-outcomes",
            f"Left out {counted(outcome.null_count(), 'listed customer')} with no outcome.",
            hint="Add them to the outcomes to learn from them too.",
        )
    chance_of_control = experiment.rows.select(_CHANCE_OF_CONTROL).to_series()
    is_randomised = (chance_of_control > 0) & (chance_of_control < 1)
    is_key = experiment.rows["stratum"].eq_missing(KEY)  # as the user asked, so not warned of
    uncontrolled = int((outcome.is_not_null() & ~is_randomised & ~is_key).sum())
    if uncontrolled:
        diagnostics.warn(
            "stratum-without-control",
            f"Left out {counted(uncontrolled, 'listed customer')} whose part of the list had no "
            "control group, because there is nobody to compare them with.",
        )
    return outcome.is_not_null() & is_randomised


def _resolve_offers(
    names: list[str],
    experiment: Experiment,
    frame: pl.DataFrame,
    default: Payoffs,
    given: list[Offer],
) -> list[Offer]:
    """Each as it was made, with any terms that the user gives now."""
    changes = match_offers_to_arms(given, experiment.rows["offer"].unique().sort().to_list())
    offers = []
    for name in names:
        change = changes.get(name, Offer(name))
        offer = campaign_offer(name, experiment, frame, default, change)
        offers.append(override_terms(offer, change))
    return [
        rename_columns(offer, lambda name: resolve_column(name, frame.columns)) for offer in offers
    ]


def _common_horizon(horizon: pl.Series) -> float | None:
    named = horizon.unique().drop_nulls()
    if named.is_empty():
        return None
    if len(named) > 1:
        raise InputError(
            f"The lists forecast over different horizons: {listing(named)} months.",
            code="different-horizons",
            hint="Their outcomes cannot be pooled, so run learn separately for each horizon.",
        )
    if horizon.has_nulls():
        raise InputError(
            "Some lists name no horizon, which is the period that they forecast, and the others "
            f"cover {months_text(named[0])}. Outcomes of different periods cannot be pooled.",
            code="list-without-horizon",
            hint="If all the outcomes cover that period, fill it in as those lists' 'horizon'. "
            "Otherwise, run learn on them separately.",
        )
    return float(named[0])


# Features


def _shared_features(
    experiment: Experiment, tables: Sequence[FeatureTable | None], settings: LearnSettings
) -> list[pl.Series]:
    """The columns that every campaign has, by row of the experiment."""
    frames = []
    for (number, facts), cells in zip(experiment.campaigns.items(), tables, strict=True):
        if cells is None:
            return []
        ids = experiment.rows.filter(campaign=number)["customer"]
        frames.append(_read_features(cells, ids, facts, settings))
    shared = frames[0].columns
    for frame in frames[1:]:
        shared = [name for name in shared if name in frame.columns]
    if not shared:
        return []
    return pl.concat([frame[shared] for frame in frames], how="vertical_relaxed").get_columns()


def _read_features(
    cells: FeatureTable, ids: pl.Series, campaign: CampaignFacts, settings: LearnSettings
) -> pl.DataFrame:
    """The listed customers as they were when the list was made."""
    header = [" ".join(name.split()) for name in cells.header]
    id = id_column(settings.id, header, campaign.id_column)
    if id is None:
        raise InputError(
            f"The table in `features=` has no {campaign.id_column!r}.",
            code="no-id-column",
            hint="Name its id with `id=`.",
        )
    table = cells.table(unused=settings.unused, text=[id])
    if isinstance(table, BatchedTable):
        rows = table.rows.batches()
        listed = pl.concat(batch.filter(LOOSEST.among([batch[id]], ids)) for batch in rows)
        table = replace(table.layout, frame=listed)
    diagnostics.emit(*(warning.prefixed("In the features: ") for warning in table.warnings))
    frame = truncate_timestamps(table.frame)
    if CUTOFF in frame.columns:  # prepare wrote it
        frame = _at_last_cutoff(frame, campaign.dates)
    for_history = "For a history, pass the table that prepare writes."
    with diagnostics.revising_errors(lambda error: error.with_hint(for_history)):
        require_unique(frame[id], "the features")
    places, _ = match_ids(ids, frame[id])
    if places.has_nulls():
        raise InputError(
            f"The table in `features=` lacks {counted(places.null_count(), 'listed customer')}, "
            f"such as {listing(ids.filter(places.is_null()), 3)}.",
            code="features-lack-customers",
            hint="Pass the file that the list was planned from. A later export omits the customers "
            "who left, and its columns may already show the offer's effect.",
        )
    return frame.drop(id)[places]


def _at_last_cutoff(prepared: pl.DataFrame, list_dates: Sequence[str]) -> pl.DataFrame:
    """The latest rows that were known when the list was made, if it says when that was."""
    cutoffs = as_dates([prepared[CUTOFF]], None)[0][0]
    known = cutoffs
    if list_dates:
        planned_on = as_dates([pl.Series("date", list_dates)], None)[0][0].max()
        known = cutoffs.filter(cutoffs.dt.offset_by("-1d") <= planned_on)
    return prepared.filter(cutoffs == known.max()).drop(OUTCOMES, strict=False)


# Values


def _value_customers(
    rows: pl.DataFrame,
    features: list[pl.Series],
    id: str,
    maker: Run | None,
    settings: LearnSettings,
) -> _Valued:
    frame = pl.DataFrame([*features, rows["customer"].alias(id)])
    inputs = [column.name for column in features]
    if settings.outcome:
        customers, choice = value_by_outcome(frame, settings, id)
        value = unit_economics(customers.economics).payoffs(customers.training).clv
        return _Valued(PlanningBasis(customers), frame, inputs, value, choice)

    economics = copy_economics(settings)
    for name in ("margin", "lifetime_months", "discount_rate", "retention"):
        if getattr(economics, name) != getattr(Assumptions, name):
            diagnostics.warn(
                "unused-option",
                f"`{name}=` has no effect, because customers' lifetime values are taken from the "
                "contact list.",
            )
    if maker is None:
        return _value_without_run(rows, frame, inputs, id, economics)
    risks = maker.risk.uplift_inputs(rows["churn_probability"].to_numpy())
    return _Valued(
        basis=PlanningBasis(maker, maker.provenance.winner, maker.currency),
        frame=frame.with_columns(risks),
        inputs=[*inputs, *(risk.name for risk in risks)],
        value=rows["clv"].to_numpy(),
        choice=f"{_VALUES_AS_LISTED} A later plan will value customers as the run that made the "
        "list does.",
    )


def _value_without_run(
    rows: pl.DataFrame, frame: pl.DataFrame, inputs: list[str], id: str, economics: Economics
) -> _Valued:
    """Find a feature that the listed values are about a multiple of, or else ask for the values."""
    training = frame.with_columns(rows["churned"])
    named = [resolve_column(name, inputs) for name in (economics.clv, economics.revenue) if name]
    proxies = named or role_candidates("clv", inputs) or role_candidates("revenue", inputs)
    proxy = frame[proxies[0]] if proxies else None
    if proxy is not None and _stands_for_values(proxy, rows["clv"], is_named=bool(named)):
        scale = ValueScale(float(rows["clv"].sum()) / float(proxy.sum()), proxy.name)
        how = (
            f"as {scale.factor:.4g} times their {proxy.name!r}, which is the average ratio on the "
            "list"
        )
    else:
        scale = ValueScale(1.0, "clv")
        how = "by a column 'clv', which their file must have"
        training = training.with_columns(rows["clv"])
        if not inputs:
            inputs = ["churn_probability", "clv"]
            frame = frame.with_columns(rows[name] for name in inputs)
    diagnostics.warn(
        "run-not-found",
        f"The run that made the list was not found, so a plan will value customers {how}.",
        hint="To use that run's values and churn model, name it with `run=`.",
    )
    customers = scale_customers({"label": "churned", "id": id}, economics, scale, training)
    return _Valued(
        basis=PlanningBasis(customers),
        frame=frame,
        inputs=inputs,
        value=rows["clv"].to_numpy(),
        choice=_VALUES_AS_LISTED,
    )


def _stands_for_values(proxy: pl.Series, listed_values: pl.Series, is_named: bool) -> bool:
    """Unless the user names it, one multiple of it must come near the listed values."""
    if not proxy.dtype.is_numeric() or proxy.sum() <= 0:
        return False
    shares = proxy.fill_null(0) / proxy.sum()
    error = (shares - listed_values / listed_values.sum()).abs().sum()
    return is_named or error <= _VALUE_ERROR
