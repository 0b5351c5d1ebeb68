"""The columns of a history's table, which has a row for each customer at each cut-off."""

# These follow the id.
CUTOFF = "cutoff"
MONTH = "cutoff_month"  # for the seasons, and no feature
LABEL = "churned"
DURATION = "outcome_months"
EVENT = "outcome_left"
OUTCOMES = (CUTOFF, MONTH, LABEL, DURATION, EVENT)

TENURE = "tenure_months"
REVENUE = "monthly_revenue"
ANNIVERSARY = "months to the next anniversary"
LATEST = "months since the latest subscription began"
CLOCKS = (TENURE, ANNIVERSARY, LATEST)  # these move by themselves, as time passes
GROWTH = "revenue, growth in 3 months"
RUNNING = "subscriptions running"
TIMES_LEFT = "times left before"
IN_FIRST_SNAPSHOT = "in the first snapshot"  # a feature, where tenure is not known

HORIZON = 3  # the months that the label covers, unless the user says otherwise
