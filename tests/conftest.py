import pytest
from hypothesis import HealthCheck, settings

from tests.support import bundled_arrays

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def glass():
    return bundled_arrays("glass")


@pytest.fixture(scope="session")
def wine():
    return bundled_arrays("wine")
