import gc

import numpy as np
import pytest

from foretree.kernels.collector import collector_paused
from foretree.kernels.jit import kernel, lean_kernel


@lean_kernel
def scaled(value, factor):
    return value * factor


@kernel
def filled(length, value):
    if length < 0:
        raise ValueError("a negative length")
    return np.full(length, scaled(value, 2) + scaled(value, 3))


@kernel
def outermost(length):
    return filled(length, 7)


def test_a_kernel_that_others_call_is_compiled_once_whatever_constants_they_pass():
    # The subroutine, unlike the kernel, is never loaded from the cache of an earlier run.
    filled.subroutine.compile("(int64, int64)")
    assert len(scaled.subroutine.signatures) == 1


def test_arrays_and_errors_pass_from_a_called_kernel_to_python():
    assert outermost(2).tolist() == [35, 35]
    with pytest.raises(ValueError, match="a negative length"):
        outermost(-1)


def test_a_kernel_that_others_call_can_be_called_from_python_too():
    outermost(1)
    assert scaled(4, 5) == 20


def test_the_collector_runs_again_after_an_error_unless_the_program_had_stopped_it():
    with pytest.raises(KeyError), collector_paused():
        assert not gc.isenabled()
        raise KeyError
    assert gc.isenabled()
    with collector_paused():
        with collector_paused():
            pass
        assert not gc.isenabled()
