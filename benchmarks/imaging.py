"""Images from the user's own instrument, with default options, beside peers and a simple loop.

Every operator is a plain LinearOperator or matrix. Figures are means over the images, in dB, with
CPU seconds in brackets.
"""

import time
from functools import partial
from importlib.resources import files

import numpy as np
from common import heading, row, run
from scipy import fft, sparse
from scipy.sparse.linalg import LinearOperator
from sensing import picture
from skimage import restoration, transform

from sketchlearn import sensing

IMAGES = ("camera", "astronaut", "coffee", "chelsea", "brick", "coins")
SCANS = ("camera", "astronaut", "shepp_logan_phantom")


def single_stage(image, sigma):
    """The yardstick for the priors: the garrote on 8 × 8 DCT blocks, at 16 shifts."""
    side, limit = len(image), 1.7 * sigma
    padded = np.pad(image, 8, "symmetric").astype(np.float32)
    sums, totals = np.zeros_like(padded), np.zeros_like(padded)
    cosines = fft.dctn(np.eye(64, dtype=np.float32).reshape(64, 8, 8), axes=(1, 2), norm="ortho")
    cosines, count = cosines.reshape(64, 64), side // 8 + 1
    for top, left in ((i, (3 * i + turn) % 8) for turn in (0, 4) for i in range(8)):
        window = np.s_[top : top + side + 8, left : left + side + 8]
        spectra = (
            padded[window].reshape(count, 8, count, 8).swapaxes(1, 2).reshape(-1, 64) @ cosines
        )
        lost = 1 / np.maximum((spectra / np.float32(limit)) ** 2, 1)
        lost[:, 0] = 0
        weights = 1 / (64 - lost.sum(axis=1, keepdims=True))
        noise = ((spectra * lost * weights) @ cosines.T).reshape(count, count, 8, 8)
        sums[window] += noise.swapaxes(1, 2).reshape(side + 8, -1)
        totals[window] += weights.reshape(count, count).repeat(8, 0).repeat(8, 1)
    return image - sums[8:-8, 8:-8] / totals[8:-8, 8:-8]


def simple_loop(A, y, shape):
    """A gradient step with momentum, then the denoiser. A must have a norm of 1."""
    x = ahead = A.H @ y
    for sigma in np.geomspace(60, 1, 60):
        noisy = (ahead + A.H @ (y - A @ ahead)).reshape(shape)
        new = single_stage(noisy.real, sigma).ravel()
        new = new + 1j * single_stage(noisy.imag, sigma).ravel() if np.iscomplexobj(y) else new
        x, ahead = new, new + 0.7 * (new - x)
    return x + A.H @ (y - A @ x)


def plain(A):
    return LinearOperator(A.shape, A.matvec, A.rmatvec, dtype=A.dtype)


def score(image, solve):
    start = time.process_time()
    x = solve()
    return sensing.psnr(image.ravel(), x.ravel(), 255), time.process_time() - start


def cells(scores):
    return [f"{decibels:.1f} ({seconds:.2f})" for decibels, seconds in np.mean(scores, axis=0)]


def ours(A, y, shape, **options):
    return sensing.recover(A, y, shape, **options).x


def warm_up():
    """Compile, so that no figure includes that."""
    sensing.denoise(picture("camera", 32), 5.0, "blocks")


def _simulated(name, ratio, image):
    A = plain(sensing.operator(name, image.shape, round(ratio * image.size)))
    y = A @ image.ravel()
    solvers = [partial(solve, A, y, image.shape) for solve in (ours, simple_loop)]
    if name == "mask":
        missing = (A.H @ np.ones(len(y))).reshape(image.shape) == 0
        solvers.append(lambda: restoration.inpaint_biharmonic(image * ~missing, missing))
    return solvers


