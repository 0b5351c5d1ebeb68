import pytest

from eprofits.datasets._simulated_business import World, simulate_business


@pytest.fixture(scope="session")
def business():
    return simulate_business(2500, World(months=16, predating=0.5), seed=1)
