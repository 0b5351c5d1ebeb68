"""Learning who responds, where the truth is known."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
from experiments import learn_in_two_folds as learn
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import eprofits
from batch_sizes import use_batch_sizes
from eprofits import Economics, Offer, audit, compare, plan
from eprofits.economics._economics import unit_economics
from eprofits.economics._potential_outcomes import PotentialOutcomes, expected_gains
from messages import codes, refused, warning
from plans import assigned, read_assigned
from shared import shared

OFFERS = [Offer("discount", cost=25, contact_cost=1), Offer("call", cost=0, contact_cost=14)]
FLAGS = ("--offer", "discount:cost=25,contact_cost=1", "--offer", "call:cost=0,contact_cost=14")
ROW = pl.int_range(pl.len())


def customers(size, seed):
    """With their true chance of churn: left alone, with the discount, and with the call."""
    rng = np.random.default_rng(seed)
    usage = rng.normal(size=size)
    segment = rng.choice(["home", "firm", "dormant"], size)
    alone = expit(-1 - 0.8 * usage)
    discount = alone * np.select([segment == "home", segment == "dormant"], [0.3, 1.25], 1)
    call = alone * np.select([segment == "firm", segment == "dormant"], [0.4, 1.25], 0.95)
    table = {
        "customer_id": [f"C{seed}-{n}" for n in range(size)],
        "usage": usage,
        "segment": segment,
    }
    table["clv"] = rng.lognormal(5.8, 0.4, size)
    return pl.DataFrame(table), np.column_stack([alone, discount, call]).clip(0, 1)


def true_gains(table, churn):
    saved = (churn[:, :1] - churn[:, 1:]) * table["clv"].to_numpy()[:, None]
    return saved - (1 - churn[:, 1:]) * [25, 0] - [1, 14]


def experiment(size, seed=0):
    (table, churn) = customers(size, seed)
    rng = np.random.default_rng(seed + 100)
    arm = rng.integers(3, size=size)
    left = rng.random(size) < churn[np.arange(size), arm]
    return table.with_columns(
        offer=np.array(["none", "discount", "call"])[arm], churned=left
    ), churn


def earned(contacts, table, churn):
    rows = table.with_row_index().join(contacts.filter(~pl.col("control")), "customer_id")
    return true_gains(table, churn)[rows["index"], (rows["offer"] == "call").cast(int)].sum()


@pytest.fixture(scope="module")
def trial():
    return experiment(6000)


@pytest.fixture(scope="module")
def small():
    return experiment(450, 5)[0]


@pytest.fixture(scope="module")
def learnt(trial):
    table, churn = trial
    oracle = churn[:, :1] - churn[:, 1:]
    table = table.with_columns(
        true_discount=oracle[:, 0],
        true_call=oracle[:, 1],
        redeemed=(pl.col("offer") == "discount") & ~pl.col("churned"),
        x1=(pl.col("offer") != "none") & (ROW % 3 == 0),
        x2=pl.when("churned").then(0).otherwise(ROW % 3),
    )
    effects = ["discount:true_discount", "call:true_call"]
    return eprofits.learn(
        table,
        offers=OFFERS,
        effect=effects,
        learners={"two models": LogisticRegression(solver="newton-cholesky")},
    )


def near(truth, interval):
    """Within three standard errors, as one in twenty of these intervals rightly misses."""
    return abs(truth - np.mean(interval)) < 0.75 * (interval[1] - interval[0])


def test_effects_and_profits_cover_the_truth(learnt, trial):
    (table, churn), found = trial, learnt.to_dict()
    true = true_gains(table, churn)
    effects = dict(
        zip(["discount", "call"], (churn[:, :1] - churn[:, 1:]).mean(axis=0), strict=True)
    )
    for each in found["effects"]:
        assert near(effects[each["name"]], each["interval"])
    policies = {each["name"]: each for each in found["policies"]}
    truth = {"everyone: discount": true[:, 0].sum(), "everyone: call": true[:, 1].sum()}
    truth["true_discount, true_call"] = true.max(axis=1).clip(0).sum()
    for name, profit in truth.items():
        assert near(profit, policies[name]["interval"])
        assert policies[name]["lead"] == pytest.approx(
            policies["learnt"]["profit"] - policies[name]["profit"]
        )
    assert policies["nobody"]["interval"] == [0, 0]
    assert policies["risk"]["lead_interval"][0] > 0
    assert policies["two models"]["profit"] > policies["risk"]["profit"]
    assert found["by_spend"][-1]["profit"] == pytest.approx(policies["learnt"]["profit"])
    assert "most where segment is home" in learnt.verdict
    assert "harm where segment is home" not in learnt.verdict
    assert min(group["effect"] for each in found["effects"] for group in each["groups"]) < 0
    assert (
        sum(each["customers"] for each in found["learnt_offers"]) == policies["learnt"]["contacted"]
    )


def test_what_was_measured_after_the_offer_is_no_feature(learnt):
    found = learnt.to_dict()
    assert found["features"] == ["usage", "segment", "clv"]
    assert all("after the offer" in found["excluded"][name] for name in ("redeemed", "x1", "x2"))
    assert "assignment-not-random" not in codes(learnt)
    assert codes(learnt).count("varies-only-among-offered") == 1
    assert warning(learnt, "varies-only-among-offered").startswith("'x1'")


def test_a_later_column_that_passes_for_an_earlier_one_is_suspected():
    rng, size = np.random.default_rng(1), 1500
    arm = rng.integers(2, size=size)
    other = rng.normal(size=size)
    left = rng.random(size) < 0.5 - 0.2 * arm
    honest = {"post_paid": other > 0, "months to the next anniversary": rng.integers(12, size=size)}
    table = pl.DataFrame(
        {"arm": arm, "churned": left, "clv": 300, **honest, "x": rng.poisson(5 - 2.5 * left)}
    )
    found = learn(table)
    assert set(honest) <= set(found.to_dict()["features"])
    assert "`drop=`" in warning(found, "assignment-not-random")


def test_a_plan_from_the_run_earns_nearly_the_best_and_harms_nobody(learnt, command):
    table, churn = customers(3000, 1)
    chosen = plan(learnt, table)
    true = earned(chosen.contacts, table, churn)
    assert true > 0.85 * true_gains(table, churn).max(axis=1).clip(0).sum()
    assert chosen.to_dict()["expected_profit"] == pytest.approx(true, rel=0.3)
    free = [Offer(name, cost=0, contact_cost=0) for name in ("call", "discount")]
    listed = plan(learnt, table, offers=free, explore=0.2).contacts
    assert (listed["accept_rate"] >= 0).all()
    assert (listed.join(table, "customer_id")["segment"] == "dormant").mean() < 0.1  # of a third

    learnt.save("run")
    table.write_parquet("active.parquet")
    assert plan("run", "active.parquet").contacts.equals(chosen.contacts)
    limits = ("--budget", 3000, "--offer", "call:capacity=40", "--offer", "discount", "--json")
    found = json.loads(command("plan", "run", "active.parquet", *limits)[1])
    assert 2950 < found["worst_case_spend"] <= 3000
    assert found["offers"][0]["worst_case_spend"] == 40 * 14


def test_a_plan_says_where_the_experiment_tried_nobody(learnt):
    table = customers(1000, 2)[0]
    assert "untried-customers" not in codes(plan(learnt, table))
    idle = table.with_columns(pl.col("usage") - 3)
    assert "'usage'" in warning(plan(learnt, idle), "untried-customers")
    with refused("offer-not-in-experiment"):
        plan(learnt, table, offers=Offer("gift"))
    # The experiment stated no period, so naming one dates the list and changes no forecast.
    unnamed = plan(learnt, table).contacts
    named = plan(learnt, table, horizon=6).contacts
    assert named["expected_gain"].equals(unnamed["expected_gain"])
    assert set(named["horizon"]) == {6}


def test_money_as_the_outcome(command, two_folds, monkeypatch):
    rng, size = np.random.default_rng(0), 4000
    keen, mailed = rng.random((2, size)) < 0.5
    spend = (rng.random(size) < 0.3 + 0.3 * keen * mailed) * rng.gamma(5, 20 + 5 * mailed * keen)
    pl.DataFrame(
        {"id": range(size), "keen": keen * 1, "treatment": mailed * 1, "spend": spend}
    ).write_csv("e.csv")
    given = ("--outcome", "spend", "--margin", 0.5, "--offer", "1:cost=10,contact_cost=2")
    status, out, err = command("learn", "e.csv", *given, "--out", "run", "--json")
    assert status == 0, err
    found = json.loads(out)
    gain = 0.5 * (0.6 * 125 - 0.3 * 100) - 10 * 0.6 - 2
    low, high = found["policies"][-1]["interval"]
    assert 0 < low < gain * keen.sum() < high
    assert found["effects"][0]["interval"][0] < 22.5 < found["effects"][0]["interval"][1]
    contacts = plan("run", pl.DataFrame({"id": range(10), "keen": [0, 1] * 5})).contacts
    assert sorted(contacts["id"].cast(int)) == [1, 3, 5, 7, 9]
    assert contacts["expected_gain"].to_list() == pytest.approx([gain] * 5, rel=0.25)

    # The next campaign is judged on the same outcome, at the same margin.
    use_batch_sizes(monkeypatch, rows=4)
    batched = plan("run", pl.LazyFrame({"id": range(10), "keen": [0, 1] * 5})).contacts
    assert batched["id"].equals(contacts["id"])
    second = plan("run", pl.DataFrame({"id": range(400), "keen": 1}), control=0.5)
    outcomes = assigned(second).select("id", spend=10 + ROW % 2 + 100 * ~pl.col("control"))
    profit = learn(second, outcomes).policies.filter(name="everyone: 1")["profit"][0]
    assert profit == pytest.approx(400 * (0.5 * 100 - 12), rel=0.02)
    with refused("good-outcome-as-churn"):
        audit(second, outcomes, label="spend")


def test_harm_is_a_fall_in_the_amount_and_not_in_the_chance_of_one():
    frame = pl.DataFrame({"clv": [0.5, 0.5]})
    found = PotentialOutcomes(np.array([[60, 100], [60, 30.0]]), np.array([[0.6, 0.5], [1, 1]]))
    offer = Offer("mail", cost=4, contact_cost=1)
    payoffs = found.payoffs(unit_economics(Economics(clv="clv")).payoffs(frame), [offer], frame)
    assert expected_gains(found.risk, payoffs)[0] == pytest.approx([20 - 2 - 1, -15 - 4 - 1])
    assert payoffs[0].harms.tolist() == [False, True]


@pytest.mark.parametrize(
    ("change", "settings", "code", "named"),
    [
        (lambda t: t.filter(pl.col("offer") != "none"), {}, "no-control-group", None),
        (lambda t: t, {"control_arm": "holdout"}, "no-control-group", "'holdout'"),
        (
            lambda t: t.filter((pl.col("offer") != "none") | (ROW < 20)),
            {},
            "small-control-group",
            None,
        ),
        (lambda t: t.filter((pl.col("offer") == "none") | (ROW < 20)), {}, "small-arm", "30"),
        (lambda t: t, {"offers": Offer("voucher")}, "offer-not-in-experiment", "'voucher'"),
        (lambda t: pl.concat([t, t[:3]]), {}, "duplicate-ids", "3 duplicate"),
        (lambda t: t.drop("offer"), {}, "no-arm-column", None),
        (lambda t: t, {"outcome": "churned"}, "outcome-needs-value", None),
        (lambda t: t, {"outcome": "churned", "outcome_value": 9}, "outcome-may-be-churn", None),
        (lambda t: t, {"effect": "usage"}, "unreadable-effect", None),
        (lambda t: t, {"learners": {"nobody": LogisticRegression()}}, "name-clash", "nobody"),
    ],
)
def test_bad_input_is_refused(small, change, settings, code, named):
    with refused(code, match=named):
        learn(change(small), **settings)


def test_arms_that_are_not_alike_are_said_so_first(small):
    by_usage = pl.when(pl.col("usage") + ROW % 3 > 1).then(pl.lit("call")).otherwise(pl.lit("none"))
    gaps = pl.when((pl.col("offer") == "none") | (ROW % 4 > 0)).then("churned")
    table = small.with_columns(offer=pl.when(ROW < 5).then(pl.lit("gift")).otherwise(by_usage))
    found = learn(table.with_columns(churned=gaps), offers=OFFERS[1], missing="random")
    assert found.verdict.startswith("The assignment was not random.")
    assert "missing more often in some groups" in found.verdict
    assert "'gift' has" in warning(found, "small-arm")
    assert "The effect of each offer" not in found.to_html()
    with refused("groups-not-alike", match="not random"):
        plan(found, small.drop("churned"))


def test_leavers_without_an_outcome_are_not_left_out(small):
    deleted = small.with_columns(
        churned=pl.when(~pl.col("churned") | (ROW % 2 == 0)).then("churned")
    )
    with refused("missing-outcomes", match="`missing=`"):
        learn(deleted)
    learnt = learn(deleted.drop("usage", "segment"), missing="churned").to_dict()
    assert learnt["control_outcome"] == pytest.approx(small.filter(offer="none")["churned"].mean())


def test_a_kind_of_customer_with_no_control_group_is_not_taken_for_an_effect():
    """Business customers seldom leave, and all of them got an offer that does nothing."""
    rng = np.random.default_rng(0)
    is_firm = np.arange(900) < 300
    left = rng.random(900) < np.where(is_firm, 0.05, 0.5)
    table = pl.DataFrame({"firm": is_firm * 1, "arm": (np.arange(900) < 600) * 1, "clv": 300})
    with refused("varies-only-among-offered", match="'firm'"):
        learn(table.with_columns(churned=left))
    (effect,) = learn(table.with_columns(churned=left), stratum="firm").to_dict()["effects"]
    assert near(0, effect["interval"])


def test_shares_that_differ_by_stratum_are_no_effect():
    rng, size = np.random.default_rng(0), 2000
    risky = rng.random(size) < 0.5
    table = pl.DataFrame(
        {"risky": risky * 1, "arm": (rng.random(size) < 0.2 + 0.6 * risky) * 1, "clv": 300}
    )
    found = learn(table.with_columns(churned=rng.random(size) < 0.1 + 0.5 * risky), stratum="risky")
    low, high = found.to_dict()["effects"][0]["interval"]
    assert low < 0 < high
    assert found.verdict.startswith("Contact nobody.")


def test_a_small_experiment_says_what_size_would_do(small):
    found = learn(small, offers=OFFERS)
    assert found.to_dict()["customers_needed"] > len(small)
    assert "too small to tell" in found.verdict


def test_a_list_with_explorers_teaches_the_next_one(trial, command, two_folds):
    past = trial[0].filter(offer="none").drop("offer")
    economics = Economics(accept_rate=0.3)
    compare(past, window=3, models="logit", folds=2, jobs=1, out="first", economics=economics)
    table, churn = customers(5000, 3)
    table.write_csv("active.csv")
    assert (
        command(
            "plan",
            "first",
            "active.csv",
            *FLAGS,
            "--control",
            0.4,
            "--explore",
            0.4,
            "--out",
            "list.csv",
        )[0]
        == 0
    )
    listed = table.with_row_index().join(read_assigned("list.csv"), "customer_id")
    arm = listed.select((1 + (pl.col("offer") == "call")) * ~pl.col("control")).to_series()
    left = np.random.default_rng(0).random(len(listed)) < churn[listed["index"], arm]
    listed.select("customer_id", churned=left).write_csv("outcomes.csv")
    status, out, err = command(
        "learn", "list.csv", "outcomes.csv", "--features", "active.csv", "--out", "second", "--json"
    )
    assert status == 0, err
    assert "made by the run in" in err
    assert "log odds of churn" in json.loads(out)["features"]
    assert "not random" not in json.loads(out)["verdict"]
    later, churn = customers(3000, 4)
    first, second = plan("first", later, offers=OFFERS).contacts, plan("second", later).contacts
    assert earned(second, later, churn) > 1.5 * earned(first, later, churn) > 0
    assert set(second.group_by("offer").agg(pl.col("cost").max()).rows()) == {
        ("discount", 26),
        ("call", 14),
    }

    # A list of the first release has no chances, and names no run.
    best = read_assigned("list.csv").filter(stratum="best")[:, :12]
    old = learn([best[::2], best[1::2]], "outcomes.csv", features="active.csv")
    assert (
        old.to_dict()["customers"]
        == len(best)
        == sum(audit(best, "outcomes.csv").to_dict()[k] for k in ("contacted", "control"))
    )
    assert len(plan(old, later))
    with refused("duplicate-lists"):
        learn([best, best], "outcomes.csv")
    shutil.rmtree("first")
    bare = learn(read_assigned("list.csv")[::4], "outcomes.csv", offers=Offer("discount", cost=50))
    assert "run-not-found" in codes(bare)
    assert "costs 50 if it is taken, and 1 for each contact." in bare.verdict


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.slow
def test_the_public_experiment(shuffled):
    table = pl.read_csv(shared("data/offer-experiment.csv"), infer_schema_length=None)
    table = table[::5].with_columns(pl.col("TREATMENT").shuffle(0)) if shuffled else table[::3]
    offer = Offer("1", cost=0, contact_cost=1)
    found = learn(
        table, outcome="PURCHASE", outcome_value=100, economics=Economics(margin=1), offers=offer
    )
    assert len(found.to_dict()["features"]) > 60
    assert found.verdict.startswith("Contact nobody." if shuffled else "Acting on what was learnt")
    assert (len(plan(found, table)) == 0) == shuffled
