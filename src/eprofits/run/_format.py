"""The JSON of a run folder, in the present version of its format.

Each stored value has its keys listed in a ``TypedDict``, and a pair of functions that write and
read it. So the classes may change freely. A change of these keys needs a migration.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NotRequired, TypedDict

from eprofits.data._labelled_table import TableSchema
from eprofits.data._schema import Schema
from eprofits.data.billing._periods import State
from eprofits.diagnostics import Diagnostic
from eprofits.economics._economics import Economics
from eprofits.economics._limits import Limits
from eprofits.economics._valuation import ValueScale
from eprofits.models import HazardClassifier, ResponseModel
from eprofits.models._calibration import Calibration
from eprofits.models._score_scale import ScoreScale
from eprofits.response._uplift import EffectErrors, TriedValues, UpliftModel
from eprofits.risk._ensemble import Member
from eprofits.risk._history import BacktestErrors, HistoryRisk
from eprofits.risk._kept_customers import KeptCustomers
from eprofits.risk._risk_model import RiskModel
from eprofits.risk._seasonality import Seasons
from eprofits.risk._states import StateRisk
from eprofits.risk._survival_curves import SurvivalCurves
from eprofits.risk._terms import TermEffects
from eprofits.run._run import Provenance
from eprofits.run._stored_offer import StoredOffer, read_offer, write_offer
from eprofits.run._stored_retention import read_retention, write_retention
from eprofits.run._stored_schema import (
    StoredDates,
    StoredHistorySchema,
    StoredLabels,
    read_history_schema,
    read_labels,
    write_history_schema,
)
from eprofits.settings._economics import OFFER_TERMS, Unstated


def write_economics(economics: Economics) -> dict[str, Any]:
    """Its keys are the public keywords of ``Economics``, which are promised already."""
    settings: dict[str, Any] = economics.get_params(deep=False)
    return settings | {"retention": write_retention(settings["retention"])}


def write_unstated_terms(economics: Economics) -> list[str]:
    return [term for term in OFFER_TERMS if isinstance(getattr(economics, term), Unstated)]


def read_economics(stored: dict[str, Any], unstated_terms: Sequence[str] = ()) -> Economics:
    unstated: dict[str, Any] = {term: Unstated(stored[term]) for term in unstated_terms}
    return Economics(**stored | unstated | {"retention": read_retention(stored["retention"])})


class StoredValueScale(TypedDict):
    factor: float
    column: str | None


def write_value_scale(scale: ValueScale | None) -> StoredValueScale | None:
    return None if scale is None else {"factor": scale.factor, "column": scale.column}


def read_value_scale(stored: StoredValueScale | None) -> ValueScale | None:
    return None if stored is None else ValueScale(factor=stored["factor"], column=stored["column"])


class StoredLimits(TypedDict):
    budget: float | None
    budget_on: str
    offers: list[StoredOffer]


def write_limits(limits: Limits) -> StoredLimits | None:
    if limits.is_default:
        return None
    offers = [write_offer(offer) for offer in limits.offers]
    return {"budget": limits.budget, "budget_on": limits.budget_on, "offers": offers}


def read_limits(stored: StoredLimits | None) -> Limits:
    if stored is None:
        return Limits()
    offers = [read_offer(offer) for offer in stored["offers"]]
    return Limits(offers=offers, budget=stored["budget"], budget_on=stored["budget_on"])


class StoredCalibration(TypedDict):
    slopes: Sequence[float]
    intercepts: Sequence[float]
    knots: Sequence[float]


def write_calibration(curve: Calibration) -> StoredCalibration:
    return {"slopes": curve.slopes, "intercepts": curve.intercepts, "knots": curve.knots}


def read_calibration(stored: StoredCalibration) -> Calibration:
    return Calibration(
        slopes=stored["slopes"], intercepts=stored["intercepts"], knots=stored["knots"]
    )


class StoredScoreScale(TypedDict):
    quantiles: Sequence[float]
    reading: str
    falling: bool
    curve: StoredCalibration


def write_score_scale(scale: ScoreScale) -> StoredScoreScale:
    return {
        "quantiles": scale.quantiles,
        "reading": scale.reading,
        "falling": scale.falling,
        "curve": write_calibration(scale.curve),
    }


def read_score_scale(stored: StoredScoreScale) -> ScoreScale:
    return ScoreScale(
        quantiles=stored["quantiles"],
        reading=stored["reading"],
        falling=stored["falling"],
        curve=read_calibration(stored["curve"]),
    )


class StoredDiagnostic(TypedDict):
    code: str
    message: str
    hints: list[str]


def _write_diagnostic(warning: Diagnostic) -> StoredDiagnostic:
    return {"code": warning.code, "message": warning.message, "hints": list(warning.hints)}


def _read_diagnostic(stored: StoredDiagnostic) -> Diagnostic:
    return Diagnostic(stored["code"], stored["message"], hint=tuple(stored["hints"]))


class StoredProvenance(TypedDict):
    key: str
    winner: str
    profits: dict[str, float]
    beat_baselines: Sequence[str]
    warnings: list[StoredDiagnostic]
    score_faults: dict[str, str]


def write_provenance(provenance: Provenance) -> StoredProvenance:
    return {
        "key": provenance.key,
        "winner": provenance.winner,
        "profits": provenance.profits,
        "beat_baselines": provenance.beat_baselines,
        "warnings": [_write_diagnostic(warning) for warning in provenance.warnings],
        "score_faults": dict(provenance.score_faults),
    }


def read_provenance(stored: StoredProvenance) -> Provenance:
    return Provenance(
        key=stored["key"],
        winner=stored["winner"],
        profits=stored["profits"],
        beat_baselines=stored["beat_baselines"],
        warnings=[_read_diagnostic(warning) for warning in stored["warnings"]],
        score_faults=stored["score_faults"],
    )


class StoredMember(TypedDict):
    recipe: Any  # the unfitted estimator, or None if JSON cannot hold it
    encode: bool
    calibration: StoredCalibration | None
    state: NotRequired[dict[str, Any]]  # a fitted hazard model, which is not in the model file
    scores: NotRequired[list[float]]  # of the first training rows, to check one without a recipe
    outdated: NotRequired[bool]  # its recipe now gives other scores than were calibrated


def read_member(model: Any, stored: StoredMember) -> Member:
    calibration = stored["calibration"]
    curve = None if calibration is None else read_calibration(calibration)
    return Member(model, encode=stored["encode"], calibration=curve)


class StoredEnsemble(TypedDict):
    columns: list[str]
    levels: dict[str, list[str]]
    library: str | None
    members: list[StoredMember]
    refit: NotRequired[bool]  # there is no model file, and it is fitted again
    fault: NotRequired[str]  # why it can neither be loaded nor fitted again


class StoredSettings(TypedDict):
    """What a plan reads of settings.json, which also records the command's options."""

    roles: dict[str, str]
    labels: StoredLabels
    dates: StoredDates
    window: float | None
    uniform_columns: Sequence[str]
    joined: Mapping[str, Sequence[str]]  # the columns that each joined table gave
    economics: dict[str, Any]
    unstated_terms: list[str]  # those of the economics that are the paper's, and not the user's
    value_scale: StoredValueScale | None
    limits: StoredLimits | None
    currency: str | None
    score: str | None  # the column of probabilities, if the risk comes from one
    score_scales: dict[str, StoredScoreScale]
    model: StoredEnsemble | None
    versions: dict[str, str]  # of the libraries that the model was fitted with
    provenance: StoredProvenance


