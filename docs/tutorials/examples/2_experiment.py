"""
From an experiment to a policy
==============================

You sent a discount to a random half of your customers, and later saw who left. This example learns
from that whom the discount keeps, and turns the answer into a *policy*: a rule for whom to contact.
"""

# %%
# The data
# --------
# In this simulated experiment, the discount keeps 60% of the leavers who use the product a lot.
# Light users leave more often, but the discount does nothing for them. So a campaign that goes
# after the riskiest customers spends its money in the wrong place.

import matplotlib.pyplot as plt
import numpy as np
import polars as pl

from eprofits import Offer, learn, plan

rng = np.random.default_rng(0)


def customers(n):
    return pl.DataFrame(
        {
            "customer_id": [f"C{number:05d}" for number in range(n)],
            "usage_hours": rng.uniform(0, 20, n).round(1),
            "support_tickets": rng.poisson(1, n),
            "clv": rng.uniform(200, 400, n).round(),  # lifetime value
        }
    )


before = customers(6000)
hours = before["usage_hours"].to_numpy()
arm = rng.choice(["none", "discount"], len(before))
risk = (0.5 - 0.01 * hours) * np.where((arm == "discount") & (hours > 10), 0.4, 1)
experiment = before.with_columns(arm=arm, churned=rng.random(len(before)) < risk)
print(experiment.head(4))

# %%
# Learn who responds
# ------------------
# An *arm* is what a customer was given, and the control arm got nothing. The discount costs 25 for
# each contacted customer who stays, and 1 for each message.

learnt = learn(
    experiment,
    arm="arm",
    control_arm="none",
    label="churned",
    offers=[Offer("discount", cost=25, contact_cost=1)],
)
print(learnt.verdict)

# %%
# Compare the policies
# --------------------
# Each bar is what a policy would have earned on these customers, over contacting nobody. Every
# customer is judged by a model that did not see them. ``risk`` chooses by the chance of leaving,
# and ``learnt`` chooses by the effect of the discount.

policies = learnt.policies
errors = [policies["profit"] - policies["low"], policies["high"] - policies["profit"]]
_, axes = plt.subplots(figsize=(7, 3), layout="constrained")
axes.barh(policies["name"], policies["profit"], xerr=errors, capsize=4)
axes.set(xlabel="Profit in money, with its 95% interval")
axes.xaxis.set_major_formatter("{x:,.0f}")
axes.locator_params(axis="x", nbins=5)

# %%
# Plan the next campaign
# ----------------------
# ``plan`` takes the result as it takes a run of ``compare``. The list should hold the heavy users,
# although they are not the ones who are most likely to leave.

active = customers(2000)
chosen = plan(learnt, active)
listed = active.join(chosen.contacts, "customer_id", how="semi")

_, axes = plt.subplots(figsize=(7, 3.5), layout="constrained")
axes.hist(active["usage_hours"], range(21), color="lightgrey", label="All active customers")
axes.hist(listed["usage_hours"], range(21), label="On the list")
axes.set(xlabel="Hours of use", ylabel="Customers")
axes.legend(ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)

# %%
# :doc:`/how-to/experiments` shows how to run such a campaign, and
# :doc:`/how-to/experiments` explains the estimates.
