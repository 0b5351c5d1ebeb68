"""Finding each event's customer, against a dictionary."""

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from eprofits.data.events._matching import CustomerLookup


@given(st.integers(0, 300), st.integers(0, 10**6))
def test_each_id_finds_its_own_customer_and_a_stranger_nobody(count, first):
    numbers = {f"C{first + 2 * customer}": customer for customer in range(count)}
    known = pl.DataFrame(
        {"id": list(numbers), "customer": list(numbers.values())},
        schema={"id": pl.String, "customer": pl.UInt32},
    )
    asked = [None, *(f"C{first + step}" for step in range(2 * count + 20))]
    customers, loosely = CustomerLookup("id", known).look_up(pl.Series(asked))
    assert customers.to_list() == [numbers.get(name) for name in asked]
    assert loosely == 0
