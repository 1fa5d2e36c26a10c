from dataclasses import replace

import numpy as np
import pytest

from sketchlearn.decoding.density.atoms import Atoms, Misfit


def loss(frequencies, target, emphasis, covariance, moment_penalty, atoms):
    """The misfit, written out in float64."""
    omega = np.concatenate([frequencies * 2**octave for octave in range(len(target))])
    spread = np.einsum("mi,kij,mj->km", omega, atoms.covariances, omega)
    model = atoms.weights @ np.exp(-1j * atoms.means @ omega.T - spread / 2)
    second = atoms.covariances + atoms.means[:, :, None] * atoms.means[:, None]
    excess = np.tensordot(atoms.weights, second, 1) - covariance
    moments = np.sum((atoms.weights @ atoms.means) ** 2) + np.sum(excess**2) / 4
    return (emphasis.ravel() @ np.abs(model - target.ravel()) ** 2 + moment_penalty * moments) / 2


@pytest.mark.parametrize("shape", [(0,), (3,), (3, 3)], ids=["Diracs", "diagonal", "full"])
@pytest.mark.parametrize("octaves", [1, 4])
def test_the_gradient_matches_finite_differences(rng, shape, octaves):
    target = rng.normal(size=(octaves, 21)) + 1j * rng.normal(size=(octaves, 21))
    terms = (0.3 * rng.normal(size=(21, 3)), target, rng.random((octaves, 21)), np.eye(3), 0.7)
    atoms = Atoms(rng.random(4), rng.normal(size=(4, 3)), 0.4 * rng.normal(size=(4, *shape)))
    value, gradient = Misfit(*terms)(atoms)
    assert value == pytest.approx(loss(*terms, atoms), rel=1e-4)
    for name in ("weights", "means", "roots"):
        start = getattr(atoms, name)
        step = 1e-6 * rng.normal(size=start.shape)
        up, down = (loss(*terms, replace(atoms, **{name: start + s})) for s in (step, -step))
        assert np.vdot(getattr(gradient, name), step) == pytest.approx((up - down) / 2, rel=2e-3)