def _single_pixel(image):
    patterns = np.random.default_rng(0).integers(0, 2, (round(0.3 * image.size), image.size)) * 1.0
    y = patterns @ image.ravel()

    def centred_loop():
        centred = patterns - patterns.mean(axis=0)
        norm = (len(y) ** 0.5 + image.size**0.5) / 2
        mean_row = patterns.mean(axis=0) / np.linalg.norm(patterns.mean(axis=0))
        rows = np.vstack([centred / norm, mean_row])
        A = LinearOperator(rows.shape, rows.dot, rows.T.dot, dtype=float)
        return simple_loop(A, A @ image.ravel(), image.shape)

    return [partial(ours, patterns, y, image.shape), centred_loop]


def tasks():
    warm_up()
    heading("Real images", "Task", "Ours", "Simple loop", "Biharmonic", "Least lead over the loop")
    for title, side, solvers in [
        ("fast, ratio 0.3, wrapped", 256, partial(_simulated, "fast", 0.3)),
        ("0/1 patterns, ratio 0.3", 64, _single_pixel),
        ("30% of the pixels", 256, partial(_simulated, "mask", 0.3)),
        ("fast, ratio 0.02", 256, partial(_simulated, "fast", 0.02)),
    ]:
        images = [picture(name, side) for name in IMAGES]
        scores = np.array([[score(image, solve) for solve in solvers(image)] for image in images])
        lead = np.min(scores[:, 0, 0] - scores[:, 1, 0])
        row(f"{title}, {side}²", *[*cells(scores), ""][:3], f"{lead:+.1f}")


