"""The simulator accepts code that the compiler does not. The compiler needs no GPU."""

from types import SimpleNamespace

import pytest
from numba import cuda, types

from sketchlearn.features.cuda_kernel import summing_kernel
from sketchlearn.summaries import cuda_loops

SINGLES, DOUBLES, INTEGERS = types.float32[::1], types.float64[::1], types.int64[::1]
SINGLE_MATRIX, MATRIX, CUBE = types.float32[:, ::1], types.float64[:, ::1], types.float64[:, :, ::1]
PAIRS = types.int64[:, ::1]
# What each kernel takes after its rows.
ARGUMENTS = {
    "flag_without_strays": (DOUBLES, INTEGERS, types.boolean[::1], SINGLES),
    "count_buckets": (SINGLES, DOUBLES, INTEGERS, DOUBLES),
    "count_pairs": (SINGLES, DOUBLES, INTEGERS, DOUBLES),
    "count_breaks": (SINGLES, PAIRS, PAIRS, DOUBLES),
    "survey": (MATRIX, DOUBLES, types.uint64, SINGLE_MATRIX, SINGLES, types.uint64[::1]),
    "add_moments": (SINGLES, DOUBLES, CUBE, CUBE),
    "gather": (INTEGERS, MATRIX),
}


def compiled(function, *arguments):
    return cuda.compile_ptx(function, arguments, cc=(8, 0))[0]


@pytest.fixture(scope="module", autouse=True)
def _needs_the_compiler():
    try:
        compiled(lambda: None)
    except Exception as error:  # each missing part has its own kind
        pytest.skip(f"needs the CUDA compiler, which the cuda extra has ({type(error).__name__})")


def test_every_kernel_is_listed():
    kernels = {name for name, own in vars(cuda_loops).items() if hasattr(own, "py_func")}
    assert {name for name in kernels if not name.startswith("_")} <= set(ARGUMENTS)


@pytest.mark.parametrize("rows", [SINGLE_MATRIX, MATRIX], ids=["float32", "float64"])
@pytest.mark.parametrize("name", ARGUMENTS)
def test_a_counting_kernel_compiles(name, rows, monkeypatch):
    # Numba compiles a function that a kernel calls for whichever GPU is there.
    device = SimpleNamespace(compute_capability=(8, 0))
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: device)
    assert ".entry" in compiled(getattr(cuda_loops, name).py_func, rows, *ARGUMENTS[name])


def test_the_summing_kernel_compiles():
    kernel = summing_kernel(4).py_func
    assert ".entry" in compiled(kernel, SINGLE_MATRIX, SINGLES, SINGLE_MATRIX, CUBE)
