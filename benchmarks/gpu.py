"""The CUDA path, beside the same machine's cores and PyTorch. It needs a GPU."""

from functools import partial

import numpy as np
import torch
from common import heading, row, run, timed

import sketchlearn as sl
from sketchlearn.features import Fourier

GIVEN, CHUNK = 16_384, 50_000  # features; and the rows that PyTorch takes at a time


def _rows(count, width):
    centres = 4 * torch.randn(10, width, device="cuda")
    return torch.randn(count, width, device="cuda") + centres[torch.arange(count) % 10]


def _ways(on_gpu, **options):
    """The best of three runs, so without the first one's compiling."""
    on_host = on_gpu.cpu().numpy()
    for data, device in ((on_host, "cpu"), (on_host, "cuda"), (on_gpu, "cpu"), (on_gpu, "cuda")):
        yield timed(partial(sl.sketch, data, device=device, progress=False, **options), 3)[0]


WAYS = ("Host rows, CPU", "Host rows, GPU", "GPU rows, CPU", "GPU rows, GPU")


def default():
    heading("Seconds for a default sketch, given its plan", "Rows", *WAYS)
    for count, width in ((1_000_000, 10), (30_000_000, 10), (5_000_000, 30), (1_000_000, 128)):
        rows = _rows(count, width)
        row(f"{count:,} × {width}", *_ways(rows, like=sl.sketch(rows, device="cpu")))


def _waves(rows, frequencies):
    phases = rows @ frequencies
    return torch.stack([phases.cos().sum(0), phases.sin().sum(0)])


def _in_chunks(waves, rows, frequencies):
    return sum(waves(chunk, frequencies) for chunk in rows.split(CHUNK)).cpu()


def given():
    """These are never thinned. PyTorch sums only the features, and we the moments too."""
    heading(f"Seconds for {GIVEN:,} given features", "Rows", *WAYS, "PyTorch", "Compiled")
    for count, width in ((4_000_000, 10), (1_000_000, 64)):
        rows = _rows(count, width)
        matrix = np.random.default_rng(0).normal(size=(GIVEN, width)) / (4 * width**0.5)
        frequencies = torch.tensor(matrix.T, dtype=torch.float32, device="cuda")
        peers = [
            timed(partial(_in_chunks, waves, rows, frequencies), 3)[0]
            for waves in (_waves, torch.compile(_waves, dynamic=False))
        ]
        row(f"{count:,} × {width}", *_ways(rows, features=Fourier(matrix)), *peers)


if __name__ == "__main__":
    if torch.cuda.is_available():
        run(default, given)
    else:
        print("(skipped: PyTorch finds no GPU)")
