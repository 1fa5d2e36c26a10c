"""A generative network, trained on a sketch alone. This module needs PyTorch."""

import copy
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from sketchlearn.base import limits
from sketchlearn.base.archive import Arrays, names, read_archive, shaped, write_archive
from sketchlearn.base.arrays import Array
from sketchlearn.base.errors import InputError
from sketchlearn.base.files import PathLike
from sketchlearn.base.progress import progress_bar
from sketchlearn.decoding.density.centred_sketch import CentredSketch, in_z_scores
from sketchlearn.decoding.density.denoising import denoised
from sketchlearn.decoding.subset import Subset
from sketchlearn.features.reference import with_octaves
from sketchlearn.models.verdict.fits import NetworkFit
from sketchlearn.models.verdict.table import judge
from sketchlearn.models.verdict.verdict import Verdict

VERSION = 1
BATCH, FREQUENCIES = 256, 512  # rows in each of a step's two batches, and features that it sees


def default_module(latent_size: int, width: int, seed: int) -> Any:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        sizes = itertools.pairwise([latent_size, 128, 128, 128])
        hidden = [layer for pair in sizes for layer in (torch.nn.Linear(*pair), torch.nn.SiLU())]
        return torch.nn.Sequential(*hidden, torch.nn.Linear(128, width))


@dataclass(frozen=True)
class Network:
    """One module for each shell, from Gaussian noise to that shell's z-scores."""

    columns: tuple[str, ...]
    verdict: Verdict
    modules: list[Any]
    latent_size: int
    shares: Array
    frames: Array  # for each shell: the mean, deviation, minimum, maximum, and 1 where whole

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        rows = []
        numbers = rng.multinomial(count, self.shares / self.shares.sum())
        for module, frame, number in zip(self.modules, self.frames, numbers, strict=True):
            mean, spread, low, high, whole = frame
            made = mean + spread * _generate(module, self.latent_size, number, rng)
            rows.append(np.clip(np.where(whole, np.rint(made), made), low, high))
        return rng.permutation(np.concatenate(rows))

    def save(self, path: PathLike) -> None:
        arrays = {"shares": self.shares, "frames": self.frames} | {
            f"{index}.{name}": tensor.cpu().double().numpy()
            for index, module in enumerate(self.modules)
            for name, tensor in module.state_dict().items()
        }
        header = {"columns": self.columns, "latent_size": self.latent_size, **self.verdict.fields()}
        write_archive(path, "network", VERSION, header, arrays)


def load_network(path: PathLike, module: Any) -> Network:
    """A file holds weights and no code, so a module of the user's own must be given again."""

    def build(header: Any, arrays: Arrays) -> Network:
        columns = names(header["columns"])
        shares = shaped(arrays["shares"], None)
        size = header["latent_size"]
        check_latent_size(size)
        frames = shaped(arrays["frames"], len(shares), 5, len(columns))
        modules = [_fresh(module, size, len(columns), 0).eval() for _ in shares]
        for index, one in enumerate(modules):
            state = {
                n.partition(".")[2]: torch.tensor(a)
                for n, a in arrays.items()
                if n.startswith(f"{index}.")
            }
            try:
                one.load_state_dict(state)
            except RuntimeError:
                raise InputError(
                    f"{path} is of another architecture; pass the module that was trained"
                ) from None
        verdict = Verdict.from_fields(header)
        return Network(columns, verdict, modules, size, shares, frames)

    return read_archive(path, "network", VERSION, build)


def check_latent_size(size: int) -> None:
    limits.check_count(size, "latent_size", 4096)


def _fresh(module: Any, latent_size: int, width: int, seed: int) -> Any:
    return default_module(latent_size, width, seed) if module is None else copy.deepcopy(module)


def fit_network(
    subset: Subset,
    module: Any,
    latent_size: int,
    steps: int,
    rng: np.random.Generator,
    progress: bool = True,
) -> Network:
    parts = [
        (denoised(part, s.encoder, rng).as_encoded(s.encoder), s.encoder)
        for s in subset.sketches
        for part in s.parts
    ]
    shares = np.array([part.moments.weight for part, _ in parts]) / subset.weight
    columns, modules, frames, misfit = subset.sketches[0].encoder.columns, [], [], 0.0
    for (part, encoder), share in zip(parts, shares, strict=True):
        moments, centred = part.moments, in_z_scores(part, encoder)
        modules.append(_fresh(module, latent_size, len(columns), int(rng.integers(2**31))))
        frames.append(
            [moments.mean, centred.coordinates.scale, moments.low, moments.high, moments.whole]
        )
        with progress_bar("Training", progress) as advance:
            goal = _Goal(centred)
            _train(modules[-1], goal, latent_size, 1 + int(steps * max(share, 0.1)), rng, advance)
        misfit += share * goal.relative_misfit(_generate(modules[-1], latent_size, 4000, rng))
    verdict = judge(NetworkFit(subset=subset, misfit=misfit))
    return Network(columns, verdict, modules, latent_size, shares, np.array(frames))


