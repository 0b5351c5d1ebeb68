"""Descriptions of the parameters that several metrics share, and docstrings made from them."""

from typing import Any, TypeVar

from eprofits._docstrings import documented

_Metric = TypeVar("_Metric")

METRIC_TERMS = """
y_true
    What each customer did: 1 or True for the positive class, such as a churner, and 0 or False
    otherwise. Other labels need ``pos_label``.
y_score
    The model's score for each customer, where higher means more likely to be positive. Metrics of
    expected cost or savings need probabilities. For the others, any ranking will do.
y_pred
    The decision for each customer: 1 to target them and 0 to leave them alone. If any value lies in
    between, all are read as probabilities, and a customer is targeted where that has the lower
    expected cost.
pos_label
    The label of the positive class, such as ``"Yes"``. It is needed unless the labels are 0 and 1,
    or booleans.
sample_weight
    How many customers each row stands for. By default each row is one customer.
costs
    The :class:`~eprofits.metrics.Costs` of the four outcomes.
sample
    The :class:`~eprofits.metrics.Sample` of labels, scores and weights.
**parameters
    Values for the cost matrix's parameters, by name. Each is one number, an array with a number for
    each customer, or a frozen ``scipy.stats`` distribution if the value is uncertain. Three more
    keywords are accepted. ``pos_label`` names the positive class, if the labels are not 0 and 1.
    ``sample_weight`` says how many customers each row stands for. ``validate=False`` (or
    ``check_input=False``) skips the matrix's constraints, although arrays are still checked.
"""


FOUR_COST_TERMS = """
tp_cost
    The cost of a true positive: targeting a customer who would have churned. Write a benefit as a
    negative cost.
fp_cost
    The cost of a false positive: targeting a customer who would have stayed anyway.
fn_cost
    The cost of a false negative: leaving alone a customer who then churns.
tn_cost
    The cost of a true negative: leaving alone a customer who stays.
baseline
    The policy to compare with: ``"zero"`` targets nobody, ``"one"`` targets everyone, and
    ``"zero_one"`` is the cheaper of those two. ``"prior"`` gives every customer the overall churn
    rate as their probability. An array is read as another model's probabilities.
"""


E_PROFITS_TERMS = """
y_score
    Each customer's churn probability, or a decision: 1 to contact them and 0 not to.
revenue
    What each customer pays per month.
retention
    The probability that a customer stays for another ``retention_step`` months. Give one for each
    customer, from their tenure (the paper's TRR), or the average over the training rows (ARR).
clv
    Each customer's lifetime value, if you already have it. Pass it in place of ``revenue`` and
    ``retention``.
margin
    The share of revenue that is profit, from 0 to 1.
offer_rate
    The cost of the retention offer, as a share of the customer's lifetime value.
min_contact_cost
    The least that contacting one customer costs, in the currency of the revenue.
contact_rate
    The cost of a contact, as a share of the offer's cost. It applies where it comes to more than
    ``min_contact_cost``.
accept_rate
    The share of contacted churners who accept the offer and stay. 1 is the best case.
retention_cap
    The highest monthly retention that counts towards lifetime value. It keeps the value finite for
    customers who seem certain to stay.
retention_step
    The number of months that ``retention`` covers.
threshold
    Customers are contacted if their churn probability is above this number. With ``"break-even"``,
    each is contacted above the probability at which their own contact starts to pay.
top
    The share of customers to count, such as 0.2 for the top fifth by ``top_by``. Ties go to the
    higher score, and customers who are still tied share the last places equally.
top_by
    What ranks the customers for ``top``: ``"revenue"``, ``"clv"`` (lifetime value), ``"risk"``
    (churn probability) or ``"expected_profit"``.
"""


CHURN_TERMS = """
clv
    A customer's lifetime value: the money that is kept if they stay.
accept_rate
    The share of contacted churners who accept the offer and stay, from 0 to 1.
alpha
    The first shape of the Beta distribution that describes the uncertain acceptance rate. The mean
    acceptance rate is ``alpha / (alpha + beta)``.
beta
    The second shape of that distribution.
incentive_cost
    The cost of the retention offer, for each customer who takes it.
incentive_fraction
    The cost of the retention offer, as a share of the customer's lifetime value.
contact_cost
    The cost of contacting one customer, whether or not they take the offer.
"""


LEAD_TERMS = """
y_true
    1 or True for a lead who becomes a customer, and 0 or False for one who does not.
contribution
    The money that a new customer brings in.
alpha
    The shape of the Gamma distribution that describes the uncertain contribution of a new customer.
    The mean contribution is ``alpha / beta``.
beta
    The rate of that distribution, which is 1 divided by its scale.
contact_cost
    The cost of contacting one lead.
direct_selling
    The share of sales that are made directly and not through an intermediary, from 0 to 1.
sales_cost
    The cost of closing one direct sale.
commission
    The share of the contribution that an intermediary keeps, from 0 to 1.
"""


CREDIT_TERMS = """
y_true
    1 or True for a borrower who defaults, and 0 or False for one who repays.
loan_lost_rate
    The share of a loan that is lost when the borrower defaults, from 0 to 1.
roi
    The return on a loan that is repaid, as a share of the amount lent.
success_rate
    The probability that a defaulted loan is recovered in full.
default_rate
    The probability that a defaulted loan is lost in full.
"""


OWN_CLV_TERMS = """
clv
    Each customer's lifetime value: the money that is kept if they stay. It is required.
"""


def keyword_defaults(metric: Any) -> dict[str, Any]:
    """The keywords of a metric, each with its default or None, for a docstring."""
    holder = getattr(metric, "_matrix", metric)  # a mixture has no matrix, and keeps them itself
    keywords = {name: holder._defaults.get(name) for name in sorted(metric.parameter_names)}
    if "baseline" in metric._options:
        keywords["baseline"] = "zero_one"
    return keywords


def name_metric(name: str, metric: _Metric, terms: str, doc: str) -> _Metric:
    """Give a metric the name and the docstring that a function would have."""
    vars(metric).update(__name__=name, __doc__=doc)
    return documented(METRIC_TERMS, terms, keywords=keyword_defaults(metric))(metric)
