"""`sketchlearn recover`."""

import re
from typing import TYPE_CHECKING, Any

import click

from sketchlearn.base.errors import InputError, counted
from sketchlearn.base.files import check_output
from sketchlearn.cli import options
from sketchlearn.cli.instruments import Instrument, Original
from sketchlearn.cli.output import say, show

if TYPE_CHECKING:
    from sketchlearn.base.arrays import Array

ANY_UNITS = ("kspace", "patterns", "walsh")  # instruments whose gain is seldom known
GREY_LEVELS = (32, 280)  # an image whose highlights lie between these is taken to run to 255


def _sides(_context: Any, _option: Any, text: str | None) -> tuple[int, ...] | None:
    if text is not None and not re.fullmatch(r"[0-9]{1,9}([,x][0-9]{1,9})?", text):
        raise InputError(f"--shape takes a height and a width, such as 64,48, not {text!r}")
    return None if text is None else tuple(map(int, re.split("[,x]", text)))


@click.command()
@click.argument("path", metavar="MEASUREMENTS")
@options.output("An image, WAV or .npy file.")
@click.option(
    "--solver",
    type=click.Choice(["amp", "lasso", "bpdn", "omp", "least-squares"]),
    help="Default: a denoiser for an image, and otherwise lasso.",
)
@click.option(
    "--basis", metavar="NAME", help="identity, dft, dct, mdct, wavelet, or one such as db4."
)
@click.option(
    "--denoiser",
    type=click.Choice(["dct", "blocks"]),
    help="The prior for an image. Default: dct. Block matching is better and slower.",
)
@click.option(
    "--sigma", type=click.FloatRange(0), help="The deviation of the noise in each measurement."
)
@click.option("--nonnegative", is_flag=True, help="The signal is never below zero, as in CT.")
@click.option(
    "--matrix", metavar="FILE", help="Your own A, which may be a sparse .npz. MEASUREMENTS is y."
)
@click.option("--kspace", is_flag=True, help="MEASUREMENTS is one slice of MRI k-space.")
@click.option("--coils", metavar="FILE", help="With --kspace, the coil maps.")
@click.option(
    "--origin",
    type=click.Choice(["centre", "corner"]),
    help="With --kspace, the transform's origin in the image. Default: told from the data.",
)
@click.option(
    "--mask",
    metavar="FILE",
    help="White or nonzero where k-space, an image or a sound was measured.",
)
@click.option("--missing", metavar="FILE", help="A mask of what is lost of an image or a sound.")
@click.option("--clipped", is_flag=True, help="Restore the clipped peaks of a sound.")
@click.option("--blur", metavar="FILE", help="The kernel that blurred the image MEASUREMENTS.")
@click.option("--patterns", metavar="FILE", help="A single-pixel camera's patterns, count × H × W.")
@click.option(
    "--walsh", metavar="FILE", help="The numbers of its Walsh patterns, or a mask of them."
)
@click.option(
    "--order",
    type=click.Choice(["natural", "sequency", "sequency-2d", "dyadic"]),
    help="With --walsh, how the patterns are numbered. Default: told from the data.",
)
@click.option("--shape", callback=_sides, metavar="H,W", help="The shape of the image.")
@click.option(
    "--by-column", is_flag=True, help="With --shape: the image was unfolded like MATLAB's x(:)."
)
@click.option(
    "--rate", type=click.IntRange(1, 1 << 22), metavar="HZ", help="The sampling rate of the sound."
)
@click.option("--reference", metavar="FILE", help="The original, to report the quality against.")
@options.as_json
def recover(
    path: str,
    output: str,
    solver: str | None,
    basis: str | None,
    denoiser: str | None,
    sigma: float | None,
    nonnegative: bool,
    reference: str | None,
    as_json: bool,
    **described: Any,
) -> None:
    """Recover a signal from its measurements.

    MEASUREMENTS is a file from `measure`, or comes from your own instrument: see --matrix,
    --kspace, --mask, --blur, --patterns and --walsh. Arrays are .npy or .mat files; FILE.mat:NAME
    picks one variable.
    """
    instrument = Instrument(**described)
    kind = instrument.kind
    from sketchlearn import sensing
    from sketchlearn.base.archive import starts_as_zip
    from sketchlearn.sensing import matlab, readings, signals, sounds

    check_output(output, map(matlab.file_of, filter(None, [path, reference, *instrument.files])))
    if kind:
        source = instrument.read(path)
        shape, rate, dtype = source.readings.shape, source.rate, _output_type(source, output)
        if (
            matlab.is_matlab(instrument.matrix or "")
            and shape[1:]
            and instrument.shape
            and not instrument.by_column
        ):
            say("note: the image is folded row by row; for MATLAB's x(:), give --by-column")
    else:
        if not starts_as_zip(path):
            raise InputError(
                f"{path} is not a measurement file; say what took it, with --matrix, --kspace, "
                "--mask, --blur, --patterns or --walsh"
            )
        taken = sensing.load(path)
        shape, rate, dtype = taken.shape, taken.rate, taken.dtype
    _check_format(output, shape, dtype, rate)
    original = _read_reference(reference, shape) if reference else None

    if kind:
        method = readings.Method(solver, basis, sigma, denoiser, nonnegative)
        found = source.readings.recover(method)
        signal, written = _for_output(found.x, source, kind, output)
    else:
        found = taken.recover(solver, basis, sigma, denoiser, nonnegative)
        signal = written = found.x
    if not (rate and sounds.is_sound(output)):
        signals.write_signal(output, written)
    elif sounds.is_sound(path) and kind and source.is_whole and written.dtype == dtype:
        sounds.rewrite_sound(output, path, rate, written)
    else:
        sounds.write_sound(output, rate, written)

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
    if kind:
        result["input"] = source.readings.description
        lines.append(f"from {source.readings.description}")
    if original is not None:
        signal = _scaled_to(original, signal) if kind in ANY_UNITS else signal
        scores, line = _quality(original, signal, is_sound=bool(rate))
        result, lines = result | scores, [*lines, line]
    show(as_json, result, lines)


