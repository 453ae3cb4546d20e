import pytest

from csens._runtime.devices import Runtime
from csens.advisor.meta_data import read_meta_data
from csens.data.problem import Problem


@pytest.fixture(scope="session")
def problem_of():
    return Problem.read


@pytest.fixture(scope="session")
def shipped():
    return read_meta_data()


@pytest.fixture
def runtime():
    return Runtime()
