"""
The paper's study
=================

The paper that defines e-Profits asks whether a model that is tuned on profit earns more than one
that is tuned on AUC, accuracy, F1 or expected maximum profit (EMP). This example follows its
protocol with one family of models and a small grid, so that it takes seconds.
:doc:`/how-to/paper` runs the whole study.
"""

# %%
# The data
# --------
# The paper uses IBM's Telco table. ``eprofits.fetch_ibm_telco()`` downloads it and returns its
# path; put that path in the environment variable ``IBM_TELCO``. Without it, simulated customers
# stand in, and the numbers say nothing about the paper's.

import os

import matplotlib.pyplot as plt
import polars as pl
from lightgbm import LGBMClassifier
from sklearn.model_selection import ShuffleSplit, StratifiedKFold

from eprofits import Economics, compare, evaluate, simulate_customers

if path := os.environ.get("IBM_TELCO"):
    table = pl.read_csv(path, infer_schema_length=None).drop("customerID")
    table = table.with_columns(pl.col("TotalCharges").cast(pl.Float64, strict=False).fill_null(0))
else:
    names = {"tenure_months": "tenure", "monthly_revenue": "MonthlyCharges", "churned": "Churn"}
    table = simulate_customers(7043).drop("customer_id", "cancel_reason").rename(names)
print("These results are for", "IBM's table." if path else "simulated customers.")

# %%
# The paper codes text as numbers in sorted order. It takes revenue to be the monthly charge times
# tenure plus one, which is close to the total billed so far. That makes its profits far larger than
# monthly revenue would, so ``compare`` refuses it unless it is declared a month's revenue.

table = table.with_columns(
    (pl.col(pl.String).rank("dense") - 1).cast(pl.Int64),
    R=pl.col("MonthlyCharges") * (pl.col("tenure") + 1),
)
economics = Economics(revenue="R", revenue_unit="month", tenure="tenure", min_contact_cost=0)

# %%
# Tune on five objectives
# -----------------------
# As in the paper, 30% of the customers are held out, probabilities are not calibrated, and a
# customer is contacted if their churn probability is above 0.5. The five objectives are all scored
# from the same fits.

booster = LGBMClassifier(n_jobs=1, random_state=42, verbose=-1)
study = compare(
    table,
    label="Churn",
    economics=economics,
    models={"lgbm": (booster, {"n_estimators": [20, 50, 150], "num_leaves": [4, 15]})},
    tune_on=["e-profits", "auc", "accuracy", "f1", "emp"],
    holdout=ShuffleSplit(1, test_size=0.3, random_state=42),
    folds=StratifiedKFold(5),
    calibrate=False,
    threshold=0.5,
    jobs=1,
)

# %%
# Each bar is the held-out profit of the settings that one objective chose. Look at the intervals
# before reading anything into the differences.

best = study.statistics["by_objective"]
errors = [best["e_profits"] - best["e_profits_low"], best["e_profits_high"] - best["e_profits"]]
_, axes = plt.subplots(figsize=(7, 3), layout="constrained")
axes.barh(best["objective"], best["e_profits"] / 1e6, xerr=[e / 1e6 for e in errors], capsize=4)
axes.set(xlabel="Held-out profit in millions, with its 95% interval", ylabel="Tuned on")

# %%
# Change the rule instead
# -----------------------
# Now keep the model, and contact each customer whose probability is above their own *break-even*,
# the point at which the offer is expected to pay. That is the default of ``evaluate``.

held_out = study.predictions
scored = table[held_out["row"]].with_columns(lgbm=held_out["probability_lgbm"])
training = table.filter(~pl.int_range(pl.len()).is_in(held_out["row"].to_list()))
again = evaluate(scored, score="lgbm", label="Churn", history=training, economics=economics)

profits = {
    "Above 0.5, as in the paper": study.table["e_profits"][0],
    "Everyone": study.baselines["everyone"],
    "Above their own break-even": again.table["e_profits"][0],
}
_, axes = plt.subplots(figsize=(7, 2.5), layout="constrained")
axes.bar_label(axes.barh(list(profits), [e / 1e6 for e in profits.values()]), fmt=" %.1f")
axes.set(xlabel="Held-out profit in millions", ylabel="Who is contacted", xmargin=0.1)

# %%
# The rule changes the profit far more than the objective does. :doc:`/explanation/paper` says
# which of the paper's results the whole study reproduces.
