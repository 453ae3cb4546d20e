from pathlib import Path

import pytest

from tests.support import python


@pytest.mark.slow
def test_the_kernels_stay_inside_their_arrays(tmp_path):
    properties = Path(__file__).with_name("any_shape.py")
    result = python(
        "-m", "pytest", "-q", properties, NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=str(tmp_path)
    )
    assert result.returncode == 0, result.stdout
