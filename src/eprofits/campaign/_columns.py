"""A contact list's columns, after the id."""

import polars as pl

COLUMNS = ["offer", "churn_probability", "clv", "cost", "expected_gain", "control"]
COLUMNS += ["reason_1", "reason_2", "reason_3", "contact_cost", "accept_rate"]
# Lists of the first release lack these.
COLUMNS += ["assignment_probability", "stratum", "date", "horizon", "run"]
NUMBERS = ["churn_probability", "clv", "cost", "expected_gain", "contact_cost", "accept_rate"]
BEST, EXPLORE = "best", "explore"  # the strata
# What the outcomes may say of each contact.
DELIVERY = {"reached": pl.Boolean, "accepted": pl.Boolean, "actual_cost": pl.Float64}
ROUNDING = 0.0151  # by how much a sum of three amounts may be off on a written list
