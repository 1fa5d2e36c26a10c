import hashlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import fft
from skimage import data, metrics

import sketchlearn as sl
from sketchlearn import sensing

CAMERA = data.camera()[60:124, 200:264]


def psnr(image, found):
    return metrics.peak_signal_noise_ratio(image, np.clip(found, 0, 255).astype(image.dtype))


def test_the_default_recovers_camera_at_full_size():
    assert psnr(data.camera(), sensing.measure(data.camera(), 0.7).recover().x) > 45


@pytest.mark.parametrize("operator", ["fast", "gaussian", "bernoulli"])
def test_message_passing_beats_sparsity_which_beats_least_squares(operator):
    taken = sensing.measure(CAMERA[:48, :40], 0.5, operator)
    default, *others = (
        taken.recover(*choice) for choice in [(), ("lasso", "dct", 1.0), ("least-squares",)]
    )
    scores = [psnr(CAMERA[:48, :40], found.x) for found in (default, *others)]
    assert "AMP" in default.method and scores[0] > scores[1] + 2.5 > scores[2] + 12.5


@pytest.mark.parametrize("operator", ["fourier", "mask"])
def test_annealing_takes_over_where_the_operator_is_not_random(operator):
    taken = sensing.measure(CAMERA, 0.5, operator)
    found, sparse = taken.recover(), taken.recover("lasso")
    assert "annealed" in found.method and psnr(CAMERA, found.x) > psnr(CAMERA, sparse.x) + 2


def test_annealing_takes_over_on_divergence(rng):
    A = rng.normal(size=(300, 576)) * np.geomspace(1, 1e-2, 300)[:, None]
    y = A @ CAMERA[:24, :24].ravel()
    assert not sensing.amp(A, y, (24, 24)).converged
    found, sparse = (sensing.recover(A, y, (24, 24), solver=solver) for solver in (None, "lasso"))
    assert "annealed" in found.method
    assert psnr(CAMERA[:24, :24], found.x) > psnr(CAMERA[:24, :24], sparse.x) - 0.5


@pytest.mark.parametrize("solver", ["amp", "lasso", "bpdn", "omp"])
def test_every_solver_copes_with_noise(solver):
    found = sensing.measure(CAMERA, 0.6, sigma=5).recover(solver)
    assert found.converged and psnr(CAMERA, found.x) > 23


@pytest.mark.parametrize("operator", ["fast", "gaussian"])
def test_a_denoiser_of_ones_own(rng, operator):
    x, A = rng.normal(size=2000) * (rng.random(2000) < 0.05), sensing.operator(operator, 2000, 800)
    found = sensing.amp(
        A, A @ x, 2000, denoiser=lambda v, sigma: v - np.clip(v, -1.5 * sigma, 1.5 * sigma)
    )
    assert found.converged and np.abs(found.x - x).max() < 1e-3


@pytest.mark.parametrize("transform", [np.asarray, fft.idct], ids=["spikes", "tones"])
def test_the_basis_of_a_vector_is_found(rng, transform, cli):
    signal = transform(rng.normal(size=500) * (rng.random(500) < 0.04))
    A = rng.normal(size=(200, 500))
    np.save("x.npy", signal), np.save("A.npy", A), np.save("y.npy", A @ signal)
    cli("measure x.npy --ratio 0.4 -o m")
    for source in ("m", "y.npy --matrix A.npy"):
        cli(f"recover {source} -o out.npy")
        assert np.linalg.norm(np.load("out.npy") - signal) < 1e-3 * np.linalg.norm(signal)


@pytest.mark.parametrize(
    "image",
    [CAMERA[:41, :53], CAMERA.astype(np.uint16) * 257, data.astronaut()[60:124, 180:244]],
    ids=["grey", "16-bit", "colour"],
)
def test_images_keep_their_shape_and_type(cli, image):
    Image.fromarray(image).save("in.png")
    cli("measure in.png --ratio 0.6 -o m")
    result = cli.json("recover m -o out.png --reference in.png")
    found = np.asarray(Image.open("out.png"))
    assert (found.shape, found.dtype) == (image.shape, image.dtype)
    assert result["psnr"] == pytest.approx(metrics.peak_signal_noise_ratio(image, found))
    assert result["psnr"] > 33 and result["ssim"] > 0.9
    assert set(np.load("m")) == {"header", "values"}


def test_operators_are_the_same_everywhere():
    matrices = [sensing.operator(name, (6, 7), 20).matrix for name in ("gaussian", "bernoulli")]
    kept = [
        sensing.operator(name, (6, 7), 20, real=True).kept for name in ("fast", "fourier", "mask")
    ]
    digest = hashlib.sha256(b"".join(array.tobytes() for array in matrices + kept))
    assert digest.hexdigest()[:16] == "d83b778d4101fbb0"


def test_bad_signals_and_files(cli):
    np.save("nan.npy", [1.0, np.nan]), np.save("x.npy", np.ones((9, 9)))
    Path("fake.png").write_text("words")
    assert "NaN" in cli.refuses("measure nan.npy --ratio 0.5 -o m")
    assert "neither an image" in cli.refuses("measure fake.png --ratio 0.5 -o m")
    assert "ratio" in cli.refuses("measure x.npy --ratio 2 -o m")
    cli("measure x.npy --ratio 1 -o m")
    assert "cannot hold" in cli.refuses("recover m -o out.jpg")
    assert "must have shape" in cli.refuses("recover nan.npy --matrix x.npy -o out.npy")
    Path("m").write_bytes(Path("m").read_bytes()[:-40])
    with pytest.raises(sl.InputError, match="damaged"):
        sensing.load("m")


def test_an_image_of_spikes_is_not_taken_for_a_photograph(rng):
    image = rng.normal(size=(32, 32)) * (rng.random((32, 32)) < 0.03)
    np.testing.assert_allclose(sensing.measure(image, 0.4).recover().x, image, atol=1e-3)