class StoredSeasons(TypedDict):
    first: int
    past: list[float]
    noise: list[float]


class StoredTermEffects(TypedDict):
    factors: list[float]
    all_bind: bool
    binding_column: str | None
    binding_levels: list[str]


def _write_term_effects(terms: TermEffects) -> StoredTermEffects:
    return {
        "factors": terms.factors,
        "all_bind": terms.all_bind,
        "binding_column": terms.binding_column,
        "binding_levels": list(terms.binding_levels),
    }


def _read_term_effects(stored: StoredTermEffects) -> TermEffects:
    return TermEffects(
        factors=stored["factors"],
        all_bind=stored["all_bind"],
        binding_column=stored["binding_column"],
        binding_levels=tuple(stored["binding_levels"]),
    )


class StoredStateRisk(TypedDict):
    hazards: list[float]
    cases: int
    is_in_usual_risk: bool


def _write_state_risk(risk: StateRisk) -> StoredStateRisk:
    return {"hazards": risk.hazards, "cases": risk.cases, "is_in_usual_risk": risk.is_in_usual_risk}


def _read_state_risk(stored: StoredStateRisk) -> StateRisk:
    return StateRisk(
        hazards=stored["hazards"],
        cases=stored["cases"],
        is_in_usual_risk=stored["is_in_usual_risk"],
    )


