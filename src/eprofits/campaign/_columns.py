"""A contact list's columns, after the id."""

COLUMNS = ["offer", "churn_probability", "clv", "cost", "expected_gain", "control"]
COLUMNS += ["reason_1", "reason_2", "reason_3", "contact_cost", "accept_rate"]
# Lists of the first release lack these.
COLUMNS += ["assignment_probability", "stratum", "date", "horizon", "run"]
NUMBERS = ["churn_probability", "clv", "cost", "expected_gain", "contact_cost", "accept_rate"]
BEST, EXPLORE = "best", "explore"  # the strata
