"""Simulated subscribers, for the demo and for tests."""

import numpy as np
import polars as pl

from eprofits._docstrings import documented
from eprofits._validation import whole_number

_MONTHS = 72
_CITIES = 120


@documented()
def simulate_customers(n: int = 5000, *, seed: int = 0) -> pl.DataFrame:
    """Return a table of made-up subscribers who joined over six years, for trying things out.

    Each month a customer may leave. That is likelier early on, without a contract, when the price
    is high for the use they get, after support tickets, and in some cities. Like a real export, the
    table has an id, missing values, a category with many levels, and a column that gives the label
    away (``cancel_reason``).

    Parameters
    ----------
    n
        The number of customers.
    seed
        The random seed. The same seed and ``n`` give the same table.

    Returns
    -------
    polars.DataFrame
        One row for each customer. The label is ``churned``, which is "Yes" or "No".

    Examples
    --------
    >>> from eprofits import simulate_customers
    >>> customers = simulate_customers(100)
    >>> customers.shape
    (100, 12)
    >>> customers.columns[-4:]
    ['tenure_months', 'monthly_revenue', 'cancel_reason', 'churned']
    """
    n = whole_number("n", n, 1)
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    plan = rng.choice(3, n, p=[0.5, 0.35, 0.15])
    contract = rng.choice(3, n, p=[0.55, 0.25, 0.2])
    city = np.minimum(rng.geometric(0.04, n), _CITIES)
    autopay = rng.random(n) < 0.4 + 0.15 * contract
    revenue = np.array([25.0, 60.0, 140.0])[plan] * rng.lognormal(0, 0.25, n)
    usage = rng.lognormal(2.2 + 0.4 * plan, 0.7)
    tickets = rng.poisson(rng.gamma(0.8, 1.4, n))
    age = np.clip(rng.normal(43, 14, n), 18, 90).round()

    log_hazard = (
        np.array([0.0, -1.3, -2.4])[contract]
        + 1.0 * (np.log(revenue / usage) - 1.2)
        + 0.3 * np.minimum(tickets, 5)
        + 0.9 * ((tickets >= 2) & (plan == 2))
        - 0.6 * autopay
        + 0.5 * (np.abs(age - 45) > 18)
        + rng.normal(0, 0.3, _CITIES + 1)[city]
    )
    # A Weibull lifetime of shape below 1 has a risk that falls with tenure.
    lifetime = np.ceil(150 * (rng.exponential(size=n) / np.exp(log_hazard)) ** (1 / 0.7))
    months_since_joining = rng.integers(1, _MONTHS + 1, n)
    churned = lifetime <= months_since_joining
    reason = rng.choice(["Price", "Competitor", "Service", "Moved"], n)
    age_is_missing = rng.random(n) < 0.06
    return pl.DataFrame(
        {
            "customer_id": [f"C{number:06d}" for number in range(1, n + 1)],
            "plan": np.array(["Basic", "Plus", "Premium"])[plan],
            "contract": np.array(["Monthly", "One year", "Two years"])[contract],
            "city": [f"City {number}" for number in city],
            "age": pl.Series(np.where(age_is_missing, np.nan, age), nan_to_null=True),
            "autopay": np.where(autopay, "Yes", "No"),
            "usage_hours": usage.round(1),
            "support_tickets": tickets,
            "tenure_months": np.minimum(lifetime, months_since_joining).astype(np.int64),
            "monthly_revenue": revenue.round(2),
            "cancel_reason": pl.Series(np.where(churned, reason, "")).replace("", None),
            "churned": np.where(churned, "Yes", "No"),
        }
    )
