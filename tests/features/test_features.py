from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, linalg, stats

import sketchlearn as sl
from sketchlearn import features
from sketchlearn.features import Custom, Fourier, Hadamard, Optical, Quadratic, Quantised
from sketchlearn.features.reference import fourier_sums

PROJECTIONS = {
    "dense": features.gaussian(3, 40, 1.0),
    "hadamard": features.gaussian(3, 40, 1.0, structured=True),
    "optical": Optical.draw(features.gaussian(3, 40, 1.0), -6, 6, bits=12, noise=0),
}
MAPS = {
    "fourier": (Fourier, lambda p, _: np.exp(-1j * p)),
    "quantised": (Quantised, lambda p, made: np.sign(np.cos(p + made.dither))),
    "quadratic": (Quadratic, lambda p, _: p**2),
    "custom": (lambda w: Custom(w, np.tanh), lambda p, _: np.tanh(p)),
}


@pytest.mark.parametrize("projection", PROJECTIONS)
@pytest.mark.parametrize("kind", MAPS)
def test_any_projection_with_any_nonlinearity_sketches_saves_and_merges(rng, projection, kind):
    (make, formula), rows = MAPS[kind], rng.normal(1, 0.5, size=(400, 3))
    made = make(PROJECTIONS[projection])
    sl.sketch(rows[:100], features=made).save("s")
    total = sl.load("s") + sl.sketch(rows[100:], features=made)
    wanted = formula(rows @ made.projection.matrix.T, made).mean(axis=0) / np.sqrt(40)
    assert np.linalg.norm(total.values - wanted) < (
        0.2 if projection == "optical" else 1e-5
    ) * np.linalg.norm(wanted)


def test_a_file_holds_no_code_yet_tells_functions_apart(rng):
    rows, matrix = rng.normal(size=(9, 3)), rng.normal(size=(4, 3))
    sl.sketch(rows, features=Custom(matrix, lambda p: p**3)).save("s")
    assert b"lambda" not in Path("s").read_bytes()
    with pytest.raises(sl.InputError, match="different plans"):
        sl.load("s") + sl.sketch(rows + 1, features=Custom(matrix, lambda p: p**5))
    with pytest.raises(sl.InputError, match="features="):
        sl.sketch(rows, like="s")


@pytest.mark.parametrize(("width", "size"), [(2, 5), (16, 40), (100, 300), (600, 1100)])
def test_hadamard_blocks_are_the_product_of_their_matrices(rng, width, size):
    projection = Hadamard.draw(width, rng.random(size))
    H = linalg.hadamard(projection.signs.shape[2], float)
    blocks = [(H * d3) @ (H * d2) @ (H * d1) for d1, d2, d3 in projection.signs]
    matrix = np.vstack(blocks)[:size, :width] * projection.gains[:, None]
    np.testing.assert_allclose(projection.matrix, matrix, atol=1e-12)
    values = rng.normal(size=(2, size))
    np.testing.assert_allclose(projection.adjoint(values), values @ matrix, atol=1e-9)
    rows, weights = (
        rng.normal(size=(130, width)) * np.geomspace(1, 1e5, 130)[:, None],
        rng.random(130),
    )
    for octaves in (1, 4):
        found = projection.fourier_kernel(octaves)(rows, weights)
        assert (
            np.abs(found - fourier_sums(rows, matrix, weights, octaves)).max()
            < 2e-5 * weights.sum()
        )


def test_the_laws_of_the_frequencies():
    assert stats.kstest(2 * features.gaussian(5, 2000, 2.0).matrix.ravel(), "norm").pvalue > 0.01
    assert isinstance(features.gaussian(128, 256, 1.0), Hadamard)

    def moment(power):
        return integrate.quad(
            lambda r: r**power * np.sqrt(r**2 + r**4 / 4) * np.exp(-(r**2) / 2), 0, 20
        )[0]

    radii = 2 * features.adapted_radius(5, 20_000, 2.0).lengths
    assert radii.mean() == pytest.approx(moment(1) / moment(0), rel=0.01)


@pytest.mark.parametrize("octaves", [1, 4])
def test_a_few_very_high_frequencies_are_summed_in_their_places(rng, octaves):
    frequencies = rng.normal(size=(40, 3)) * np.where(np.arange(40) % 7, 1, 2000)[:, None]
    features, rows = sl.features.Fourier(frequencies, octaves), rng.normal(size=(500, 3))
    weights = rng.random(500)
    wanted = weights @ features(rows) * np.sqrt(features.size)
    assert features.summer()(rows, weights) == pytest.approx(wanted, abs=0.01)
