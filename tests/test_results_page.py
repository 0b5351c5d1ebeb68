"""docs/reference/results.md lists the keys of each command's JSON, and the columns of a list.

It is checked against what the jobs in recorded/scenarios.py give.
"""

import csv
import json
import re
import warnings
from collections import defaultdict

import polars as pl
import pytest
from jinja2 import Template
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import eprofits
from eprofits.datasets._firm_exports import contract_rows
from eprofits.datasets._simulated_business import World, simulate_business
from eprofits.datasets._simulated_firm import FirmWorld, simulate_firm
from eprofits.evaluation._statistics import Statistics
from json_keys import EVERY_COMMAND, OTHER_KEYS, RECORDS, keys_of, records_in, sections
from recorded.recorder import play
from recorded.scenarios import SCENARIOS
from shared import ROOT

PAGE = (ROOT / "docs" / "reference" / "results.md").read_text(encoding="utf-8")
COMMANDS = ["check", "prepare", "compare", "plan", "audit", "campaigns", "monitor", "learn"]
COMMANDS += ["overview"]  # project/test_project.py checks the keys of init and update
JOBS = ["table", "ledger", "scores", "snapshots"]  # which together give every key
# The keys within these are the user's names, or those of options.
BY_NAME = {"excluded", "roles", "segments", "profit_by_model", "settings"}
BY_NAME |= {"lead_over_models", "lead_over_baselines"}
PROFIT_VARIANT = re.compile(r"e_profits(_trr|_arr)?(_top)?(_at_half)?")


def documented_keys(command):
    return keys_of(*RECORDS[EVERY_COMMAND], *RECORDS[command])


def names_in(text):
    return set(re.findall(r"`(\w+)`", text))


def undocumented(content, keys, path):
    """The paths of the keys in a JSON object, at any depth, that the page does not give there."""
    for name, value in content.items():
        if name in keys:
            yield from undocumented_within(value, keys[name].annotation, keys[name], [*path, name])
        elif OTHER_KEYS not in keys or not PROFIT_VARIANT.fullmatch(name):
            yield ".".join([*path, name])


def undocumented_within(value, annotation, key, path):
    if isinstance(value, list):
        for element in value:
            yield from undocumented_within(element, annotation, key, path)
    elif isinstance(value, dict) and "dict[" not in str(annotation):
        yield from undocumented(value, keys_of(*records_in(annotation)), path)
    elif isinstance(value, dict):  # whose keys the meaning names, unless they are the user's
        if path[-1] not in BY_NAME:
            yield from (".".join([*path, name]) for name in value.keys() - names_in(key.meaning))
        for record in records_in(annotation):
            yield from undocumented_within(list(value.values()), record, key, path)


def unrecorded_results(scored):
    """Results with what no recording has: a study's statistics, and a forecast that missed."""
    models = {
        "logit": LogisticRegression(),
        "bayes": GaussianNB(),
        "tree": DecisionTreeClassifier(max_depth=2),
    }
    few = scored[:400].select("customer_id", "churned", "tenure_months", "monthly_revenue", "good")
    study = eprofits.compare(
        few, models=models, keep="good", tune_on="auc,f1", repeats=2, folds=2, jobs=1
    ).to_dict()
    assert study["statistics"].keys() == keys_of(Statistics).keys()
    yield "compare", study

    shuffled = scored.with_columns(scored["churned"].shuffle(0))
    run = eprofits.evaluate(scored, score="good")
    monitoring = eprofits.monitor(run, shuffled, accept_changes=True).to_dict()
    assert monitoring["misses"]
    yield "monitor", monitoring

    subscriptions = simulate_business(100, World(months=6)).subscriptions
    with_trial = subscriptions.with_columns(is_trial=pl.int_range(pl.len()) == 0)
    overview = eprofits.overview(with_trial, segment="plan").to_dict()
    assert overview["left_out"]
    (segment, *_) = overview["segments"]
    assert segment.keys() - overview.keys() == {"column", "value"}
    yield "overview", overview | {"segments": []}


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    """The text of each recording, by its job and file name."""
    texts = {}
    for job in JOBS:
        for file, text in play(SCENARIOS[job], tmp_path_factory.mktemp(job)).items():
            texts[f"{job}/{file}"] = text
    return texts


@pytest.fixture(scope="module")
def plan_with_states():
    firm = simulate_firm(200, FirmWorld(months=24, renewal_churn=0.4, notice=1.0))
    export = contract_rows(firm)
    with warnings.catch_warnings(action="ignore", category=eprofits.DataWarning):
        study = eprofits.compare(export, as_of=firm.as_of, models="rule", jobs=1)
        return eprofits.plan(study, export, as_of=firm.as_of)


@pytest.fixture(scope="module")
def results(recordings, scored, plan_with_states):
    by_command = defaultdict(list, plan=[plan_with_states.to_dict()])
    steps = [json.loads(text) for file, text in recordings.items() if file.endswith(".json")]
    for step in steps:
        if isinstance(step, dict) and isinstance(step.get("stdout"), dict):
            command = step["command"].split()[0]
            by_command["compare" if command == "evaluate" else command].append(step["stdout"])
    for command, content in unrecorded_results(scored):
        by_command[command].append(content)
    assert sorted(by_command) == sorted(COMMANDS)
    return by_command


@pytest.mark.parametrize("command", COMMANDS)
def test_the_page_lists_exactly_the_keys_of_a_command(command, results):
    real = {key for content in results[command] for key in content}
    assert real == documented_keys(command).keys()


@pytest.mark.parametrize("command", COMMANDS)
def test_every_inner_key_has_a_docstring_on_its_field(command, results):
    keys = documented_keys(command)
    assert {
        path for content in results[command] for path in undocumented(content, keys, [])
    } == set()


def test_an_inner_key_without_one_would_be_noticed():
    content = {"at_stake": {"notice": {"new": 1}}, "churn_by_cause": {"fate": {"age": 1}}}
    paths = set(undocumented(content, documented_keys("overview"), []))
    assert paths == {"at_stake.notice.new", "churn_by_cause.fate", "churn_by_cause.age"}


def test_the_page_has_every_table_and_each_number_its_unit():
    page = Template(PAGE).render(keys=sections())
    assert all(section in page for section in sections().values())
    assert re.findall(r"^\| (\S+) \| (?:list of )?number[^|]*\|  \|", page, re.MULTILINE) == []


def test_the_page_lists_the_columns_of_a_list(recordings, plan_with_states):
    lines = recordings["table/plan-default.csv"].splitlines()
    _, *columns = next(csv.reader(lines))  # the id comes first, under the user's header
    _, *from_history = plan_with_states.contacts.columns
    assert from_history == [*columns, "mrr", "state", "next_renewal"]
    table = PAGE.partition("## The contact list")[2]
    first_cells = re.findall(r"^\| (.*?) \|", table, re.MULTILINE)
    assert set(from_history) == {*names_in(" ".join(first_cells)), "reason_2"}


@pytest.mark.slow
@pytest.mark.parametrize("job", [job for job in SCENARIOS if job not in JOBS])
def test_the_other_jobs_give_no_other_key(job, tmp_path):
    for file, text in play(SCENARIOS[job], tmp_path).items():
        step = json.loads(text) if file.endswith(".json") else None
        if isinstance(step, dict) and isinstance(step.get("stdout"), dict):
            command = step["command"].split()[0].replace("evaluate", "compare")
            assert set(undocumented(step["stdout"], documented_keys(command), [])) == set()
