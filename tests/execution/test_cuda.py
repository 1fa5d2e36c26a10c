"""`make test` runs these on a GPU if there is one, and again in Numba's simulator."""

import os
import threading

import numpy as np
import pytest
from helpers import assert_same_sketch, spawn
from numba import cuda

import sketchlearn as sl
from sketchlearn.features.cuda_kernel import CudaKernel
from sketchlearn.features.reference import fourier_sums

pytestmark = [
    pytest.mark.skipif(not cuda.is_available(), reason="needs a GPU, or NUMBA_ENABLE_CUDASIM=1"),
    pytest.mark.filterwarnings("ignore:overflow encountered"),  # hashes wrap on purpose
]


@pytest.mark.parametrize(("count", "width", "octaves"), [(1, 1, 1), (600, 3, 4), (37, 40, 2)])
def test_the_kernel_matches_the_reference(rng, count, width, octaves):
    rows, frequencies, weights = (
        rng.normal(size=(count, width)),
        rng.normal(size=(5, width)),
        rng.random(count),
    )
    rows[::9] *= 1e5
    found = CudaKernel(frequencies, octaves)(rows, weights)
    assert (
        np.abs(found - fourier_sums(rows, frequencies, weights, octaves)).max()
        < 1e-4 * weights.sum()
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rows_on_the_host_or_on_the_device_give_the_same_sketch(rng, dtype):
    rows = (rng.normal(size=(80, 3)) + 1000).astype(dtype)
    rows[:, 2], rows[5, 0], rows[6, 1], rows[7] = rows[:, 2].round() * 2, 1e7, np.nan, np.nan
    wanted = sl.sketch(rows, size=8)
    for found in (
        sl.sketch(rows, size=8, device="cuda", n_jobs=1),
        sl.sketch(cuda.to_device(rows), size=8, n_jobs=1),
    ):
        assert_same_sketch(found, wanted)
        assert (found.n_rows, found.inputs) == (80, wanted.inputs)
        for name in ("histograms", "pairs", "breaks"):
            assert (found.pooled[name].counts == wanted.pooled[name].counts).all()
        for name in ("low", "high", "fractions"):
            assert (getattr(found.moments, name) == getattr(wanted.moments, name)).all()


def test_any_layout_is_read_and_weights_and_groups_may_be_on_the_device_too(rng):
    rows, weights, groups = rng.normal(size=(20, 2)), rng.random(20), np.arange(20) % 2
    for own in (np.asfortranarray(rows), rows[:, 0].copy(), rows > 0):
        wanted = sl.sketch(own, size=8, sample_weight=weights, by=groups)
        beside = {"sample_weight": cuda.to_device(weights), "by": cuda.to_device(groups)}
        found = sl.sketch(cuda.to_device(own), like=wanted, device="cpu", **beside)
        assert_same_sketch(found.group(1), wanted.group(1))


class Gpus:
    """Stands in for several cards. As in CUDA, each thread has its own current one, at first 0."""

    current = None

    def __init__(self):
        self.stacks = threading.local()

    def stack(self):
        return vars(self.stacks).setdefault("numbers", [0])

    def __getitem__(self, number):
        gpus = self

        class Gpu:
            def __enter__(self):
                gpus.stack().append(number)

            def __exit__(self, *_):
                gpus.stack().pop()

        return Gpu()


@pytest.mark.skipif(not os.environ.get("NUMBA_ENABLE_CUDASIM"), reason="mocks the simulator")
@pytest.mark.parametrize("weighted", [False, True])  # on the device, or through the host's threads
def test_the_work_is_done_on_the_device_that_holds_the_array(rng, monkeypatch, weighted):
    rows, gpus, used, send = rng.normal(size=(30, 2)), Gpus(), [], cuda.to_device
    array = send(rows)
    monkeypatch.setattr(type(array), "__dlpack_device__", lambda _: (2, 3), raising=False)
    monkeypatch.setattr(cuda, "gpus", gpus)
    monkeypatch.setattr(
        cuda, "to_device", lambda *a, **k: used.append(gpus.stack()[-1]) or send(*a, **k)
    )
    weights = np.ones(30) if weighted else None
    found = sl.sketch(array, size=8, n_jobs=2, sample_weight=weights)
    assert set(used) == {3} and gpus.stack() == [0]
    assert_same_sketch(found, sl.sketch(rows, like=found))


def test_without_a_gpu_the_command_says_so():
    hidden = os.environ | {"NUMBA_ENABLE_CUDASIM": "0", "CUDA_VISIBLE_DEVICES": ""}
    done = spawn("sketch", "-", "--device", "cuda", "-o", "s", env=hidden, input=b"1,2\n")
    assert done.returncode == 2 and done.stderr.startswith(b"error: --device cuda needs an NVIDIA")
