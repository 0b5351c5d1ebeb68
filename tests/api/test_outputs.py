"""No command loses an input, a user's file or an earlier result."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import polars as pl
import pytest

from eprofits import Offer, Plan, audit, check, evaluate, plan
from messages import refused

FREE = Offer("free", cost=0, contact_cost=0)
EVALUATE = ("evaluate", "scored.csv", "--score", "good")


def contents(folder="."):
    return {str(path): path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


@pytest.fixture(scope="module")
def saved(tmp_path_factory, scored):
    folder = tmp_path_factory.mktemp("saved")
    scored[:300].write_csv(folder / "scored.csv")
    scored[:300].drop("churned").write_csv(folder / "active.csv")
    evaluate(folder / "scored.csv", score="good", out=folder / "run")
    plan(folder / "run", folder / "active.csv", offers=FREE, control=0.4, out=folder / "list.csv")
    return folder


@pytest.fixture(autouse=True)
def _work_on_a_copy(saved, tmp_path, monkeypatch):
    shutil.copytree(saved, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate run/table.parquet --score good --out run", "is an input"),
        ("evaluate scored.csv --score good --history run/table.parquet --out run", "is an input"),
        ("compare run/table.parquet --out parts/../run", "is an input"),
        ("plan run active.csv --out active.csv", "is an input"),
        ("plan run active.csv --do-not-contact list.csv --out list.csv", "is an input"),
        ("plan run export.html --out export.csv", "is an input"),
        ("plan run parts --out parts/a.parquet", "is an input"),
        ("audit list.csv export.html --out export.html", "is an input"),
        ("check scored.csv --config my.toml --out my.toml", "is an input"),
        ("audit list.csv scored.csv --out run/report.html", "a file of that run"),
        ("plan run active.csv --out run/report.csv", "a file of that run"),
        ("plan run active.csv --out run/training.parquet", "a file of that run"),
    ],
)
def test_force_replaces_no_input_and_no_part_of_a_run(command, line, message):
    shutil.copy("scored.csv", "export.html")
    Path("parts").mkdir()
    pl.read_csv("active.csv").write_parquet("parts/a.parquet")
    Path("my.toml").write_text("budget = 500\n")
    before = contents()
    status, _, err = command(*line.split(), "--force")
    assert (status, contents()) == (2, before)
    assert message in err


def test_a_settings_file_is_an_input_of_its_own_command_only(command):
    Path("my.toml").write_text("budget = 500\n")
    assert command("check", "scored.csv", "--config", "my.toml")[0] == 0
    assert command("check", "scored.csv", "--out", "my.toml", "--force")[0] == 0


def test_each_path_in_a_list_is_an_input():
    with refused("output-is-input"):
        plan("run", "active.csv", do_not_contact=["C1", "list.csv"], out="list.csv", force=True)


def test_a_column_is_not_taken_for_the_folder_of_its_name():
    plan("run", "active.csv", score="good", out="good/list.csv")
    plan("run", "active.csv", score="good", out="good/list.csv", force=True)


def test_a_result_that_is_saved_later_keeps_its_inputs(monkeypatch):
    study = evaluate("run/table.parquet", score="good")
    chosen = plan("run", "active.csv", accept_rate=1)
    monkeypatch.chdir("run")
    with refused("output-is-input"):
        study.save(".", force=True)
    with refused("output-is-input"):
        chosen.save("../active.csv", force=True)


@pytest.mark.parametrize(
    "path", ["d/settings.json", "d/results.json", "d/model.skops", "run/model.skops"]
)
def test_force_replaces_only_what_a_run_wrote(command, path):
    Path("d").mkdir()
    Path(path).write_text('{"format_version": 1, "theme": "dark"}')
    before = contents()
    status, _, err = command(*EVALUATE, "--out", Path(path).parent, "--force")
    assert (status, contents()) == (2, before)
    assert Path(path).name in err
    assert "--force" not in err


@pytest.mark.parametrize("name", ["checksums.json", "settings.json", "results.json"])
def test_force_replaces_a_damaged_run(name):
    Path("run", name).write_text("{")
    Path("run/notes.txt").write_text("mine")
    evaluate("scored.csv", score="noisy", out="run", force=True)
    assert json.loads(Path("run/results.json").read_text())["winner"] == "noisy"
    assert Path("run/notes.txt").read_text() == "mine"


def test_force_replaces_a_released_run_and_its_model():
    shutil.copytree(Path(__file__).parents[1] / "stored/1/run", "old")
    evaluate("scored.csv", score="good", out="old", force=True)
    assert not Path("old/model.skops").exists()
    assert len(plan("old", "active.csv", offers=FREE)) > 0


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("plan run active.csv --budget 90 --out list.csv", "list.csv"),
        ("plan run active.csv --budget 90 --out list.csv", "list.html"),
        ("evaluate scored.csv --score noisy --out run", "predictions.parquet"),
    ],
)
def test_an_open_file_leaves_every_old_one_as_it_was(command, monkeypatch, line, name):
    def as_on_windows(source, target, replace=os.replace):
        if name in (Path(source).name, Path(target).name):
            raise PermissionError(13, "The file is being used by another process", str(source))
        replace(source, target)

    monkeypatch.setattr(os, "replace", as_on_windows)
    before = contents()
    status, _, err = command(*line.split(), "--force")
    assert (status, contents()) == (2, before)
    assert name in err
    assert "close it" in err


def test_of_two_plans_for_one_list_the_second_is_refused(monkeypatch):
    plans = [plan("run", "active.csv", offers=FREE, control=0.4, seed=seed) for seed in (1, 2)]
    both_checked = Barrier(2, timeout=60)
    monkeypatch.setattr(Plan, "to_html", lambda _: str(both_checked.wait()))
    with ThreadPoolExecutor() as pool:
        saves = [pool.submit(chosen.save, "new.csv") for chosen in plans]
        errors = [save.exception() for save in saves]
    assert errors.count(None) == 1
    assert errors[1 - errors.index(None)].code == "output-exists"
    kept = plans[errors.index(None)].contacts["customer_id"]
    assert pl.read_csv("new.csv")["customer_id"].equals(kept)


def test_a_tilde_is_the_home_folder(command, tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    Path("my.toml").write_text("margin = 0.5\n")
    Path("work").mkdir()
    monkeypatch.chdir("work")
    quick = ("--models", "logit", "--folds", 2, "--jobs", 1, "--config", "~/my.toml")
    assert command("compare", "~/scored.csv", "--out", "~/x/run", *quick)[0] == 0
    plan("~/x/run", "~/active.csv", do_not_contact="~/list.csv", out="~/x/c.csv")
    audit("~/list.csv", "~/scored.csv", out="~/x/audit.html")
    check("~/run/table.parquet").save("~/x/s.toml")
    with refused("output-is-input"):
        plan("~/run", "~/active.csv", out=tmp_path / "active.csv", force=True)
    assert contents() == {}
    made = {path.name for path in (tmp_path / "x").iterdir()}
    assert made == {"run", "c.csv", "c.html", "audit.html", "s.toml"}
    check("../scored.csv", out="~nobody's.toml")
    assert list(contents()) == ["~nobody's.toml"]
