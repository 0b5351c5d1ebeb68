"""A short run of benchmarks/programme.py, in a business whose response is plain to see."""

import json
from dataclasses import replace

import numpy as np
import pytest

import programme
from eprofits.datasets._reacting_business import CALL, VOUCHER
from eprofits.datasets._simulated_business import World
from programme import Job, audited_truth, report, run, total
from programme_planners import NOBODY, allocate

# The call is the cheaper, so whoever does not learn sends calls.
OFFERS = (replace(VOUCHER, cost=0, contact_cost=16, keeps=0.9), replace(CALL, keeps=-0.5))
PLANNERS = ("eprofits", "informed", "guess")
JOBS = [
    Job(kind="plain", planner=planner, customers=1500, months=4, budget=4, models="logit")
    for planner in PLANNERS
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programme")
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(programme.BUSINESSES, "plain", (World(), OFFERS))
        run(JOBS, folder)
    return folder


def test_a_project_learns_which_offer_pays_and_says_what_it_earned(folder):
    project, informed, guess = (
        json.loads((folder / f"{job.name}.json").read_text()) for job in JOBS
    )
    assert total([guess], "profit") < 0 < total([project], "profit") < total([informed], "profit")
    latest = project["by_month"][-1]
    assert latest["contacts"]["voucher"] > 0.9 * sum(latest["contacts"].values())
    assert latest["profit"] > 0.5 * informed["by_month"][-1]["profit"]
    for month in project["by_month"]:
        assert month["expected_leavers"] == pytest.approx(month["true_leavers"], rel=0.2)
    audit = project["audit"]
    assert audit["campaigns"] == [1, 2, 3, 4]
    assert audit["total"]["low"] < audited_truth(project) < audit["total"]["high"]

    share = total([project], "profit") / total([informed], "profit")
    row = f"| plain | eprofits | 1 | {total([project], 'profit'):,.0f} | {share:.2f} "
    assert row in report(folder)
    run(JOBS, folder)  # the business is no longer known, so playing a job again would fail


def test_the_other_planners_spend_a_budget_where_it_earns_most():
    gain = np.array([[9.0, 4.0, -1.0], [12.0, 1.0, -2.0]])
    spend = np.array([[1.0, 1.0, 1.0], [4.0, 4.0, 4.0]])
    assert allocate(gain, spend, budget=100).tolist() == [1, 0, NOBODY]
    assert allocate(gain, spend, budget=2).tolist() == [0, 0, NOBODY]
    assert allocate(gain, spend, budget=1).tolist() == [0, NOBODY, NOBODY]
