"""`sketchlearn recover`."""

import re
from typing import Any

import click

from sketchlearn.cli import options
from sketchlearn.cli.output import say, show
from sketchlearn.errors import InputError, counted
from sketchlearn.files import check_output


def _sides(_context: Any, _option: Any, text: str | None) -> tuple[int, ...] | None:
    if text is not None and not re.fullmatch(r"[0-9]{1,9}([,x][0-9]{1,9})?", text):
        raise InputError(f"--shape takes a height and a width, such as 64,48, not {text!r}")
    return None if text is None else tuple(map(int, re.split("[,x]", text)))


@click.command()
@click.argument("path", metavar="MEASUREMENTS")
@options.output("An image or .npy file.")
@click.option(
    "--solver",
    type=click.Choice(["amp", "lasso", "bpdn", "omp", "least-squares"]),
    help="Default: amp for an image and a random operator, and otherwise lasso.",
)
@click.option(
    "--basis", metavar="NAME", help="identity, dft, dct, mdct, wavelet, or one such as db4."
)
@click.option(
    "--sigma", type=click.FloatRange(0), help="The deviation of the noise in each measurement."
)
@click.option(
    "--matrix",
    metavar="FILE",
    help="Your own A, as .npy or sparse .npz. MEASUREMENTS is then y, as .npy.",
)
@click.option(
    "--shape", callback=_sides, metavar="H,W", help="With --matrix, the shape of an image."
)
@click.option("--reference", metavar="FILE", help="The original, to report PSNR and SSIM against.")
@options.as_json
def recover(
    path: str,
    output: str,
    sigma: float | None,
    matrix: str | None,
    shape: tuple[int, ...] | None,
    reference: str | None,
    as_json: bool,
    **choices: Any,
) -> None:
    """Recover a signal from its measurements."""
    check_output(output, filter(None, [path, matrix, reference]))
    from sketchlearn import sensing
    from sketchlearn.sensing import signals

    original = signals.read_signal(reference) if reference else None
    if matrix:
        A, y = signals.read_array(matrix), signals.read_array(path).squeeze()
        shape, noise = shape or A.shape[1:], sigma and sigma * y.size**0.5
        dtype = "float64" if output.lower().endswith((".npy", ".tif", ".tiff")) else "uint8"
    elif shape:
        raise InputError("a measurement file knows its shape; --shape goes with --matrix")
    else:
        taken = sensing.load(path)
        shape, dtype = taken.shape, taken.dtype
    signals.check_format(output, shape, dtype)
    if original is not None and original.shape != shape:
        raise InputError(f"the reference has shape {original.shape}, and the signal {shape}")
    found = (
        sensing.recover(A, y, shape, noise=noise, **choices)
        if matrix
        else taken.recover(sigma=sigma, **choices)
    )
    signal = found.x
    if matrix and dtype == "uint8":
        if not 2 < abs(signal).max() < 400:
            raise InputError(
                f"the values do not run from 0 to 255, as those of {output} would; "
                "name an .npy or .tif file"
            )
        signal = signals.as_type(signal, dtype)
    signals.write_signal(output, signal)
    if not found.converged:
        say("note: the solver stopped before it converged; this is its best estimate")
    result = {
        "output": output,
        "solver": found.method,
        "converged": found.converged,
        "iterations": found.n_iter,
        "gap": found.gap,
    }
    lines = [f"{output}: by {found.method}, in {counted(found.n_iter, 'iteration')}"]
    if original is not None:
        result["psnr"] = sensing.psnr(original, signal)
        lines.append(f"PSNR {result['psnr']:.2f} dB")
        if min(shape[:2]) >= 7:
            result["ssim"] = sensing.ssim(original, signal)
            lines[-1] += f", SSIM {result['ssim']:.4f}"
    show(as_json, result, lines)