def _output_type(source: Original, output: str) -> str:
    """The measurements' own type if they are samples, and otherwise what the output can hold."""
    name = output.lower()
    if source.dtype and source.dtype[0] not in "fc":
        return source.dtype
    if name.endswith(".wav"):
        return "float64" if source.dtype == "float64" else "float32"
    return "float64" if name.endswith((".npy", ".tif", ".tiff")) else "uint8"


def _check_format(output: str, shape: tuple[int, ...], dtype: str, rate: int | None) -> None:
    from sketchlearn.sensing import signals, sounds

    if sounds.is_sound(output):
        if not rate:
            raise InputError(
                f"{output} needs a sampling rate: measure a WAV file, or give --rate with --matrix"
            )
        sounds.check_sound_format(output, shape, dtype)
    elif rate and not signals.is_array(output):
        raise InputError(f"{output} cannot hold a sound; name a .wav or .npy file")
    else:
        signals.check_format(output, shape, dtype)


def _read_reference(path: str, shape: tuple[int, ...]) -> "Array":
    from sketchlearn.sensing import signals, sounds

    original = sounds.read_sound(path)[1] if sounds.is_sound(path) else signals.read_signal(path)
    if original.shape != shape:
        raise InputError(f"the reference has shape {original.shape}, and the signal {shape}")
    return original


def _for_output(
    signal: "Array", source: Original, kind: str, output: str
) -> tuple["Array", "Array"]:
    """The signal to judge, and the same as it is written, where it may have been scaled."""
    import numpy as np

    from sketchlearn.sensing import signals, sounds

    dtype = _output_type(source, output)
    if dtype == source.dtype and dtype[0] != "f":
        if (full_scale := _outgrown_scale(signal, source)) is not None:
            say(f"note: the restored peaks are too high for {dtype}, so {output} holds floats")
            scaled = (signal / full_scale).astype(np.result_type(dtype, np.float32))
            signal = signal + sounds.silence_of(dtype)
            return signal, scaled if sounds.is_sound(output) else signal
        signal = signals.as_type(signal + (sounds.silence_of(dtype) if source.rate else 0), dtype)
        return signal, signal
    if signals.is_array(output):
        return signal, signal
    shown = np.abs(signal) if kind == "kspace" else signal
    if sounds.is_sound(output):
        if (peak := np.abs(shown).max()) > 1 and source.dtype != dtype:
            say(f"note: {output} is scaled so that {peak:.4g} is full volume")
            shown = shown / peak
        return signal, signals.as_type(shown.real, dtype)
    if dtype != "uint8":
        return signal, shown
    if kind in ANY_UNITS:
        if not GREY_LEVELS[0] < np.percentile(shown.real, 99.9) < GREY_LEVELS[1]:
            say(f"note: {output} is scaled so that {shown.real.max():.4g} is white")
            shown = shown * (255 / (shown.real.max() or 1))
        return signal, signals.as_type(shown, dtype)
    if not 2 < abs(signal).max() < 400:
        raise InputError(
            f"the values do not run from 0 to 255, as those of {output} would; "
            "name an .npy or .tif file"
        )
    signal = signals.as_type(signal, dtype)
    return signal, signal


def _outgrown_scale(signal: "Array", source: Original) -> float | None:
    """The full scale of a sound's whole numbers, if they would lose most of its restored peaks."""
    import numpy as np

    from sketchlearn.sensing.readings import Recording

    if not isinstance(source.readings, Recording):
        return None
    floors, full_scale = source.readings.floors, 2.0 ** (8 * np.dtype(source.dtype).itemsize - 1)
    peaks, floors = np.abs(signal.reshape(floors.shape)[floors != 0]), floors[floors != 0]
    excess, restored = np.maximum(peaks - full_scale, 0).sum(), (peaks - np.abs(floors)).sum()
    return full_scale if excess > restored / 2 else None


def _scaled_to(original: "Array", signal: "Array") -> "Array":
    """The multiple of the signal, or of its magnitude for a real original, that fits best."""
    import numpy as np

    signal = np.abs(signal) if np.iscomplexobj(signal) and np.isrealobj(original) else signal
    return signal * np.vdot(signal, original) / (np.vdot(signal, signal).real or 1)


def _quality(original: "Array", signal: "Array", *, is_sound: bool) -> tuple[dict[str, float], str]:
    from sketchlearn.sensing import quality, sounds

    if is_sound:
        waves = original - sounds.silence_of(original.dtype)
        snr = quality.psnr(original, signal, float((waves**2).mean() ** 0.5) or 1.0)
        return {"snr": snr}, f"SNR {snr:.2f} dB"
    scores = {"psnr": quality.psnr(original, signal)}
    line = f"PSNR {scores['psnr']:.2f} dB"
    if min(original.shape[:2]) >= quality.WINDOW:
        scores["ssim"] = quality.ssim(original, signal)
        line += f", SSIM {scores['ssim']:.4f}"
    return scores, line
