"""The Fourier kernel on a CUDA device. The n × m matrix of features never exists.

A thread owns one frequency and its octaves. A block of threads stages a few rows in shared memory,
and each thread keeps their phases in registers.
"""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import numpy as np
from numba import config, cuda

from sketchlearn.base.arrays import Array, on_gpu
from sketchlearn.base.errors import InputError
from sketchlearn.features.fourier_kernel import FourierKernel, as_complex, far_limit, single_weights

THREADS = 4 if config.ENABLE_CUDASIM else 128  # the simulator starts a real thread for each
BLOCKS = 2 if config.ENABLE_CUDASIM else 2048  # enough to fill a large card
ROWS, COLUMNS = 16, 32  # staged at a time
FLUSH = 16  # stages between flushes of the float32 sums
TURN = 2 * math.pi

# CUDA's current device belongs to a thread, and a new thread starts on device 0.
_device: ContextVar[int] = ContextVar("device", default=0)


def check_device() -> None:
    if not cuda.is_available():
        raise InputError(
            "--device cuda needs an NVIDIA GPU, its driver and the cuda extra "
            "(pip install '.[cuda]'), and no usable GPU was found"
        )


@contextmanager
def on_device_of(data: Any) -> Iterator[None]:
    """Work on the GPU that holds an array or, for any other data, on the caller's current one."""
    number = _device_number(data)
    token = _device.set(number)
    try:
        with cuda.gpus[number]:
            yield
    finally:
        _device.reset(token)


def _device_number(data: Any) -> int:
    if on_gpu(data) and hasattr(data, "__dlpack_device__"):  # CuPy, PyTorch and JAX
        return int(data.__dlpack_device__()[1])
    if on_gpu(data) and hasattr(data, "gpu_data"):  # Numba
        return int(data.gpu_data.context.device.id)
    return int(cuda.gpus.current.id) if cuda.gpus.current else 0


@cache
def summing_kernel(octaves: int) -> Any:
    @cuda.jit(fastmath=True)
    def add_waves(columns: Any, weights: Any, turns: Any, sums: Any) -> None:
        width, count = columns.shape
        me, index = cuda.threadIdx.x, cuda.blockIdx.x * THREADS + cuda.threadIdx.x
        stage = cuda.shared.array((COLUMNS, ROWS), np.float32)
        phases = cuda.local.array(ROWS, np.float32)
        recent, totals = cuda.local.array(8, np.float32), cuda.local.array(8, np.float64)
        for slot in range(8):
            recent[slot] = totals[slot] = 0
        for start in range(cuda.blockIdx.y * ROWS, count, cuda.gridDim.y * ROWS):
            for i in range(ROWS):
                phases[i] = 0
            for first in range(0, width, COLUMNS):
                some = min(COLUMNS, width - first)
                cuda.syncthreads()
                for place in range(me, some * ROWS, THREADS):
                    k, i = place // ROWS, place % ROWS
                    stage[k, i] = columns[first + k, min(start + i, count - 1)]
                cuda.syncthreads()
                for k in range(some):
                    frequency = turns[first + k, index]
                    for i in range(ROWS):
                        phases[i] += frequency * stage[k, i]
            for i in range(ROWS):
                weight = weights[start + i] if start + i < count else np.float32(0)
                whole = np.float32(math.floor(phases[i] + np.float32(0.5)))
                angle = (phases[i] - whole) * np.float32(TURN)
                cos, sin = np.float32(math.cos(angle)), np.float32(math.sin(angle))
                for octave in range(octaves):
                    recent[2 * octave] += weight * cos
                    recent[2 * octave + 1] += weight * sin
                    cos, sin = cos * cos - sin * sin, np.float32(2) * cos * sin
            if start // (cuda.gridDim.y * ROWS) % FLUSH == FLUSH - 1:
                for slot in range(2 * octaves):
                    totals[slot] += recent[slot]
                    recent[slot] = 0
        for slot in range(2 * octaves):
            cuda.atomic.add(sums, (slot // 2, slot % 2, index), totals[slot] + recent[slot])

    return add_waves


class CudaKernel:
    """Sums of exp(−i ω·row). Each calling thread has its own stream and pinned buffer, so one
    block's transfer overlaps another's arithmetic. The rare far rows are summed on the host."""

    def __init__(self, frequencies: Array, octaves: int) -> None:
        self.host = FourierKernel(frequencies, octaves)
        self.limit = far_limit(frequencies.shape[1])
        turns = frequencies / TURN / np.where(self.host.phase_rates > 0, self.host.phase_rates, 1)
        turns = np.pad(turns, ((0, -len(turns) % THREADS), (0, 0)))
        self.device = cuda.gpus[_device.get()]
        with self.device:
            self.turns = cuda.to_device(np.ascontiguousarray(turns.T, np.float32))
        self._own = threading.local()

    def __call__(self, rows: Array, weights: Array | None = None) -> Array:
        with self.device:
            return self._sums(rows, weights)

    def _sums(self, rows: Array, weights: Array | None) -> Array:
        own, (count, width) = self._own, rows.shape
        if not hasattr(own, "stream"):
            own.stream, own.buffer = cuda.stream(), np.empty(0, np.float32)
        if len(own.buffer) < count * (width + 1):
            own.buffer = cuda.pinned_array(count * (width + 1), np.float32)
        staged = own.buffer[: count * (width + 1)].reshape(width + 1, count)
        columns = rows.T * self.host.phase_rates[:, None]
        far = np.einsum("ij,ij->j", columns, columns) > self.limit
        single, unit = single_weights(weights)
        columns[:, far] = 0
        staged[:width], staged[width] = columns, ~far * (single if len(single) else 1)
        sent = cuda.to_device(staged, stream=own.stream)
        sums = self.launch(sent[:width], sent[width], own.stream)
        rest = self.host(rows[far], None if weights is None else weights[far]) if far.any() else 0
        return self.collect(sums, own.stream) * unit + rest

    def launch(self, columns: Any, weights: Any, stream: Any) -> Any:
        """Start summing rows that are on the device: by column, and times `host.phase_rates`."""
        octaves, across = self.host.octaves, self.turns.shape[1] // THREADS
        sums = cuda.to_device(np.zeros((octaves, 2, self.turns.shape[1])), stream=stream)
        down = max(1, min(BLOCKS // across, columns.shape[1] // (ROWS * FLUSH)))
        summing_kernel(octaves)[(across, down), THREADS, stream](columns, weights, self.turns, sums)
        return sums

    def collect(self, sums: Any, stream: Any) -> Array:
        found = sums.copy_to_host(stream=stream)
        stream.synchronize()
        return as_complex(found, self.host.count)
