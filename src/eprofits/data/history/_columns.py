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
GROWTH = "revenue, growth in 3 months"
RUNNING = "subscriptions running"
TIMES_LEFT = "times left before"
IN_FIRST_SNAPSHOT = "in the first snapshot"  # a feature, where tenure is not known
# Features of a customer's standing, where the history dates it. Without a term, TERM is 1.
TERM = "months in the contract's term"
RENEWAL = "months to the next renewal"
DUE = "renews within the horizon"
NOTICE = "has given notice"
PAST_DUE = "payment is past due"
CLOCKS = (TENURE, ANNIVERSARY, LATEST, RENEWAL, DUE)  # these move by themselves, as time passes

# Facts, which every row has and no risk model learns from.
STATE = "state of the subscription"
DECISION = "day of the next decision"  # on which a term or a notice runs out, if there is one
NEXT_RENEWAL = "day of the next renewal"  # the same, or else that of the next bill
SHORT_NAMES = {"state": STATE, "next_renewal": NEXT_RENEWAL}

HORIZON = 3  # the months that the label covers, unless the user says otherwise
