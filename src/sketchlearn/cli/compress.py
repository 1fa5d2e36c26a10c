"""`sketchlearn compress`."""

import click

from sketchlearn.base.errors import InputError
from sketchlearn.base.files import check_output
from sketchlearn.cli import options
from sketchlearn.cli.output import show


@click.command(short_help="Keep an image's or a sound's largest coefficients.")
@click.argument("path", metavar="SIGNAL")
@click.option(
    "--keep",
    type=click.FloatRange(0, 1, min_open=True),
    required=True,
    metavar="R",
    help="The share of the coefficients to keep.",
)
@options.output("The signal that they decode to, as an image, WAV or .npy file.")
@click.option(
    "--basis", metavar="NAME", help="Default: wavelet for an image, and mdct for a sound."
)
@options.as_json
def compress(path: str, keep: float, output: str, basis: str | None, as_json: bool) -> None:
    """Keep the largest coefficients of an image or a WAV file, and write what is left of it."""
    check_output(output, [path])
    import numpy as np

    from sketchlearn.base.arrays import check_positive
    from sketchlearn.reduction.coding import keep_largest
    from sketchlearn.sensing import quality, signals, sounds

    keep, is_sound = check_positive(keep, "--keep"), sounds.is_sound(path)
    if is_sound != sounds.is_sound(output):
        raise InputError("a WAV file, and only a WAV file, is written as .wav")
    if is_sound:
        rate, original = sounds.read_sound(path)
        silence = sounds.silence_of(original.dtype)
        pieces, basis = list((original - silence).reshape(len(original), -1).T), basis or "mdct"
    else:
        original, silence = signals.read_signal(path), 0
        signals.check_format(output, original.shape, original.dtype)
        pieces, basis = [original], basis or "wavelet"
    codes = [keep_largest(piece, max(round(keep * piece.size), 1), basis) for piece in pieces]
    decoded = np.stack([code.decode() for code in codes], axis=-1).reshape(original.shape)
    decoded = signals.as_type(decoded + silence, original.dtype)
    if is_sound:
        sounds.write_sound(output, rate, decoded)
        name, peak = "snr", float(np.sqrt(np.mean(np.square(pieces, dtype=float)))) or 1.0
    else:
        signals.write_signal(output, decoded)
        name, peak = "psnr", quality.peak_of(original)
    kept, measured = sum(len(code.values) for code in codes), quality.psnr(original, decoded, peak)
    predicted = quality.decibels(peak**2, sum(code.dropped for code in codes) / original.size)
    result = {
        "output": output,
        "basis": basis,
        "kept": kept,
        name: measured,
        f"predicted_{name}": predicted,
    }
    lines = [
        f"{output}: {kept:,} of {original.size:,} {basis} coefficients",
        f"{name.upper()} {measured:.2f} dB; the dropped coefficients predict {predicted:.2f} dB "
        "before rounding and clipping",
    ]
    show(as_json, result, lines)
