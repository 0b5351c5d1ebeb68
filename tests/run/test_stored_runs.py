"""The run folder as a stored format."""

import gzip
import json
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import skops.io
from polars.testing import assert_frame_equal
from sklearn.naive_bayes import GaussianNB

import eprofits
from eprofits import Economics, Offer, compare, plan
from eprofits.campaign import _request
from eprofits.run import _model_files
from eprofits.selection._families import _BUILT_IN
from messages import refused, warned
from plans import read_assigned
from run_files import renew_checksums

STORED = Path(__file__).parents[1] / "stored"
FREE = Offer("free", cost=0, contact_cost=0)
# One small candidate is stored as any other is.
SHORT_GRIDS = {
    "rf": {"n_estimators": [20], "min_samples_leaf": [8]},
    "gbc": {"n_estimators": [40]},
    "xgb": {"n_estimators": [40]},
    "cbc": {"iterations": [40]},
    "ebm": {"outer_bags": [2], "max_rounds": [40]},
}


class Foreign(GaussianNB):
    pass


@pytest.fixture(scope="module")
def few():
    return eprofits.simulate_customers(240, seed=3).drop("cancel_reason", "city")


@pytest.fixture(scope="module")
def saved_run(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved") / "run"
    study.save(folder)
    return folder


@pytest.fixture
def run(saved_run, tmp_path):
    """A copy that a test may damage."""
    return shutil.copytree(saved_run, tmp_path / "run")


def risks(run, customers):
    contacts = plan(run, customers.drop("churned"), offers=FREE).contacts
    return contacts.sort("customer_id")["churn_probability"].to_numpy()


ONE_OF_EACH_KIND = ("logit", "rf", "lgbm", "xgb", "cslogit", "cstree")


@pytest.mark.parametrize(
    "name",
    [
        name if name in ONE_OF_EACH_KIND else pytest.param(name, marks=pytest.mark.slow)
        for name in _BUILT_IN
    ],
)
def test_every_built_in_model_predicts_the_same_once_loaded(name, few, tmp_path, monkeypatch):
    if name in SHORT_GRIDS:
        family = _BUILT_IN[name]
        grid = {setting: values[-1:] for setting, values in family.small_grid.items()}
        monkeypatch.setitem(_BUILT_IN, name, replace(family, small_grid=grid | SHORT_GRIDS[name]))
    # A plan scores again for each column, and for each month ahead unless the label has a window.
    table = few.drop("age", "autopay", "plan", "support_tickets")
    study = compare(table, models=name, window=12, folds=2, jobs=1, out=tmp_path)
    assert np.array_equal(risks(tmp_path, table), risks(study, table))


@pytest.mark.parametrize("retention", ["by:contract", eprofits.BetaGeometric(), "weibull:plan"])
def test_the_economics_are_the_same_once_loaded(retention, few, tmp_path):
    economics = Economics(retention=retention, lifetime_months=24, discount_rate=0.1)
    study = compare(few, models="logit", economics=economics, folds=2, jobs=1, out=tmp_path)
    assert plan(tmp_path, few, offers=FREE).contacts.equals(plan(study, few, offers=FREE).contacts)


def test_other_versions_refit_the_model(run, customers, monkeypatch):
    before = risks(run, customers)
    monkeypatch.setattr(_model_files, "installed", lambda name: "99")
    monkeypatch.setattr(_model_files, "load", None)
    with warned("model-refitted"):
        assert risks(run, customers) == pytest.approx(before)


def test_a_foreign_type_is_refused_by_name(run, few, tmp_path):
    skops.io.dump([Foreign()], run / "model.skops")
    with refused("damaged-run", match="model.skops"):
        plan(run, few)
    renew_checksums(run)
    with refused("untrusted-model", match="test_stored_runs.Foreign"):
        plan(run, few)
    study = compare(few, models={"own": Foreign()}, folds=2, jobs=1, out=tmp_path / "own")
    with refused("untrusted-model", match="test_stored_runs.Foreign"):
        plan(tmp_path / "own", few)
    assert len(plan(study, few, offers=FREE))


@pytest.mark.parametrize(
    "name", ["settings.json", "results.json", "checksums.json", "model.skops", "training.parquet"]
)
@pytest.mark.parametrize(
    "harm", [lambda path: path.write_bytes(path.read_bytes()[:90]), Path.unlink]
)
def test_a_truncated_run_is_refused(run, few, name, harm):
    harm(run / name)
    unfinished = name == "results.json" and harm is Path.unlink
    with refused("not-a-run" if unfinished else "damaged-run", match=name):
        plan(run, few)


@pytest.mark.parametrize(
    ("change", "code"), [({"seed": 7}, "damaged-run"), ({"format_version": 99}, "newer-format")]
)
def test_an_edited_or_newer_run_is_refused(run, few, change, code):
    path = run / "settings.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with refused(code):
        plan(run, few)


def stored(pattern):
    paths = sorted(STORED.glob(pattern))
    assert paths
    return pytest.mark.parametrize("old", paths, ids=lambda path: str(path.relative_to(STORED)))


@pytest.fixture
def as_released(monkeypatch):
    """The releases had no default horizon. All else must give what it gave."""
    monkeypatch.setattr(_request, "HORIZON", None)


@stored("*/runs/*")
def test_a_released_run_plans_by_the_present_defaults(old):
    chosen = plan(old / "run", old / "active.csv", offers=FREE)
    assert len(chosen) == len(pl.read_csv(old / "contacts.csv"))
    assert chosen.to_dict()["horizon"] or old.name == "learnt"


@pytest.mark.usefixtures("as_released")
@stored("*/runs/*")
@pytest.mark.parametrize("refitted", [False, True], ids=["loaded", "refitted"])
def test_a_released_run_plans_as_it_did(old, refitted, monkeypatch):
    settings = json.loads((old / "run" / "settings.json").read_text())
    then = settings["versions"]
    months = settings["economics"]["lifetime_months"]
    # The first release summed a value for ever unless it was given the months.
    asked = {} if months or settings["format_version"] > 1 else {"lifetime_months": "perpetuity"}
    same = all(_model_files.installed(name) == then[name] for name in then.keys() - {"eprofits"})
    if not (same or refitted):
        pytest.skip("Fitted models load only under the libraries that stored them.")
    monkeypatch.setattr(_model_files, "installed", lambda name: "99" if refitted else then[name])
    expected = pl.read_csv(old / "contacts.csv").sort("customer_id")
    chosen = plan(old / "run", old / "active.csv", offers=FREE, risk_half_life=0, **asked)
    planned = chosen.contacts.sort("customer_id")
    assert planned["customer_id"].equals(expected["customer_id"])
    # Another version of a library may draw other random numbers in a refit.
    for name, slack in (("churn_probability", 1e-4 if same else 0.1), ("clv", 0.01)):
        assert planned[name].to_numpy() == pytest.approx(expected[name].to_numpy(), abs=slack)


@stored("*/runs/evaluated")
def test_a_released_run_plans_over_36_months_unless_told(old):
    usual, named = (
        plan(old / "run", old / "active.csv", offers=FREE, **months).contacts
        for months in ({}, {"lifetime_months": 36})
    )
    assert usual.equals(named)


@stored("*/lists/contacts.*")
def test_a_released_list_audits_as_it_did(old):
    expected = json.loads(old.with_name("audit.json").read_text())
    audited = eprofits.audit(old, old.with_name("outcomes.csv")).to_dict()
    assert {key: audited[key] for key in expected} == pytest.approx(expected)


@stored("*/ledger")
def test_a_released_ledger_opens_and_goes_on(old, tmp_path):
    ledger = shutil.copy(old / "campaigns.db", tmp_path)
    then = json.loads((old / "campaigns.json").read_text())["campaigns"]
    now = eprofits.campaigns(ledger).to_dict()["campaigns"]
    assert [campaign["status"] for campaign in now] == ["audited", "withdrawn", "over"]
    for before, after in zip(then, now, strict=True):
        assert {key: after[key] for key in before} == before | {"measured": after["measured"]}
    for key in ("churn_contacted", "churn_control", "spend"):
        assert now[0]["measured"][key] == pytest.approx(then[0]["measured"][key])
    run = shutil.copytree(STORED / "1" / "runs" / "lightgbm", tmp_path / "old")
    chosen = plan(run / "run", run / "active.csv", ledger=ledger, cooldown=30, as_of="2025-07-15")
    planned = chosen.to_dict()
    resting = planned["campaign"], planned["in_cooldown"], planned["in_control_group"]
    assert resting == (4, then[2]["contacted"], then[2]["control"])


def test_stored_names_do_not_say_where_a_class_lives(few, tmp_path):
    compare(few, models="cstree", folds=2, jobs=1, out=tmp_path)
    names = skops.io.get_untrusted_types(file=tmp_path / "model.skops")
    ours = {name for name in names if name.startswith("eprofits")}
    parts = ("CSTreeClassifier", "Nodes", "ProbabilityModel", "Scaling")
    assert ours == {f"eprofits.models.{name}" for name in parts}


@pytest.mark.usefixtures("as_released")
@stored("*/settings.toml")
def test_what_earlier_releases_stored_still_opens(old, tmp_path, command):
    """Never write these files again: add a folder for each new format."""
    old = shutil.copytree(old.parent, tmp_path / "old")
    arguments = [old / "run", old / "active.csv", "--config", old / "settings.toml"]
    arguments += ["--lifetime-months", "perpetuity", "--contact-rate", 0.3, "--min-contact-cost", 5]
    arguments += ["--risk-half-life", 0]
    assert command("plan", *arguments, "--out", tmp_path / "new.csv")[0] == 0
    then = pl.read_csv(old / "contacts.csv")
    now = read_assigned(tmp_path / "new.csv")
    both = then.join(now, "customer_id")
    assert len(both) >= 0.9 * len(then)
    for name in ("churn_probability", "clv"):
        assert both[f"{name}_right"].to_numpy() == pytest.approx(both[name].to_numpy(), rel=0.01)
    audited = eprofits.audit(old / "contacts.csv", old / "active.csv", label="later").to_dict()
    assert audited["contacted"] + audited["control"] == len(then)


def stored_commands():
    cases = []
    for path in sorted(STORED.glob("*/jobs/*/results.json")):
        for number, step in enumerate(json.loads(path.read_text()), 1):
            name = f"{path.parent.relative_to(STORED)}-{number}-{step['command'].split()[0]}"
            cases.append(pytest.param(path.parent, step, id=name))
    assert cases
    return pytest.mark.parametrize(("old", "step"), cases)


AUDITED_FIGURES = ("estimate", "measured", "low", "high")


def is_audited(path):
    measures = (".effect", ".accept_rate", ".incremental_profit", ".profit_bounds")
    return path.endswith(measures) or ".measured_rates[" in path


def assert_still_holds(then, now, path="result"):
    """A later release may add keys, and fill what was empty."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now, f"{path} has lost {key}"
            if is_audited(path) and key in AUDITED_FIGURES and value is not None:
                # The audit has another estimator now, which agrees to well within the doubt.
                assert abs(now[key] - value) <= (then["high"] - then["low"]) / 4, f"{path}.{key}"
            else:
                assert_still_holds(value, now[key], f"{path}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), path
        for place, value in enumerate(then):
            assert_still_holds(value, now[place], f"{path}[{place}]")
    elif isinstance(then, float):
        assert now == pytest.approx(then, rel=1e-3, abs=1e-8), path
    elif then is not None:
        assert now == then, path


def released_list(old, step):
    """Without its reasons, whose wording may change."""
    return pl.read_csv(old / step["list"]).drop("^reason_.$")


def assert_same_but_for_the_draw(old, step, result):
    """The release drew its explorers by their rows, and they are now drawn by their ids."""
    undrawn = ["customers", "expected_churners", "worth_contacting", "contacted", "explored"]
    undrawn += ["useful_budget"]
    assert_still_holds({key: step["result"][key] for key in undrawn}, result)
    then = released_list(old, step)
    now = read_assigned("new.csv").select(then.columns)
    id = then.columns[0]
    explored = pl.concat([then, now]).filter(stratum="explore").select(id)
    then, now = (rows.join(explored, id, how="anti", maintain_order="left") for rows in (then, now))
    size = min(len(then), len(now))  # as an explorer from the best list makes room at its end
    assert size >= 15
    assert_frame_equal(now[:size], then[:size], rel_tol=1e-4)


def with_steps_back(line, then):
    """A released command, with the changelog's steps back to what the release assumed."""
    # The lists have a horizon of 12 months, and an earlier day for their outcomes is now refused.
    line = line.replace("outcomes.csv --as-of 2025-04-30", "outcomes.csv --as-of 2026-01-31")
    if "--measured-rates" in line:
        (rate,) = then["measured_rates"]
        line = line.replace(f"accept_rate={rate['assumed']}", f"accept_rate={rate['measured']}")
        line = line.replace("--measured-rates", "")
        rate["assumed"] = rate["measured"]
    if line.startswith("plan"):
        line += " --accept-rate 1 --risk-half-life 0 --budget 1e9 --out new.csv"
        line += " --no-measured-rates"
    return shlex.split(line)


def forget_what_may_differ(then):
    then.pop("expected_profit_interval", None)  # which left out the doubt about the rate
    then.pop("profit_if_risk_lasts", None)  # which needs a risk that fades
    then.pop("by_budget", None)  # which has a point for the budget that replaces the run's
    for outcome in then.get("outcomes", []):  # a monitor's profits assumed that everyone accepts
        del outcome["forecast_profit"], outcome["realised_profit"]
    if then.get("contacted") and "misses" in then:  # a monitor left out those who were contacted
        del then["outcomes"], then["contacted"]
    for offer in then.get("offers", []):  # with so few controls, any two estimators differ
        if "effect" in offer and offer["control"] < 5:
            del offer["effect"], offer["accept_rate"], offer["incremental_profit"]
    if "effects" in then:  # a new run, whose last digits depend on the processor
        del then["run"]
        del then["customers_needed"]  # which grew without bound as an estimate neared zero
        for effect in then["effects"]:
            del effect["groups"]


@pytest.mark.usefixtures("as_released")
@stored_commands()
def test_a_released_job_gives_what_it_gave(old, step, tmp_path, command):
    shutil.copytree(old, tmp_path, dirs_exist_ok=True)
    for packed in tmp_path.glob("*.duckdb.gz"):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
    arguments = with_steps_back(step["command"], step["result"])
    forget_what_may_differ(step["result"])
    status, output, errors = command(*arguments, "--json")
    assert status == 0, errors
    if "--explore" in arguments:
        assert_same_but_for_the_draw(old, step, json.loads(output))
        return
    assert_still_holds(step["result"], json.loads(output))
    if "list" in step:
        then = released_list(old, step)
        now = read_assigned(tmp_path / "new.csv")
        assert now["reason_1"].null_count() == 0
        assert_frame_equal(now.select(then.columns), then, rel_tol=1e-4)
