import numba
import numpy as np
import pytest

from turncraft.caching.kernels import compile_kernel


def test_caller_with_bounds_checks_does_not_reuse_an_unchecked_callee(monkeypatch):
    @compile_kernel
    def get_item(values, index):
        return values[index]

    values = np.arange(3)[:2]
    assert compile_kernel(lambda array: get_item(array, 1))(values) == 1
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 1)
    with pytest.raises(IndexError):
        compile_kernel(lambda array: get_item(array, 2))(values)
