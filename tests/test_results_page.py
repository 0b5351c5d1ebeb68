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
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import eprofits
from eprofits.datasets._firm_exports import contract_rows
from eprofits.datasets._simulated_business import World, simulate_business
from eprofits.datasets._simulated_firm import FirmWorld, simulate_firm
from recorded.recorder import play
from recorded.scenarios import SCENARIOS
from shared import ROOT

PAGE = (ROOT / "docs" / "reference" / "results.md").read_text(encoding="utf-8")
COMMANDS = ["check", "prepare", "compare", "plan", "audit", "campaigns", "monitor", "learn"]
COMMANDS += ["overview"]  # project/test_project.py checks the keys of init and update
JOBS = ["table", "ledger", "scores", "snapshots"]  # which together give every key
# The keys within these are the user's names, or those of options.
BY_NAME = {"excluded", "roles", "segments", "profit_by_model"}
BY_NAME |= {"lead_over_models", "lead_over_baselines"}
PROFIT_VARIANT = re.compile(r"e_profits(_trr|_arr)?(_top)?(_at_half)?")


def sections():
    """The text under each heading, by the heading's anchor."""
    by_anchor = {}
    for heading, text in re.findall(r"^#+ (.*)\n((?:(?!#).*\n)*)", PAGE, re.MULTILINE):
        by_anchor[heading.lower().replace("`", "").replace(" ", "-")] = text
    by_anchor["compare"] = by_anchor["compare-and-evaluate"]
    return by_anchor


SECTIONS = sections()


def names_in(text):
    return set(re.findall(r"`(\w+)`", text))


def rows(section, header):
    """What each name in the first column of a table is said to be."""
    table = re.search(rf"^\| {header} .*\n.*\n((?:\|.*\n)+)", SECTIONS[section], re.MULTILINE)[1]
    described = {}
    for row in table.splitlines():
        _, names, description = row.split("|", 2)
        described |= dict.fromkeys(names_in(names), description)
    return described


def with_linked_sections(text):
    """The text, and that of the sections of this page which it leads to."""
    anchors = re.findall(r"\]\(#([\w-]+)\)", text)
    for anchor in anchors:
        further = re.findall(r"\]\(#([\w-]+)\)", SECTIONS[anchor])
        anchors.extend(set(further) - set(anchors))
    return " ".join([text, *(SECTIONS[anchor] for anchor in anchors)])


def keys_within(content, parent):
    if isinstance(content, list):
        for element in content:
            yield from keys_within(element, parent)
    elif isinstance(content, dict) and parent != "settings":
        for key, element in content.items():
            if parent not in BY_NAME:
                yield key
            yield from keys_within(element, key)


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
    assert study["statistics"].keys() == rows("statistics-of-a-study", "Key of").keys()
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
    listed = rows("every-command", "JSON key") | rows(command, "JSON key")
    assert {key for content in results[command] for key in content} == listed.keys()


@pytest.mark.parametrize("command", COMMANDS)
def test_the_row_of_a_key_names_the_keys_within_it(command, results):
    unnamed = set()
    for key, description in rows(command, "JSON key").items():
        if command == "campaigns":
            description = SECTIONS[command]  # which has a table for them
        named = names_in(with_linked_sections(description))
        for content in results[command]:
            for inner in keys_within(content.get(key), key):
                if inner not in named and not PROFIT_VARIANT.fullmatch(inner):
                    unnamed.add(f"{key}.{inner}")
    assert unnamed == set()


def test_the_page_names_no_key_that_is_gone(results):
    real = set(keys_within(list(results.values()), ""))
    described = [*rows("statistics-of-a-study", "Key of").values()]
    described += [*rows("the-leaderboard", "Column"), *rows("campaigns", "Key of")]
    for command in COMMANDS:
        described += rows(command, "JSON key").values()
    named = names_in(" ".join(f"`{text}`" if text.isidentifier() else text for text in described))
    not_keys = {*COMMANDS, "keep", "retrain", "learnt", "risk", "prior", "guess", "audits"}
    assert named - real - not_keys == set()


def test_the_page_lists_the_columns_of_a_list(recordings, plan_with_states):
    lines = recordings["table/plan-default.csv"].splitlines()
    _, *columns = next(csv.reader(lines))  # the id comes first, under the user's header
    _, *from_history = plan_with_states.contacts.columns
    assert from_history == [*columns, "mrr", "state", "next_renewal"]
    assert set(from_history) == {*rows("the-contact-list", "Column"), "reason_2"}


@pytest.mark.slow
@pytest.mark.parametrize("job", [job for job in SCENARIOS if job not in JOBS])
def test_the_other_jobs_give_no_other_key(job, tmp_path):
    for file, text in play(SCENARIOS[job], tmp_path).items():
        step = json.loads(text) if file.endswith(".json") else None
        if isinstance(step, dict) and isinstance(step.get("stdout"), dict):
            command = step["command"].split()[0].replace("evaluate", "compare")
            listed = rows("every-command", "JSON key") | rows(command, "JSON key")
            assert step["stdout"].keys() <= listed.keys()
