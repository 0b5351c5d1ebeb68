"""Which customers churned: a guess is refused where the data contradicts it."""

import json

import numpy as np
import polars as pl
import pytest

from eprofits import audit, check, evaluate, plan
from messages import codes, refused

STAYED = pl.col("churned") == "No"


def relabelled(table, header, marks=STAYED, yes="Yes", no="No"):
    value = pl.when(marks).then(pl.lit(yes)).otherwise(pl.lit(no))
    return table.with_columns(value.alias(header)).drop({"churned", "cancel_reason"} - {header})


def churners(table):
    return (table["churned"] == "Yes").sum()


@pytest.mark.parametrize(
    "header",
    ["Subscriber", "is_member", "in_force", "activo", "aktiv", "never_churned", "churn_free"],
)
@pytest.mark.parametrize("lazy", [False, True])
def test_a_yes_that_marks_the_majority_is_not_taken_for_churn(scored, header, lazy):
    table, left = relabelled(scored, header), churners(scored)
    table = table.lazy() if lazy else table
    counts = f"'No' in {left:,} rows and 'Yes' in {len(scored) - left:,} rows"
    with refused("reversed-label", f"most of the customers.*{counts}.*`churned=`"):
        evaluate(table, score="good", label=header)
    assert check(table, label=header, churned="No").to_dict()["churners"] == left


def test_nor_is_one_that_marks_a_minority_of_longer_tenure(customers):
    few_stay = pl.concat([customers.filter(~STAYED), customers.filter(STAYED)[:150]])
    with refused("reversed-label", "longer tenure"):
        check(relabelled(few_stay, "Mitglied", yes=1, no=0), label="Mitglied")


def test_a_yes_for_a_minority_is_a_guess_unless_tenure_bears_it_out(customers, scored):
    found = check(relabelled(customers, "target", ~STAYED))
    assert found.to_dict()["churners"] == churners(customers)
    assert "guessed-label-values" not in codes(found)
    no_sign = relabelled(scored, "target", pl.int_range(pl.len()) % 4 == 0)
    assert "guessed-label-values" in codes(evaluate(no_sign, score="good"))


def test_a_header_that_means_churn_is_believed_whatever_the_share(customers):
    table = relabelled(customers, "has_cancelled")
    assert check(table).to_dict()["churners"] == len(table) - churners(customers)


def test_an_audit_and_a_plan_do_not_invert_a_label_either(scored):
    study = evaluate(relabelled(scored, "member"), score="good", label="member", churned="No")
    # The run learnt that No marks a churner, but of another column.
    chosen = plan(study, scored, control=0.3, accept_rate=1)
    assert chosen.to_dict()["already_churned"] == churners(scored)
    with refused("reversed-label", "most of the customers"):
        audit(chosen, relabelled(scored, "member"), label="member")


@pytest.mark.parametrize(
    ("yes", "no"),
    [("Sí", "No"), ("Oui", "Non"), ("JA", "NEIN"), ("Sim", "Não"), ("Lapsed", "In Force")],
)
def test_labels_in_other_words(customers, yes, no):
    table = relabelled(customers, "churned", ~STAYED, yes, no)
    assert check(table).to_dict()["churners"] == churners(customers)


def test_every_value_of_a_status_is_listed_with_its_count_and_reading(command):
    status = ["Active"] * 59 + ["Cancelled"] * 23 + ["Expired"] * 18
    pl.DataFrame({"status": status, "tenure": np.arange(100) % 30, "mrr": 9}).write_csv("s.csv")
    code, _, err = command("check", "s.csv")
    assert code == 2
    assert (
        "'Active' (59 rows, read as having stayed), 'Cancelled' (23 rows, read as churners), "
        "'Expired' (18 rows, not understood)"
    ) in err
    one = json.loads(command("check", "s.csv", "--churned", "Cancelled", "--json")[1])
    assert "'Expired' (18 rows, read as having stayed)" in " ".join(one["warnings"])
    flags = ["--churned", "Cancelled", "--churned", "Expired", "--json"]
    both = json.loads(command("check", "s.csv", *flags)[1])
    assert both["churners"] == 41
    assert "read as having stayed" not in " ".join(both["warnings"])


def test_a_run_remembers_every_value_that_marks_a_churner(scored):
    row, gone = pl.int_range(pl.len()), pl.when(~STAYED).then(pl.lit("closed"))
    status = pl.when(row < 9).then(pl.lit("unpaid")).otherwise(gone.otherwise(pl.lit("active")))
    table = scored.with_columns(
        status=status, tenure_months=pl.when(row >= 9).then("tenure_months")
    )
    table = table.drop("churned")
    study = evaluate(table, score="good", churned=["closed", "unpaid"])
    for named in (None, "unpaid"):
        found = plan(study, table, churned=named, accept_rate=1).to_dict()
        assert found["already_churned"] == (table["status"] != "active").sum()
