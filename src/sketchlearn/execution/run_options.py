"""The options of a request that say where its work is done. The result does not depend on them."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from sketchlearn.base.arrays import on_gpu
from sketchlearn.base.errors import InputError, need
from sketchlearn.execution.dask import connected
from sketchlearn.summaries.fourier import Device


@dataclass(frozen=True)
class RunOptions:
    n_jobs: int | None = None
    device: str | None = None
    scheduler: Any = None
    progress: bool = True

    def device_for(self, data: Any, private: bool) -> Device:
        device = self.device or ("cuda" if on_gpu(data) and not private else "cpu")
        if device not in ("cpu", "cuda"):
            raise InputError(f'the device must be "cpu" or "cuda", not {device!r}')
        if device == "cuda" and private:
            raise InputError(
                "a private sketch is summed in integers, on the CPU; leave out --device"
            )
        if device == "cuda" and self.scheduler is None:
            need("sketchlearn.features.cuda_kernel", "cuda", "--device cuda").check_device()
        return "cuda" if device == "cuda" else "cpu"

    def place(self, data: Any, device: Device) -> AbstractContextManager[None]:
        """Make the cluster or the GPU that is to do the work the current one."""
        if self.scheduler is not None:
            return connected(self.scheduler)
        if device == "cuda" or on_gpu(data):
            return need("sketchlearn.features.cuda_kernel", "cuda", "a GPU").on_device_of(data)
        return nullcontext()
