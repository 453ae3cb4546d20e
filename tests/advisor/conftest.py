import numpy as np
import pandas as pd
import pytest

from csens.advisor.meta_data import read_meta_data
from csens.data.dataset import Dataset
from csens.runtime import Runtime
from csens.study.folds import Problem


@pytest.fixture(scope="session")
def problem_of():
    return lambda X, y: Problem.of(Dataset("X", pd.DataFrame(X), y, "y", np.arange(len(y))))


@pytest.fixture(scope="session")
def shipped():
    return read_meta_data()


@pytest.fixture
def runtime():
    return Runtime()
