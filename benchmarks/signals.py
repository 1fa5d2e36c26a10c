"""Every command and Python call for signals, at a usual size and at ten times that."""

import os
from functools import partial

import numpy as np
from common import SCRATCH, heading, row, run, timed
from PIL import Image
from scipy.io import wavfile
from skimage.data import retina
from speed import COMMAND, measure

from sketchlearn import sensing

SIDES, SECONDS, LENGTHS, RATE = (400, 1265), (3, 30), (1 << 14, 10 << 14), 16_000
COMMANDS = {
    "measure, image": "measure image.png --ratio 0.3 -o image.m",
    "recover, image": "recover image.m -o out.png",
    "… --solver lasso": "recover image.m --solver lasso -o out.png",
    "… --mask": "recover image.png --mask mask.png -o out.png",
    "… --blur": "recover image.png --blur kernel.npy -o out.png",
    "… --kspace": "recover kspace.npy --kspace -o out.npy",
    "compress, image": "compress image.png --keep 0.05 -o out.png",
    "measure, sound": "measure sound.wav --ratio 0.3 -o sound.m",
    "recover, sound": "recover sound.m -o out.wav",
    "… --missing": "recover sound.wav --missing gaps.npy -o out.wav",
    "… --clipped": "recover sound.wav --clipped -o out.wav",
    "compress, sound": "compress sound.wav --keep 0.05 -o out.wav",
}


def _picture(side):
    return np.asarray(Image.fromarray(retina()[..., 1]).resize((side, side)))


def _write_inputs(side, seconds, rng):
    """A photograph, and a run of decaying notes whose peaks are clipped."""
    Image.fromarray(_picture(side)).save("image.png")
    Image.fromarray(rng.random((side, side)) < 0.3).save("mask.png")
    np.save("kernel.npy", np.full((3, 3), 1 / 9))
    lines = (rng.random(side) < 0.3) | (np.abs(np.arange(side) - side // 2) < 12)
    np.save("kspace.npy", np.fft.fftshift(np.fft.fft2(_picture(side))) * lines[:, None])
    times = np.arange(RATE // 2) / RATE
    pitches = rng.uniform(200, 900, (2 * seconds, 3, 1))
    sound = np.ravel(np.sin(2 * np.pi * pitches * times).sum(axis=1) * np.exp(-4 * times))
    wavfile.write("sound.wav", RATE, (10_000 * sound.clip(-2, 2)).astype(np.int16))
    np.save("gaps.npy", np.arange(len(sound)) % RATE >= RATE - 200)


def commands():
    (SCRATCH / "signals").mkdir(exist_ok=True)
    os.chdir(SCRATCH / "signals")
    found = {name: [] for name in COMMANDS}
    for side, seconds in zip(SIDES, SECONDS, strict=True):
        _write_inputs(side, seconds, np.random.default_rng(0))
        for name, line in COMMANDS.items():
            found[name].append("{:.1f} ({:,})".format(*measure([*COMMAND, *line.split()])))
    heading("Signals: seconds (peak MB)", "Command", "Usual", "Ten times")
    for name, figures in found.items():
        row(name, *figures)


def _calls(length, side, rng):
    """One entry in a hundred is nonzero, and there are a fifth as many measurements as entries."""
    A = sensing.operator("fast", length, length // 5)
    y = A @ (rng.normal(size=length) * (rng.random(length) < 0.01))
    for solver in (sensing.lasso, sensing.lasso_path, sensing.basis_pursuit, sensing.least_squares):
        yield solver.__name__, partial(solver, A, y)
    yield "omp, staged", partial(sensing.omp, A, y, staged=True)
    rows = int(length**0.5)
    matrix = rng.normal(size=(rows, 3)) @ rng.normal(size=(3, rows))
    B = sensing.operator("fast", matrix.size, 30 * rows)
    yield "low_rank", partial(sensing.low_rank, B, B @ matrix.ravel(), matrix.shape, 3)
    image = _picture(side).astype(float)
    noisy = image + 10 * rng.normal(size=image.shape)
    for method in ("dct", "blocks"):
        yield f"denoise, {method}", partial(sensing.denoise, noisy, 10, method)
    yield "ssim", partial(sensing.ssim, image, noisy)


def calls():
    rng = np.random.default_rng(0)
    heading("Python's calls: seconds", "Call", "Usual", "Ten times")
    for (name, usual), (_, large) in zip(
        *(_calls(*sizes, rng) for sizes in zip(LENGTHS, SIDES, strict=True)), strict=True
    ):
        row(name, f"{timed(usual, 2)[0]:.2f}", f"{timed(large)[0]:.2f}")


if __name__ == "__main__":
    run(commands, calls)