class StoredKept(TypedDict):
    revealed: list[float]
    log_hazards: list[float]


class StoredCurves(TypedDict):
    model: dict[str, Any]  # the hazard model lists its own keys
    features: list[str]
    seasons: StoredSeasons
    absorbed: list[float]
    terms: NotRequired[StoredTermEffects | None]
    states: NotRequired[dict[str, StoredStateRisk]]
    kept: NotRequired[StoredKept]


def _write_curves(curves: SurvivalCurves) -> StoredCurves:
    seasons = curves.seasons
    kept = curves.kept
    return {
        "model": curves.model._state(),  # noqa: SLF001
        "features": curves.features,
        "seasons": {"first": seasons.first, "past": seasons.past, "noise": seasons.noise},
        "absorbed": curves.absorbed,
        "terms": None if curves.terms is None else _write_term_effects(curves.terms),
        "states": {state.value: _write_state_risk(risk) for state, risk in curves.states.items()},
        "kept": {"revealed": list(kept.revealed), "log_hazards": list(kept.log_hazards)},
    }


def read_curves(stored: StoredCurves) -> SurvivalCurves:
    seasons = stored["seasons"]
    terms = stored.get("terms")
    return SurvivalCurves(
        model=HazardClassifier._restored(stored["model"]),  # noqa: SLF001
        features=stored["features"],
        seasons=Seasons(first=seasons["first"], past=seasons["past"], noise=seasons["noise"]),
        absorbed=stored["absorbed"],
        terms=None if terms is None else _read_term_effects(terms),
        states={
            State(name): _read_state_risk(risk) for name, risk in stored.get("states", {}).items()
        },
        kept=KeptCustomers(**stored["kept"]) if "kept" in stored else KeptCustomers(),
    )


class StoredErrors(TypedDict):
    level: float
    ranking: float
    value: float


class StoredHistory(TypedDict):
    """history.json"""

    recipe: StoredHistorySchema
    curves: StoredCurves
    slope: float | None
    errors: StoredErrors
    recent: float
    allows_for_contacts: NotRequired[bool]


def write_history(schema: Schema, risk: HistoryRisk) -> StoredHistory:
    recipe = write_history_schema(schema)
    assert recipe is not None
    assert risk.errors is not None  # only a plan's own copy takes its scores from a column
    errors = risk.errors
    return {
        "recipe": recipe,
        "curves": _write_curves(risk.curves),
        "slope": risk.slope,
        "errors": {"level": errors.level, "ranking": errors.ranking, "value": errors.value},
        "recent": risk.recent_churn,
        "allows_for_contacts": risk.allows_for_contacts,
    }


