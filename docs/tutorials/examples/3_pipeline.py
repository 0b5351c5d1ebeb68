"""
Profit in a scikit-learn pipeline
=================================

This example tunes an ordinary pipeline on profit, decides whom to contact, and finds out how sure
the result is. All amounts are in the currency of the revenue column.
"""

# %%
# Say what a customer is worth
# ----------------------------
# ``Economics`` reads tenure and revenue from the columns of X, so they follow their rows into every
# fold. It learns from the training rows how long customers stay. Here we assume that the offer
# keeps three in ten of the customers who would have left, and count 36 months of their value.

import matplotlib.pyplot as plt
import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from eprofits import Economics, evaluate, simulate_customers

customers = simulate_customers(3000).drop("cancel_reason")
y = (customers["churned"] == "Yes").to_numpy()
X_train, X_test, y_train, y_test = train_test_split(customers, y, random_state=0)

economics = Economics(
    revenue="monthly_revenue",
    tenure="tenure_months",
    accept_rate=0.3,
    offer_rate=0.05,
    lifetime_months=36,
).fit(X_train, y_train)

# %%
# Tune on profit
# --------------
# The scorer gives the profit per customer, so that folds of unequal size can be compared.

inputs = make_column_transformer(
    (OneHotEncoder(), ["plan", "contract", "autopay"]),
    ("passthrough", ["tenure_months", "monthly_revenue", "usage_hours", "support_tickets"]),
)
search = GridSearchCV(
    make_pipeline(inputs, GradientBoostingClassifier(n_estimators=50, random_state=0)),
    {"gradientboostingclassifier__max_depth": [1, 3]},
    scoring=economics.scorer(),
    cv=3,
).fit(X_train, y_train)
print(search.best_params_, f"earns {search.best_score_:.2f} per customer")

# %%
# Decide whom to contact
# ----------------------
# A customer's *break-even* is the churn probability above which contacting them is expected to
# pay. Contact each customer who is above their own. This rule needs calibrated probabilities: of
# the customers who are given 0.2, about a fifth should really leave.

risk = search.predict_proba(X_test)[:, 1]
contact = risk > economics.break_even(X_test)
print(f"Contact {contact.sum()} of {len(contact)} customers.")

# %%
# The figure sets that rule beside every single threshold for all customers. The usual threshold of
# 0.5 misses many customers who are worth contacting. The peak of the curve can be found only with
# the test labels, whereas the break-even rule needs no labels.


def profit(threshold):
    return economics.breakdown(X_test, y_test, risk, threshold=threshold)["profit"].sum()


thresholds = np.linspace(0, 1, 51)
_, axes = plt.subplots(figsize=(7, 4), layout="constrained")
axes.plot(thresholds, [profit(each) for each in thresholds], label="One threshold for all")
axes.axhline(profit("break-even"), color="C1", linestyle="--", label="Each customer's break-even")
axes.plot(0.5, profit(0.5), "ko", label="The usual 0.5")
axes.set(xlabel="Threshold on the churn probability", ylabel="Profit on the test rows, in money")
axes.yaxis.set_major_formatter("{x:,.0f}")
axes.legend()

# %%
# See how sure it is
# ------------------
# ``evaluate`` adds intervals, simple baselines and a report to scores of your own.

scored = X_test.with_columns(pipeline=risk)
study = evaluate(scored, score="pipeline", history=X_train, economics=economics)
print(study.verdict)

# %%
# :doc:`/how-to/scikit-learn` covers weights and metadata routing, and :doc:`/how-to/models` puts
# calibration and the rule into one estimator.
