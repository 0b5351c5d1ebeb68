"""The present format of the run folder: its keys, and a round trip for each kind of run.

If a test of the keys fails, add a migration, and then pin the new version and its keys here.
"""

import json
from pathlib import Path
from typing import is_typeddict

import pytest

from eprofits import BetaGeometric, Economics, KaplanMeier, Offer, Weibull, evaluate, plan
from eprofits.economics._covariate_retention import ByLevel, Cox
from eprofits.economics._economics import unit_economics
from eprofits.run import _folder, _format, _stored_schema
from eprofits.run._migrations import FORMAT_VERSION
from eprofits.run._storage import load_run, run_writers
from eprofits.run._stored_retention import read_retention, write_retention
from messages import refused

JOBS = Path(__file__).parents[1] / "stored" / "2" / "jobs"
FREE = Offer("free", cost=0, contact_cost=0)

PINNED_VERSION = 3
KEYS = {
    "StoredLabels": "churned stayed",
    "StoredDates": "start end as_of date_order",
    "StoredEventSchema": "name id date date_order amounts kinds monthly lag",
    "StoredHistorySchema": (
        "roles horizon grace revenue_unit tenure_unit date_order labels changing events "
        "derived first_snapshot billing"
    ),
    "StoredBilling": "system shape columns statuses minor_units decimals exchange_rates",
    "StoredValueScale": "factor column",
    "StoredOffer": (
        "name cost offer_rate contact_cost accept_rate capacity discount months capacity_per only "
        "only_stated_costs"
    ),
    "StoredLimits": "budget budget_on offers",
    "StoredCalibration": "slopes intercepts knots",
    "StoredScoreScale": "quantiles reading falling curve",
    "StoredDiagnostic": "code message hints",
    "StoredProvenance": "winner profits beat_baselines warnings key score_faults",
    "StoredMember": "recipe encode calibration state scores outdated",
    "StoredEnsemble": "columns levels library members refit fault",
    "StoredSettings": (
        "roles labels dates window economics value_scale limits currency score score_scales "
        "model versions provenance uniform_columns unstated_terms joined"
    ),
    "StoredSeasons": "first past noise",
    "StoredKept": "revealed log_hazards",
    "StoredCurves": "model features seasons absorbed terms states kept",
    "StoredTermEffects": "factors all_bind binding_column binding_levels",
    "StoredStateRisk": "hazards cases is_in_usual_risk",
    "StoredErrors": "level ranking value",
    "StoredHistory": "recipe curves slope errors recent allows_for_contacts",
    "StoredTriedValues": "levels low high",
    "StoredUplift": "features offers outcome horizon doubt models always_positive tried errors",
    "StoredEffectErrors": "by_offer control_outcome share_worth_contacting",
}
ECONOMICS_KEYS = (
    "accept_rate clv contact_rate discount_rate lifetime_months margin min_contact_cost "
    "offer_rate pos_label retention retention_cap retention_rate retention_step revenue "
    "revenue_unit tenure tenure_unit"
)
CURVES = [
    ("weibull:plan", "weibull:plan"),
    (KaplanMeier(), {"kind": "KaplanMeier"}),
    (Weibull(), {"kind": "Weibull"}),
    (BetaGeometric(12), {"kind": "BetaGeometric", "period": 12}),
    (
        ByLevel("plan", Weibull()),
        {"kind": "ByLevel", "column": "plan", "curve": {"kind": "Weibull"}},
    ),
    (
        Cox(slopes={"age": 0.1}, offset=-2.0, tenures=[1.0], hazards=[0.3]),
        {"kind": "Cox", "slopes": {"age": 0.1}, "offset": -2.0, "tenures": [1.0], "hazards": [0.3]},
    ),
]


def test_the_stored_keys_are_those_of_this_version():
    assert FORMAT_VERSION == PINNED_VERSION
    declared = {
        name: set(stored.__annotations__)
        for name, stored in (vars(_format) | vars(_stored_schema)).items()
        if is_typeddict(stored)
    }
    assert declared == {name: set(keys.split()) for name, keys in KEYS.items()}
    assert _format.write_economics(Economics()).keys() == set(ECONOMICS_KEYS.split())


@pytest.mark.parametrize(("retention", "stored"), CURVES)
def test_a_retention_curve_has_these_keys_and_reads_back(retention, stored):
    assert write_retention(retention) == stored
    assert repr(read_retention(stored)) == repr(retention)


def test_a_subclass_of_a_curve_is_not_read_as_its_base():
    class Steeper(Weibull):
        pass

    with refused("unknown-name", match="Steeper"):
        read_retention(write_retention(Steeper()))


def save_again(run, folder):
    folder.mkdir()
    writers = run_writers(run, options={}) | {_folder.RESULTS: _folder.versioned_json({})}
    for name, write in _folder.with_checksums(writers).items():
        write(folder / name)
    assert json.loads((folder / _folder.SETTINGS).read_text())["format_version"] == FORMAT_VERSION
    return folder


def kinds(run):
    parts = [run.risk, unit_economics(run.economics).value, run.response]
    return " ".join(type(part).__name__ for part in parts)


def assert_same_plan(first, second):
    assert len(first.contacts)
    assert first.contacts.equals(second.contacts)
    assert first.to_dict()["expected_profit"] == second.to_dict()["expected_profit"]
    assert first.warnings == second.warnings


@pytest.mark.parametrize(
    ("name", "expected_kinds", "table", "options"),
    [
        (
            "calibrated/run",
            "ScoreColumn PerpetuityValue AssumedResponse",
            "active.parquet",
            {"offers": FREE},
        ),
        (
            "window/run",
            "ClassifierRisk SharedCurveValue AssumedResponse",
            "active.parquet",
            {"offers": FREE},
        ),
        (
            "snapshots/run",
            "HistoryRisk OwnCurveValue AssumedResponse",
            "snapshots.parquet",
            {"offers": FREE},
        ),
        ("learnt-money/run", "UnknownRisk ScaledValue UpliftModel", "active.parquet", {}),
        ("lists/learnt", "ClassifierRisk SharedCurveValue UpliftModel", "active.parquet", {}),
    ],
)
def test_a_released_run_plans_the_same_once_saved_again(
    name, expected_kinds, table, options, tmp_path
):
    old = JOBS / name
    new = save_again(load_run(old), tmp_path / "run")
    assert kinds(load_run(new)) == expected_kinds
    customers = old.parent / table
    assert_same_plan(plan(old, customers, **options), plan(new, customers, **options))


def test_a_run_with_its_own_values_and_offers_plans_the_same_once_loaded(scored, tmp_path):
    table = scored.select("customer_id", "churned", "good", worth=scored["monthly_revenue"] * 20)
    offers = [Offer("gift", cost=5, capacity=30), Offer("call", cost=0, contact_cost=9)]
    economics = Economics(clv="worth")
    study = evaluate(
        table, score="good", economics=economics, offers=offers, budget=500, out=tmp_path
    )
    assert kinds(load_run(tmp_path)) == "ScoreColumn ColumnValue AssumedResponse"
    active = table.drop("churned")
    asked = {"accept_rate": 1, "window": 3}
    assert_same_plan(plan(study, active, **asked), plan(tmp_path, active, **asked))
