"""
From a billing export to a contact list
=======================================

You have an export of subscriptions and a log of logins, and a budget of 10,000 for vouchers. This
example finds whom to send them to, and what that should earn. All amounts are in the currency of
the export.
"""

# %%
# The data
# --------
# This simulates a business in which customers who rarely log in leave sooner. With data of your
# own, skip this step and pass the paths of your files in place of the two frames.

import matplotlib.pyplot as plt
import numpy as np
import polars as pl

from eprofits import Economics, Offer, compare, plan

rng, n = np.random.default_rng(0), 3000
today = np.datetime64("2025-12-31")
logins_a_month = rng.gamma(1.5, 3, n)
start = today - rng.integers(1, 540, n)
end = start + 1 + rng.exponential(120 + 40 * logins_a_month**2).astype(int)

subscriptions = pl.DataFrame(
    {
        "customer_id": [f"C{number:04d}" for number in range(n)],
        "start_date": start,
        "end_date": np.where(end <= today, end, np.datetime64("NaT", "D")),
        "monthly_revenue": rng.choice([35.0, 79.0, 129.0], n),
    }
)
days = (np.minimum(end, today + 1) - start).astype(int)
who = np.repeat(np.arange(n), rng.poisson(logins_a_month * days / 30))
logins = pl.DataFrame(
    {
        "customer_id": subscriptions["customer_id"][who],
        "date": start[who] + rng.integers(days[who]),
    }
)
print(subscriptions.head(4))

# %%
# No column says who churned. A customer has left when their subscription has an end date.
#
# Test the idea on the past
# -------------------------
# ``Economics`` holds what you assume. Here, half of revenue is profit, and the voucher keeps four
# in ten of the customers who would have left. The voucher costs 20 when it is used, and 3 to send.
#
# ``compare`` runs a *backtest*: it trains on the earlier months, and then pretends to run campaigns
# of three months in the later ones. Leave out ``models`` and ``folds`` to try more models with more
# care, which takes about a minute.

study = compare(
    subscriptions,
    events={"logins": logins},
    as_of="2025-12-31",
    economics=Economics(margin=0.5, accept_rate=0.4),
    offers=[Offer("voucher", cost=20, contact_cost=3)],
    models="logit",
    folds=2,
    jobs=1,
)
print(study.verdict)

# %%
# A forecast is useful only if it comes true. This sets the number of leavers that the model
# expected in each past campaign beside the number who really left.

past = study.backtest
places = np.arange(len(past))
_, axes = plt.subplots(figsize=(7, 3.5), layout="constrained")
axes.bar(places - 0.2, past["forecast_churners"], 0.4, label="Forecast")
axes.bar(places + 0.2, past["churners"], 0.4, label="Really left")
axes.set_xticks(places, [str(day) for day in past["cutoff"]])
axes.set(xlabel="First day of the campaign", ylabel="Customers leaving in three months")
axes.legend(ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)

# %%
# Choose whom to contact
# ----------------------
# ``plan`` scores the customers who are active today. ``control=0.3`` holds back a random 30% of
# the chosen customers as a *control group*, so that you can later measure what the voucher changed.

chosen = plan(
    study,
    subscriptions,
    events={"logins": logins},
    as_of="2025-12-31",
    budget=10_000,
    control=0.3,
)
print(chosen.verdict)
print(chosen.contacts.select("customer_id", "churn_probability", "expected_gain").head(4))

# %%
# The warning is a common one: with a base this small, one campaign cannot prove that the voucher
# works. A :doc:`ledger </how-to/monthly>` pools the evidence of several.
#
# The list is not simply the riskiest customers. A valuable customer is worth a voucher at a lower
# risk than a cheap one is, so the lower edge of the list slopes down.

_, axes = plt.subplots(figsize=(7, 4), layout="constrained")
groups = [(chosen.contacts, "Send the voucher", "o"), (chosen.control_group, "Control group", "x")]
for rows, label, marker in groups:
    axes.scatter(rows["churn_probability"], rows["clv"], s=18, marker=marker, label=label)
axes.set(xlabel="Chance of leaving within three months", ylabel="Value at stake, in money")
axes.legend()

# %%
# ``chosen.save("contacts.csv")`` writes the list, the control group and the report. Three months
# later, :doc:`audit the campaign </how-to/audit>` to see what it really earned.
