"""How the tenure in today's labelled table stands to that of the training rows."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from eprofits.data._active_customers import ActiveCustomers
from eprofits.data._ids import ID
from eprofits.diagnostics import Diagnostic
from eprofits.run._run import CustomerModel

_ENOUGH = 10  # customers
_UNIT_FACTOR = 8  # a year has 12 months, and a month has 30 days
_FALL = 3  # a month has over 4 weeks


def tenure_unit_changes(run: CustomerModel, customers: ActiveCustomers) -> Iterator[Diagnostic]:
    """Today's may be any selection, such as the oldest or the newest customers, and years later."""
    name = _tenure_column(run, customers)
    if name is None or "start" in run.schema.roles or customers.as_of is not None:
        return  # it is counted from dates
    then = _positive(run.training[name])
    now = _positive(customers.sample[name])
    if min(len(then), len(now)) < _ENOUGH:
        return
    usual = np.median(then)
    typical = np.median(now)
    same = _tenures_in_both(run, customers).filter(pl.col("then") > 0)
    fallen = same.filter(pl.col("now") * _FALL < pl.col("then"))
    has_risen = typical > max(_UNIT_FACTOR * usual, 2 * then.max())
    has_fallen = len(same) >= _ENOUGH and len(fallen) > 0.9 * len(same)
    if has_risen or has_fallen:
        yield Diagnostic(
            "tenure-changed",
            f"The median of {name!r} is {typical:,.1f} in this export, and was {usual:,.1f} when "
            "the model learnt. It seems to have another unit, so scores and values would be wrong.",
            hint="Export the tenure in the unit that it had, or train the run again.",
        )


def has_time_passed(run: CustomerModel, customers: ActiveCustomers) -> bool:
    """Whether the tenure shows that today's rows are later than the same customers' in training."""
    same = _tenures_in_both(run, customers)
    return len(same.filter(pl.col("now") > pl.col("then"))) > len(same) / 2


def _tenure_column(run: CustomerModel, customers: ActiveCustomers) -> str | None:
    name = run.schema.table_roles.get("tenure")
    return name if name in run.training.columns and name in customers.sample.columns else None


def _positive(tenure: pl.Series) -> np.ndarray:
    numbers = tenure.cast(pl.Float64, strict=False)
    return numbers.filter(numbers > 0).to_numpy()


def _tenures_in_both(run: CustomerModel, customers: ActiveCustomers) -> pl.DataFrame:
    """The tenure "then" and "now" of each customer who is in both tables."""
    name = _tenure_column(run, customers)
    id_column = run.schema.roles.get("id")
    if name is None or id_column is None or id_column not in run.training.columns:
        return pl.DataFrame(schema={"then": pl.Float64, "now": pl.Float64})
    tenure = pl.col(name).cast(pl.Float64, strict=False)
    then = run.training.select(id=pl.col(id_column).cast(pl.String), then=tenure)
    now = customers.sample.select(id=pl.col(ID).cast(pl.String), now=tenure)
    return then.group_by("id").max().join(now, "id")
