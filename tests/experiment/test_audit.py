"""Measuring a campaign, where the truth is known."""

import re

import numpy as np
import polars as pl
import pytest
from experiments import contacts

from eprofits import audit
from messages import codes, refused


def test_newcombes_published_interval():
    # Example (a) of Newcombe (1998): 56/70 less 48/80 is 0.0524 to 0.3339.
    listed = contacts(80, 70)
    left = np.r_[np.arange(80) < 48, np.arange(70) < 56]
    found = audit(listed, listed.select("id", churned=left).reverse()).to_dict()
    assert list(found["effect"].values()) == pytest.approx([0.2, 0.0524, 0.3339], abs=5e-5)
    assert found["accept_rate"]["estimate"] == pytest.approx(0.25)
    assert found["spend"] == 80 * 2 + 32 * 10
    assert found["incremental_profit"]["estimate"] == pytest.approx(16 * 100 - found["spend"])


def test_without_a_control_group_it_claims_no_effect():
    listed = contacts(40, 0)
    result = audit(listed, listed.select("id", churned=pl.lit("No")))
    assert "no control group" in result.verdict
    assert result.to_dict()["effect"] is result.to_dict()["incremental_profit"] is None


def test_unmatched_ids_are_reported():
    outcomes = pl.DataFrame({"id": range(2, 50), "churned": [1, 1, 1, 0] * 12})
    result = audit(contacts(20, 20), outcomes)
    found = result.to_dict()
    assert (found["unmatched"], found["unlisted_outcomes"]) == (["0000", "0001"], 10)
    assert {"loosely-matched-ids", "missing-outcomes"} <= set(codes(result))


@pytest.mark.parametrize(
    ("outcomes", "code"),
    [
        ({"id": ["0001", "0001"], "churned": [0, 1]}, "duplicate-ids"),
        ({"id": ["a", "b"], "churned": [0, 1]}, "unmatched-outcomes"),
        ({"id": ["0001", "0006"], "churned": [1, 1]}, "one-sided-outcomes"),
        ({"ticket_id": [1, 6], "Kunde": [6, 1], "churned": [0, 1]}, "no-id-column"),
        ({"id": ["0001", "0002"], "result": [0, 1]}, "no-label-column"),
        ({"id": ["0001", "0002"], "churned": ["gone", "here"]}, "unknown-label-values"),
    ],
)
def test_bad_outcomes_name_their_cause(outcomes, code):
    with refused(code):
        audit(contacts(5, 5), pl.DataFrame(outcomes))


def test_a_list_with_added_columns_is_joined_on_its_id():
    listed = contacts(20, 20)
    outcomes = listed.select("id", churned=(pl.int_range(40) % 3 == 0) & pl.col("control"))
    added = listed.select(pl.int_range(40).reverse().alias("rank"), pl.all())
    added = added.rename({"churn_probability": "Churn Probability"})
    assert audit(added, outcomes).to_dict() == audit(listed, outcomes).to_dict()


def test_a_label_that_may_mark_stayers_needs_its_churners_named():
    listed = contacts(20, 20)
    outcomes = listed.select("id", saved=(pl.int_range(40) < 30).cast(int))
    with refused("unknown-label-values", match="`churned=`"):
        audit(listed, outcomes, label="saved")
    result = audit(listed, outcomes, label="saved", churned=0)
    assert result.to_dict()["effect"]["estimate"] == pytest.approx(0.5)
    assert result.verdict.endswith("In 'saved', 0 marks a churner.")


def test_swapped_files_are_refused():
    with refused("not-a-list"):
        audit(pl.DataFrame({"id": ["1", "2"], "churned": [0, 1]}), contacts(5, 5))


def deleted(count):
    """400 contacted and 400 held back, of whom 160 and 240 left. Some contacted leavers vanish."""
    listed = contacts(400, 400)
    whole = listed.select("id", churned=np.r_[np.arange(400) < 160, np.arange(400) < 240])
    return listed, whole, whole[count:]