class _Goal:
    """The sketch, as the means of cos(ω·t + offset)."""

    def __init__(self, centred: CentredSketch) -> None:
        frequencies = with_octaves(centred.frequencies, len(centred.target))
        target = centred.target.ravel()
        phase_spread, offsets = centred.phase_spread.ravel(), centred.dither
        if offsets is None:  # the imaginary part is a cosine too, a quarter turn on
            frequencies, target = np.tile(frequencies, (2, 1)), np.r_[target.real, target.imag]
            offsets = np.repeat([0, np.pi / 2], len(phase_spread))
            phase_spread = np.tile(phase_spread, 2)
        self.frequencies, self.offsets, self.target = (
            torch.tensor(a, dtype=torch.float32) for a in (frequencies, offsets, target)
        )
        self.phase_spread, self.floor = phase_spread, 0.5 / centred.rows + centred.noise

    def misses(self, scores: Any, chosen: Any) -> Any:
        phases = torch.addmm(self.offsets[chosen], scores, self.frequencies[chosen].T)
        return torch.cos(phases).mean(dim=0) - self.target[chosen]

    def relative_misfit(self, scores: Array) -> float:
        """Against the same rows made Gaussian, and allowing for sampling noise."""
        chosen = np.argsort(np.abs(np.log(self.phase_spread / 3 + 1e-9)))[:2048]
        first, second = (
            self.misses(torch.tensor(half, dtype=torch.float32), chosen)
            for half in np.split(scores, 2)
        )
        phases = self.frequencies[chosen].numpy() @ scores[:1000].T
        smooth = np.cos(self.offsets[chosen].numpy()) * np.exp(-phases.var(axis=1) / 2)
        gaussian = float(np.mean((smooth - self.target[chosen].numpy()) ** 2))
        own = max(float((first * second).mean()) - self.floor, 0)
        return own / (gaussian + 4 * self.floor + 1e-3)


def _train(
    module: Any,
    goal: _Goal,
    latent_size: int,
    steps: int,
    rng: np.random.Generator,
    advance: Callable[..., None],
) -> None:
    """The loss is the product of two independent batches' misses. One batch's squared miss would
    include its own variance, and so reward a network that collapses."""
    optimiser = torch.optim.Adam(module.parameters(), betas=(0.9, 0.99))
    module.train()
    for step in range(steps):
        done = step / steps
        optimiser.param_groups[0]["lr"] = 5e-3 * min(20 * done + 0.05, 1.02 - done)
        # Coarse frequencies place the mass first. Finer ones join in as it settles.
        odds = 1 / (1 + (goal.phase_spread / (2 + 12 * done)) ** 2)
        chosen = rng.choice(len(odds), FREQUENCIES, p=odds / odds.sum())
        scores = module(torch.from_numpy(rng.standard_normal((2 * BATCH, latent_size), np.float32)))
        if scores.shape != (2 * BATCH, goal.frequencies.shape[1]):
            raise InputError(
                f"the module must map n × {latent_size} noise to "
                f"n × {goal.frequencies.shape[1]} z-scores"
            )
        first, second = scores[:BATCH], scores[BATCH:]
        of_means = first.mean(0) * second.mean(0)  # z-scores have mean 0 and variance 1
        of_variances = 0.2 * ((first**2).mean(0) - 1) * ((second**2).mean(0) - 1)
        of_features = goal.misses(first, chosen) * goal.misses(second, chosen)
        loss = of_features.mean() + 0.03 * (of_means + of_variances).mean()
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(module.parameters(), 0.1)
        optimiser.step()
        advance(done, "")
    module.eval()


def _generate(module: Any, latent_size: int, count: int, rng: np.random.Generator) -> Array:
    with torch.no_grad():
        noise = torch.from_numpy(rng.standard_normal((count, latent_size), np.float32))
        return torch.cat([module(some) for some in noise.split(1 << 14)]).double().numpy()
