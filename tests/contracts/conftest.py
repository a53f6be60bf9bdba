import numba
import numpy as np
import pytest

from latentia._numerics.compiled import call, scalar_functions


@numba.njit
def _each_row(functions, rows):
    for n in range(len(rows)):
        call(functions, 0, rows[n])


@pytest.fixture
def compiled():
    """Run `operation(item, row)` as a kernel would, on rows made of these columns."""

    def run(item, operation, columns):
        rows, callbacks = np.column_stack(columns), []
        with np.errstate(all="ignore"):
            _each_row(scalar_functions([item], operation, callbacks), rows)
        return rows.T

    return run
