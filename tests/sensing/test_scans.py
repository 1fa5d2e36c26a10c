"""The bound at zero, pixels that no coil sees, Walsh rows at random, and MATLAB's files."""

from pathlib import Path

import numpy as np
import pytest
from scipy import io, optimize, sparse
from skimage import data, restoration, transform
from sklearn.linear_model import Lasso

import sketchlearn as sl
from sketchlearn import sensing
from sketchlearn.sensing.denoiser import reduce_variation

HEAD = transform.resize(data.shepp_logan_phantom(), (32, 32), anti_aliasing=True)


def projections(views):
    """Sums along parallel lines through a 32 × 32 image."""
    down, across = (np.indices((32, 32)) - 15.5).reshape(2, -1)
    angles = np.arange(views)[:, None] * np.pi / views
    rays = np.rint(down * np.cos(angles) + across * np.sin(angles) + 23.2).astype(int)
    places = (rays + 47 * np.arange(views)[:, None]).ravel(), np.tile(np.arange(1024), views)
    return sparse.csr_array((np.ones(views * 1024), places), (47 * views, 1024))


def test_the_bound_helps_ct(cli):
    A = projections(10)
    sparse.save_npz("A.npz", A), np.save("y.npy", A @ HEAD.ravel())
    cli("recover y.npy --matrix A.npz --shape 32,32 --nonnegative -o out.npy")
    found, free = np.load("out.npy"), sensing.recover(A, A @ HEAD.ravel(), HEAD.shape).x
    assert found.min() >= 0 > free.min()
    assert sensing.psnr(HEAD, found) > sensing.psnr(HEAD, np.maximum(free, 0)) + 2


@pytest.mark.parametrize("solver", [None, "amp", "lasso", "bpdn", "omp"])
def test_every_solver_keeps_the_bound_and_loses_nothing(solver):
    taken, basis = sensing.measure(HEAD, 0.3), None if solver in (None, "amp") else "dct"
    bound, free = (taken.recover(solver, basis, 0.01, nonnegative=b).x for b in (True, False))
    assert bound.min() >= 0 > free.min() and sensing.psnr(HEAD, bound) > sensing.psnr(HEAD, free)


def test_every_colour_keeps_the_bound():
    image = np.stack([HEAD, HEAD.T, 0 * HEAD], axis=2)
    bound, free = (sensing.measure(image, 0.4).recover(nonnegative=b).x for b in (True, False))
    assert bound.min() >= 0 and sensing.psnr(image, bound) > sensing.psnr(image, free)


def test_the_bounded_solvers_agree_with_peers(rng):
    A, y = rng.normal(size=(40, 30)), rng.normal(size=40)
    peer = Lasso(2 / 40, fit_intercept=False, positive=True, tol=1e-12).fit(A, y).coef_
    np.testing.assert_allclose(sensing.lasso(A, y, 2, 1e-12, nonnegative=True).x, peer, atol=1e-5)
    found = sensing.recover(A, y, solver="least-squares", nonnegative=True)
    assert found.converged
    np.testing.assert_allclose(found.x, optimize.nnls(A, y)[0], atol=1e-4)


def test_the_bound_recovers_spikes_from_fewer_measurements(rng):
    A, spikes = rng.normal(size=(70, 200)), np.r_[1 + rng.random(28), np.zeros(172)]
    bound, free = (
        sensing.recover(A, A @ spikes, basis="identity", noise=0, nonnegative=b).x
        for b in (True, False)
    )
    assert np.abs(bound - spikes).max() < 0.01 < 0.3 < np.abs(free - spikes).max()


def test_a_complex_signal_has_no_sign():
    with pytest.raises(sl.InputError, match="only a real signal"):
        sensing.recover(sensing.mri(HEAD >= 0), np.ones(1024), HEAD.shape, nonnegative=True)


def test_total_variation_agrees_with_scikit_image(rng):
    noisy = HEAD[:16] + rng.normal(0, 0.1, (16, 32))
    peer = restoration.denoise_tv_chambolle(noisy, 0.05, eps=0, max_num_iter=1000)
    np.testing.assert_allclose(reduce_variation(noisy, 0.05, 300), peer, atol=2e-3)


def test_pixels_that_no_coil_sees_are_zero(rng):
    down, across = np.indices(HEAD.shape) - 15.5
    seen = np.hypot(down, across) < 15
    maps = np.array([seen * np.exp(side * across / 20 + 0.1j * down) for side in (-1, 1)])
    A, image = sensing.mri((abs(down) < 4) | (rng.random((32, 1)) < 0.4), maps), HEAD + 0.2
    found = sensing.recover(A, A @ image.ravel(), HEAD.shape).x
    assert not found[~seen].any() and sensing.psnr(image[seen], found[seen]) > 25


def test_broad_shapes_are_found_from_random_walsh_rows(rng):
    image = transform.resize(data.camera(), (64, 64))
    A = sensing.walsh(np.union1d(0, rng.permutation(4096)[:2000]), image.shape)
    found, plain = (
        sensing.recover(A, A @ image.ravel(), image.shape, solver=solver).x
        for solver in (None, "least-squares")
    )
    assert sensing.psnr(image, found) > sensing.psnr(image, plain) + 14


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("unfolding", ["C", "F"])
def test_a_matrix_from_matlab(cli, rng, form, unfolding):
    A, image = rng.normal(size=(20, 12)), rng.random((3, 4))
    io.savemat("scan.mat", {"A": form(A), "y": (A @ image.ravel(unfolding))[:, None], "n": 3})
    line = "recover scan.mat:y --matrix scan.mat:A --shape 3,4 --solver least-squares -o out.npy"
    cli(line, *["--by-column"] * (unfolding == "F"))
    np.testing.assert_allclose(np.load("out.npy"), image, atol=1e-8)
    assert ("--by-column" in cli.err) == (unfolding == "C")


def test_kspace_masks_and_vectors_from_matlab(cli, rng):
    mask = rng.random(HEAD.shape) < 0.8
    mask[14:19, 14:19] = True
    kspace = np.fft.fftshift(np.fft.fft2(np.fft.ifftshift(HEAD), norm="ortho"))
    io.savemat("k.mat", {"k": kspace, "note": "text", "TE": 3.5}, do_compression=True)
    io.savemat("mask.mat", {"mask": sparse.csc_array(mask)})
    cli("recover k.mat --kspace --mask mask.mat --solver least-squares -o out.npy")
    filled = np.fft.fftshift(np.fft.ifft2(np.fft.ifftshift(kspace * mask), norm="ortho"))
    np.testing.assert_allclose(np.load("out.npy"), filled, atol=1e-8)
    io.savemat("x.mat", {"x": np.arange(9.0)})
    assert cli.json("measure x.mat --ratio 1 -o m")["shape"] == [9]


def test_matlab_files_that_cannot_be_used(cli):
    io.savemat("two.mat", {"a": np.ones(3), "b": np.ones(3)})
    io.savemat("struct.mat", {"s": {"a": np.ones(3)}})
    Path("cut.mat").write_bytes(Path("two.mat").read_bytes()[:150])
    Path("new.mat").write_bytes(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + bytes(400))
    for name, cause in [
        ("two.mat", "as in two.mat:a"),
        ("two.mat:c", "name one"),
        ("struct.mat", "struct"),
        ("cut.mat", "damaged"),
        ("new.mat", "'-v7'"),
        ("absent.mat:a", "absent.mat"),
    ]:
        assert cause in cli.refuses(f"measure {name} --ratio 1 -o m")
    assert "also an input" in cli.refuses("measure two.mat:a --ratio 1 -o two.mat")
