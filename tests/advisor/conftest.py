import pytest

from csens.advisor.meta_data import read_meta_data
from csens.runtime import Runtime
from csens.study.folds import Problem


@pytest.fixture(scope="session")
def problem_of():
    return Problem.read


@pytest.fixture(scope="session")
def shipped():
    return read_meta_data()


@pytest.fixture
def runtime():
    return Runtime()
