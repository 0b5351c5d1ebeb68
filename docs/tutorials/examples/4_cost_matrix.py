"""
A custom cost matrix
====================

Your campaign may not fit the built-in economics. In this one, an agent phones the customer, which
costs 12, and offers two free months. This example writes that down as a *cost matrix*, which says
what each outcome is worth, and then judges and trains models with it.
"""

# %%
# Write down the outcomes
# -----------------------
# A *true positive* (tp) is a called customer who would have left. A share of them, ``accepts``,
# take the free months and then stay, which is worth ``months`` more months of their fee. A *false
# positive* (fp) would have stayed anyway, and takes the free months too. Customers who are not
# called change nothing.

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

from eprofits import simulate_customers
from eprofits.metrics import Cost, CostMatrix, EmpiricalMaxProfit, MaxProfit, Metric
from eprofits.models import CSTreeClassifier

matrix = (
    CostMatrix()
    .add_tp_benefit("accepts * (months - 2) * fee")
    .add_tp_cost("call")
    .add_fp_cost("2 * fee + call")
    .set_default(accepts=0.4, months=14, call=12)
    .constrain("accepts", 0, 1)
)

# %%
# Judge a model
# -------------
# A *strategy* turns the matrix and a model's scores into one number. ``EmpiricalMaxProfit`` gives
# the profit per customer at the best cut-off, using each customer's own fee. It chooses that
# cut-off on the rows that it scores, so it is a little optimistic.

customers = simulate_customers(4000)
X = customers.select("usage_hours", "support_tickets", "tenure_months", "monthly_revenue")
y = (customers["churned"] == "Yes").to_numpy()
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)
risk = LogisticRegression(max_iter=1000).fit(X_train, y_train).predict_proba(X_test)[:, 1]
fee = X_test["monthly_revenue"].to_numpy()

profit = Metric(matrix, EmpiricalMaxProfit())
share = profit.optimal_rate(y_test, risk, fee=fee)
print(f"Calling the riskiest {share:.0%} earns {profit(y_test, risk, fee=fee):.2f} per customer.")

# %%
# Any parameter can be changed in the call. The more customers accept, the longer the best list is.

_, axes = plt.subplots(figsize=(7, 4), layout="constrained")
for accepts in (0.6, 0.4, 0.2):
    curve = profit.profit_curve(y_test, risk, fee=fee, accepts=accepts)
    axes.plot(curve["rate"], curve["profit"], label=f"{accepts:.0%} of leavers accept")
axes.axhline(0, color="grey", linewidth=1)
axes.set(xlabel="Share of customers called, riskiest first", ylabel="Profit per customer, in money")
axes.xaxis.set_major_formatter("{x:.0%}")
axes.legend()

# %%
# Allow for what you do not know
# ------------------------------
# If the acceptance rate is a guess, pass a distribution in place of the number. ``MaxProfit`` then
# averages the best profit over it. This one has a mean of 40%.

uncertain = Metric(matrix, MaxProfit())
print(f"{uncertain(y_test, risk, fee=fee, accepts=stats.beta(4, 6)):.2f} per customer")

# %%
# Train on the matrix
# -------------------
# The same matrix can be a model's loss. A cost may name a column of X. This tree is small enough
# to hand to the agents as a rule.

tree = CSTreeClassifier(loss=Metric(matrix, Cost()), max_depth=2)
tree.fit(X_train, y_train, fee="monthly_revenue")
print(tree.export_text())

called = np.asarray(tree.predict(X_test), dtype=float)
print(f"The tree earns {-Metric(matrix, Cost())(y_test, called, fee=fee):.2f} per customer.")

# %%
# :doc:`/reference/metrics` lists every strategy and what an expression may hold.