def cartesian(side):
    """A quarter of the lines of k-space: the central 8%, and others that thin out from there."""
    frequency = np.abs(np.arange(side) - side // 2) / side
    order = np.argsort((frequency > 0.04) * frequency * np.random.default_rng(0).random(side))
    return np.isin(np.indices((side, side))[0], order[: side // 4])


def radial(side):
    """Spokes on the grid, which cover a fifth of it."""
    mask, radii = np.zeros((side, side), bool), np.arange(-side, side, 0.5)
    for angle in np.linspace(0, np.pi, round(0.17 * side), endpoint=False):
        places = np.rint(side // 2 + np.outer([np.cos(angle), np.sin(angle)], radii)).astype(int)
        mask[tuple(places[:, ((places >= 0) & (places < side)).all(axis=0)])] = True
    return mask


def _scan(name, mask, coils, sigma):
    """Our scores, the loop's, and those of SigPy's two priors at their best weights."""
    import sigpy.mri

    side, rng = len(mask), np.random.default_rng(0)
    u, v = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    image = picture(name, side) * (255 if "phantom" in name else 1)
    image = image * np.exp(1j * (2 * u + 2 * v * v + np.sin(4 * u * v)))
    maps = sigpy.mri.birdcage_maps((coils, side, side)) if coils > 1 else np.ones((1, side, side))
    maps = maps.astype(complex)
    sense = sigpy.mri.linop.Sense(maps, weights=mask * 1.0)  # both sides pay for the same operator
    noise = rng.normal(0, sigma / 2**0.5, (*maps.shape, 2)) @ [1, 1j]
    kspace = sense(image) + mask * noise
    A = LinearOperator(
        (kspace.size, image.size),
        lambda x: sense(x.reshape(image.shape)).ravel(),
        lambda values: sense.H(values.reshape(kspace.shape)).ravel(),
        dtype=complex,
    )

    def tuned(app):
        """Walk up or down a ladder of weights until the result gets worse."""

        def at(rung):
            weight = 0.3 * 2.5**rung
            return score(
                image, lambda: app(kspace, maps, weight, mask * 1.0, show_pbar=False).run()
            )

        tried = {0: at(0), 1: at(1)}
        while (best := max(tried, key=tried.get)) in (min(tried), max(tried)) and abs(best) < 5:
            rung = best + (1 if best == max(tried) else -1)
            tried[rung] = at(rung)
        return tried[best]

    solvers = [partial(solve, A, kspace.ravel(), image.shape) for solve in (ours, simple_loop)]
    apps = sigpy.mri.app.TotalVariationRecon, sigpy.mri.app.L1WaveletRecon
    return [score(image, solve) for solve in solvers] + [tuned(app) for app in apps]


def mri():
    warm_up()
    columns = ("Ours", "Simple loop", "SigPy, total variation", "SigPy, wavelets", "Least lead")
    heading("Complex MRI, 128 × 128", "Sampling", "Coils", "σ", *columns)
    for sampling, coils, sigma in [
        (cartesian, 1, 0),
        (radial, 1, 0),
        (radial, 1, 5),
        (cartesian, 8, 2),
    ]:
        scores = np.array([_scan(name, sampling(128), coils, sigma) for name in SCANS])
        lead = np.min(scores[:, 0, 0] - scores[:, 1:, 0].max(axis=1))
        row(sampling.__name__, coils, sigma, *cells(scores), f"{lead:+.1f}")


def priors():
    warm_up()
    heading("The fast operator, 256 × 256", "Ratio", "Image", "One stage", "dct", "blocks")
    for ratio in (0.1, 0.3):
        A, scores = sensing.operator("fast", (256, 256), round(ratio * 256**2)), []
        for name in IMAGES:
            image = picture(name, 256)
            solve = partial(ours, A, A @ image.ravel(), image.shape, noise=0.0)
            choices = single_stage, "dct", "blocks"
            scores.append([score(image, partial(solve, denoiser=choice)) for choice in choices])
            row(str(ratio), name, *cells(scores[-1:]))
        row(str(ratio), "mean", *cells(scores))


def projections(side, views):
    """Parallel-beam CT. Each pixel is shared between the two nearest detectors of a view."""
    down, across = (np.indices((side, side)) - (side - 1) / 2).reshape(2, -1)
    detectors, pixels, blocks = int(1.42 * side) + 3, np.tile(np.arange(side**2), 2), []
    for angle in np.linspace(0, np.pi, views, endpoint=False):
        place = down * np.cos(angle) + across * np.sin(angle) + (detectors - 1) / 2
        left, share = place.astype(int), place % 1
        entries = np.r_[1 - share, share], (np.r_[left, left + 1], pixels)
        blocks.append(sparse.csr_array(entries, (detectors, side**2)))
    return sparse.vstack(blocks).tocsr()


def nonnegative_tv(A, y, side, weight, steps):
    """min ½‖y − Ax‖² + weight·TV(x) over x ≥ 0, by Pock and Chambolle's preconditioned steps."""
    slope = sparse.diags_array([-np.r_[np.ones(side - 1), 0], np.ones(side - 1)], offsets=[0, 1])
    same, gain, balance = sparse.eye_array(side), A.sum(axis=0).mean() / 4, (weight / 255) ** 0.5
    slopes = gain * sparse.vstack([sparse.kron(slope, same), sparse.kron(same, slope)]).tocsr()
    back, slopes_back = A.T.tocsr(), slopes.T.tocsr()
    dual_step = balance / np.maximum(A.sum(axis=1), 1e-9)
    step = 1 / balance / (A.sum(axis=0) + 4 * gain)
    x = ahead = np.zeros(side**2)
    misfit, flows = np.zeros(len(y)), np.zeros((2, side**2))
    for _ in range(steps):
        misfit = (misfit + dual_step * (A @ ahead - y)) / (1 + dual_step)
        flows += balance / (2 * gain) * (slopes @ ahead).reshape(2, -1)
        flows /= np.maximum(np.sqrt((flows**2).sum(axis=0)) * gain / weight, 1)
        new = np.maximum(x - step * (back @ misfit + slopes_back @ flows.ravel()), 0)
        x, ahead = new, 2 * new - x
    return x


def _slices(side):
    """Real CT slices from pydicom's test data, with air at 0, and the phantom. The peak is 255."""
    import pydicom

    own, extra = files("pydicom") / "data/test_files", files("data_store") / "data"
    for name, path, air in [
        ("spine", own / "CT_small.dcm", 0),
        ("head 1", extra / "693_UNCR.dcm", 0),
        ("head 2", own / "J2K_pixelrep_mismatch.dcm", -1000),
        ("abdomen", extra / "explicit_VR-UN.dcm", -1000),
    ]:
        image = np.maximum(pydicom.dcmread(path).pixel_array - float(air), 0)
        image = transform.resize(image, (side, side), anti_aliasing=True)
        yield name, 255 * image / image.max()
    yield "phantom", 255 * picture("shepp_logan_phantom", side)


def ct():
    warm_up()
    slices = dict(_slices(128))
    heading("CT at 128 × 128: ours / total variation, both nonnegative", "Views", "Noise", *slices)
    for views, level in [(12, 0), (30, 0), (60, 0), (12, 0.005), (60, 0.005)]:
        A, found, seconds = projections(128, views), [], []
        weights, steps = ((50, 150, 450), 400) if level else ((0.75, 5), 1000)
        for image in slices.values():
            y = A @ image.ravel()
            y += np.random.default_rng(0).normal(0, level * y.max(), len(y))
            own = score(image, partial(ours, A, y, image.shape, nonnegative=True))
            peer = max(score(image, partial(nonnegative_tv, A, y, 128, w, steps)) for w in weights)
            found.append(f"{own[0]:.1f} / {peer[0]:.1f}")
            seconds.append((own[1], peer[1]))
        row(views, f"{level:.1%}", *found, "{:.1f} / {:.1f} s".format(*np.mean(seconds, axis=0)))


def _exact_tv(A, y, side):
    """The least total variation that fits y, for orthonormal rows, by Chambolle and Pock."""
    x = ahead = A.H @ y
    flows, dual_step = np.zeros((2, side, side)), 0.01
    for _ in range(1500):
        flows[0, :-1] += dual_step * np.diff(ahead.reshape(side, side), axis=0)
        flows[1, :, :-1] += dual_step * np.diff(ahead.reshape(side, side), axis=1)
        flows /= np.maximum(np.sqrt((flows**2).sum(axis=0)), 1)
        pull = np.diff(flows[0], axis=0, prepend=0) + np.diff(flows[1], axis=1, prepend=0)
        new = x + pull.ravel() / (8 * dual_step)
        new += A.H @ (y - A @ new)
        x, ahead = new, 2 * new - x
    return x


def walsh():
    warm_up()
    side = 128
    columns = ("Ours", "Total variation", "Least lead", "Ours, with the 256 coarsest among them")
    heading("Walsh rows chosen at random, 128 × 128", "Ratio", *columns)
    coarsest = (side * np.arange(16)[:, None] + np.arange(16)).ravel()
    shuffled = np.random.default_rng(0).permutation(side**2)
    for ratio in (0.1, 0.3, 0.5):
        uniform, layered = (
            sensing.walsh(rows[: round(ratio * side**2)], (side, side), "sequency-2d") / side
            for rows in (np.r_[k, shuffled[~np.isin(shuffled, k)]] for k in (0, coarsest))
        )
        scores = []
        for image in (picture(name, side) for name in IMAGES):
            solvers = [
                partial(ours, uniform, uniform @ image.ravel(), image.shape),
                partial(_exact_tv, uniform, uniform @ image.ravel(), side),
                partial(ours, layered, layered @ image.ravel(), image.shape),
            ]
            scores.append([score(image, solve) for solve in solvers])
        lead = min(own[0] - peer[0] for own, peer, _ in scores)
        row(str(ratio), *cells(scores)[:2], f"{lead:+.1f}", cells(scores)[2])


if __name__ == "__main__":
    run(tasks, mri, priors, ct, walsh)
