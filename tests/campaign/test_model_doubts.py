"""A plan doubts its model only where the run gave cause."""

import polars as pl

from eprofits import Economics, Offer, compare, evaluate, plan
from messages import codes

MAIL = Offer("mail", cost=0, contact_cost=0.01)


def test_a_tie_that_only_the_ceiling_made_is_no_cause(scored):
    study = evaluate(scored, score="good", offers=MAIL)
    assert study.to_dict()["beat_baselines"] == []
    assert "model-not-proven" not in codes(plan(study, scored))


def test_a_tie_at_a_stated_rate_is_a_cause_and_so_is_a_model_without_signal(scored):
    table = scored.with_columns(flat=(pl.col("churned") == "Yes").mean())
    studies = [
        evaluate(table, score="good", offers=MAIL, economics=Economics(accept_rate=1)),
        evaluate(table, score="flat", offers=MAIL),
    ]
    for study in studies:
        chosen = plan(study, table)
        assert "model-not-proven" in codes(chosen)
        assert " ".join([chosen.verdict, *chosen.warnings]).count("Do not count on") == 1


def test_only_the_training_rows_themselves_count_as_trained_on(customers):
    study = compare(customers, window=3, models="logit", folds=2, jobs=1)
    later = customers.with_columns(pl.col("tenure_months") + 3)
    assert "trained-on-these-customers" in codes(plan(study, customers, horizon=3))
    assert "trained-on-these-customers" not in codes(plan(study, later, horizon=3))


def test_a_share_picked_at_the_ceiling_is_called_a_ceiling(scored):
    assert "Contact at most the " in evaluate(scored, score="good").to_html()