def test_missing_outcomes_that_matter_give_bounds_in_place_of_a_figure():
    listed, whole, partial = deleted(100)
    truth, result = audit(listed, whole).to_dict(), audit(listed, partial)
    found, earned = result.to_dict(), truth["incremental_profit"]["estimate"]
    # By hand: 80 or 180 customers kept, worth 100 each, less 400 contacts and the offers taken.
    assert found["profit_bounds"] == pytest.approx(
        {"low": 8000 - 800 - 2400, "high": 18_000 - 800 - 3400}
    )
    assert found["incremental_profit"]["low"] < earned == found["profit_bounds"]["low"]
    for measured in (found, found["offers"][0]):
        assert measured["incremental_profit"]["estimate"] is measured["effect"]["estimate"] is None
    assert found["offers"][0]["profit_bounds"] == found["profit_bounds"]
    assert result.verdict.startswith("The campaign's profit is somewhere between 4,800 and 13,800")
    assert "4,800 to 13,800" in result.to_html()


def test_the_user_can_say_what_missing_means():
    listed, whole, partial = deleted(100)
    truth = audit(listed, whole).to_dict()["incremental_profit"]
    for outcomes, meaning in [
        (partial, "churned"),
        (whole.filter(~pl.col("churned")), "churned"),
        (whole.filter("churned"), "stayed"),
    ]:
        found = audit(listed, outcomes, missing=meaning).to_dict()
        assert (found["incremental_profit"], found["profit_bounds"]) == (truth, None)
    by_chance = audit(listed, partial, missing="random").to_dict()
    assert (by_chance["contacted"], by_chance["profit_bounds"]) == (300, None)


def test_a_few_missing_outcomes_leave_the_figure():
    listed, _, partial = deleted(2)
    assert audit(listed, partial).verdict.startswith("The campaign earned about")


@pytest.mark.parametrize("listed_as", ["utf-8", "cp1252", "utf-16"])
def test_the_list_may_be_in_the_named_encoding_or_as_it_was_written(tmp_path, listed_as):
    listed, whole, _ = deleted(0)
    named = "cp1252" if listed_as == "utf-8" else listed_as
    for name, table, encoding in (("list", listed, listed_as), ("later", whole, named)):
        text = table.with_columns(id="é" + pl.col("id")).write_csv()
        (tmp_path / name).write_bytes(text.encode(encoding))
    found = audit(tmp_path / "list", tmp_path / "later", encoding=named).to_dict()
    assert found["effect"] == audit(listed, whole).to_dict()["effect"]


@pytest.mark.parametrize(("left", "said"), [(300, "a rise of 15.0"), (236, "from a rise of")])
def test_harm_is_called_harm(left, said):
    listed = contacts(400, 400)
    later = listed.select("id", churned=np.r_[np.arange(400) < left, np.arange(400) < 240])
    verdict = audit(listed, later).verdict
    assert said in verdict
    assert not re.search(r"-[\d.]+(%| points)|of -", verdict)
    assert ("25% more of the contacted" in verdict) == (left == 300)


def test_another_kind_of_serial_number_is_matched_only_on_request():
    listed, whole, _ = deleted(0)
    outcomes = whole.rename({"id": "account_id"})
    with refused("id-columns-differ", match="`id=`"):
        audit(listed, outcomes)
    assert audit(listed, outcomes, id="account_id").to_dict()["churn_control"] == 0.6
    lettered = pl.format("C{}", pl.first()).name.keep()
    assert audit(listed.with_columns(lettered), outcomes.with_columns(lettered))


def test_a_control_group_that_was_contacted_measures_nothing():
    listed, whole, _ = deleted(0)
    place = pl.int_range(800)
    assert "control-group-contacted" in codes(
        audit(listed, whole.with_columns(got=place < 405), reached="got")
    )
    with refused("control-group-contacted", match="200 customers"):
        audit(listed, whole.with_columns(got=place < 600), reached="got")


def test_empty_costs_are_unknown_only_where_others_are_zero():
    listed, whole, _ = deleted(0)
    place = pl.int_range(800)
    paid = pl.when(place < 100).then(5)
    with refused("missing-actual-costs"):
        audit(listed, whole.with_columns(paid=paid), actual_cost="paid")
    with_zeros = whole.with_columns(paid=paid.when(place < 300).then(0))
    assert audit(listed, with_zeros, actual_cost="paid").to_dict()["spend"] == 100 * 5 + 100 * 12