def read_schema(settings: StoredSettings, history: StoredHistory | None) -> Schema:
    """The roles and labels in settings.json are those of the training rows."""
    dates = settings["dates"]
    if history is not None:
        schema = read_history_schema(history["recipe"], as_of=dates["as_of"])
        return replace(schema, uniform_columns=settings["uniform_columns"])
    roles = settings["roles"]
    return TableSchema(
        roles=roles,
        labels=read_labels(settings["labels"]),
        date_order=dates["date_order"],
        as_of=dates["as_of"],
        revenue_unit=settings["economics"]["revenue_unit"] if "revenue" in roles else None,
        tenure_unit=settings["economics"]["tenure_unit"] if "tenure" in roles else None,
        uniform_columns=settings["uniform_columns"],
        window=settings["window"],
    )


def read_history_risk(
    stored: StoredHistory, ranker: RiskModel, curves: SurvivalCurves
) -> HistoryRisk:
    errors = stored["errors"]
    return HistoryRisk(
        ranker=ranker,
        curves=curves,
        horizon=stored["recipe"]["horizon"],
        slope=stored["slope"],
        errors=BacktestErrors(
            level=errors["level"], ranking=errors["ranking"], value=errors["value"]
        ),
        recent_churn=stored["recent"],
        allows_for_contacts=stored.get("allows_for_contacts", False),
    )


class StoredTriedValues(TypedDict, total=False):
    """Either the levels, or both ends."""

    levels: Sequence[str]
    low: float
    high: float


def _write_tried_values(tried: TriedValues) -> StoredTriedValues:
    if tried.levels is None:
        return {"low": tried.low, "high": tried.high}
    return {"levels": tried.levels}


def _read_tried_values(stored: StoredTriedValues) -> TriedValues:
    if "levels" in stored:
        return TriedValues(levels=stored["levels"])
    return TriedValues(low=stored["low"], high=stored["high"])


class StoredEffectErrors(TypedDict):
    by_offer: Sequence[float]
    control_outcome: float
    share_worth_contacting: float


class StoredUplift(TypedDict):
    """response.json"""

    features: list[str]
    offers: list[StoredOffer]
    outcome: str | None
    horizon: float | None
    doubt: StoredDiagnostic | None
    models: list[dict[str, Any]]  # the response model lists its own keys
    always_positive: bool
    tried: list[dict[str, StoredTriedValues]]
    errors: StoredEffectErrors


def write_uplift(uplift: UpliftModel) -> StoredUplift:
    return {
        "features": uplift.inputs,
        "offers": [write_offer(offer) for offer in uplift.offers],
        "outcome": uplift.outcome,
        "horizon": uplift.months,
        "doubt": None if uplift.doubt is None else _write_diagnostic(uplift.doubt),
        "models": [model._state() for model in uplift.models],  # noqa: SLF001
        "always_positive": uplift.always_positive,
        "tried": [
            {name: _write_tried_values(values) for name, values in by_input.items()}
            for by_input in uplift.tried
        ],
        "errors": {
            "by_offer": uplift.errors.by_offer,
            "control_outcome": uplift.errors.control_outcome,
            "share_worth_contacting": uplift.errors.share_worth_contacting,
        },
    }


def read_uplift(stored: StoredUplift) -> UpliftModel:
    return UpliftModel(
        inputs=stored["features"],
        offers=[read_offer(offer) for offer in stored["offers"]],
        outcome=stored["outcome"],
        months=stored["horizon"],
        doubt=None if stored["doubt"] is None else _read_diagnostic(stored["doubt"]),
        models=[ResponseModel._restored(model) for model in stored["models"]],  # noqa: SLF001
        always_positive=stored["always_positive"],
        tried=[
            {name: _read_tried_values(values) for name, values in by_input.items()}
            for by_input in stored["tried"]
        ],
        errors=EffectErrors(
            by_offer=stored["errors"]["by_offer"],
            control_outcome=stored["errors"]["control_outcome"],
            share_worth_contacting=stored["errors"]["share_worth_contacting"],
        ),
    )
