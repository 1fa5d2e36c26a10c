"""`sketchlearn.GenerativeNetwork`."""

from typing import Any, Self

import numpy as np

from sketchlearn.base import limits
from sketchlearn.base.arrays import Array, Seed, generator
from sketchlearn.base.errors import InputError, need
from sketchlearn.base.files import PathLike
from sketchlearn.decoding.subset import Subset
from sketchlearn.estimators.base import Kept, SketchEstimator
from sketchlearn.synthesis.sources import LATENT_SIZE, STEPS
from sketchlearn.tables.schema import Schema


def _networks() -> Any:
    return need("sketchlearn.models.network", "torch", "a generative network")


class GenerativeNetwork(SketchEstimator):
    """A neural network that turns noise into rows, trained on a sketch alone.

    Parameters
    ----------
    module
        A `torch.nn.Module` from n × `latent_size` noise to n × d z-scores. It is copied, not
        changed. By default, three hidden layers of 128.
    steps
        Steps of Adam.
    progress
        Show a progress bar, if standard error is a terminal.
    size, random_state, n_jobs
        As for `sketchlearn.sketch`. The seed also drives training and `sample`.

    Attributes
    ----------
    verdict_, evidence_
        Whether the network matches the sketch much better than one Gaussian does.

    References
    ----------
    Schellekens and Jacques, "Compressive Learning of Generative Networks", arXiv:2002.05095.

    Examples
    --------
    >>> import numpy as np
    >>> import sketchlearn as sl
    >>> sketch = sl.sketch(np.random.default_rng(0).normal(size=(500, 2)), size=64)
    >>> network = sl.GenerativeNetwork(steps=20).fit_sketch(sketch)  # real use needs more steps
    >>> network.sample(5).shape
    (5, 2)
    """

    def __init__(
        self,
        module: Any = None,
        *,
        latent_size: int = LATENT_SIZE,
        steps: int = STEPS,
        progress: bool = True,
        size: int | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.module = module
        self.latent_size = latent_size
        self.steps = steps
        self.progress = progress
        self.size = size
        self.random_state = random_state
        self.n_jobs = n_jobs

    def sample(self, n_samples: int = 1) -> Array:
        """Rows within each column's range, and whole where its values are whole."""
        count = limits.check_count(n_samples, "n_samples", 10**15)
        return self.model_.sample(count, generator(self.random_state))

    def to_frame(self) -> Any:
        raise InputError("a network has no centres or coefficients to show; `sample` gives rows")

    def save(self, path: PathLike) -> None:
        """Write the weights, and no code."""
        self.model_.save(path)

    @classmethod
    def load(cls, path: PathLike, module: Any = None) -> Self:
        """Read a saved network to sample from. If it had a module of your own, pass one like it."""
        network = _networks().load_network(path, module)
        loaded = cls(module, latent_size=network.latent_size)
        loaded._start(Schema.of_numbers(network.columns), None)
        loaded.n_features_in_, loaded._model = len(network.columns), network
        loaded._kept = "model"
        return loaded

    def _check_parameters(self) -> None:
        super()._check_parameters()
        _networks().check_latent_size(self.latent_size)
        limits.check_count(self.steps, "steps", 10**9)

    def _enough_to_go_on(self) -> Kept:
        return "model"

    def _learn(self, subset: Subset, rng: np.random.Generator) -> Any:
        return _networks().fit_network(
            subset, self.module, self.latent_size, self.steps, rng, self.progress
        )
