"""`sketchlearn measure`."""

import click

from sketchlearn.base.files import check_output
from sketchlearn.cli import options
from sketchlearn.cli.output import show


@click.command()
@click.argument("path", metavar="SIGNAL")
@click.option(
    "--ratio", type=float, required=True, metavar="R", help="Measurements for each pixel or sample."
)
@options.output("Where to write the measurements.")
@click.option(
    "--operator",
    type=click.Choice(["fast", "gaussian", "bernoulli", "fourier", "mask"]),
    default="fast",
    help="Default: fast.",
)
@click.option("--sigma", type=float, default=0.0, help="Add Gaussian noise of this deviation.")
@options.seed
@options.as_json
def measure(
    path: str, ratio: float, output: str, operator: str, sigma: float, seed: int, as_json: bool
) -> None:
    """Take compressed measurements of an image, a WAV file or an .npy or .mat array."""
    from sketchlearn.sensing.matlab import file_of
    from sketchlearn.sensing.measurement import measure
    from sketchlearn.sensing.signals import read_signal
    from sketchlearn.sensing.sounds import is_sound, read_sound

    check_output(output, [file_of(path)])
    rate, signal = read_sound(path) if is_sound(path) else (None, read_signal(path))
    taken = measure(signal, ratio, operator, sigma=sigma, random_state=seed, rate=rate)
    taken.save(output)
    result = {
        "output": output,
        "measurements": taken.values.size,
        "operator": operator,
        "shape": taken.shape,
    }
    show(as_json, result, [f"{output}: {repr(taken)[1:-1]}"])
