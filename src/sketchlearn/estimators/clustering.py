"""What `KMeans` and `GaussianMixture` share: they may choose among several numbers of clusters."""

import warnings

from sklearn.exceptions import ConvergenceWarning

from sketchlearn.decoding.density.density import components_for
from sketchlearn.estimators.base import SketchEstimator
from sketchlearn.models.clustering.choosing import Choices, M
from sketchlearn.models.kinds import DECODERS, check_choice


class ClusterEstimator(SketchEstimator):
    decoder: str
    _choices: list[dict[str, float | str]]

    @property
    def choices_(self) -> list[dict[str, float | str]]:
        self.model_  # noqa: B018  # learning sets it
        return self._choices

    def _counts(self) -> list[int]:
        """The values of K to try, checked and in rising order."""
        raise NotImplementedError

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._counts()
        check_choice(self.decoder, DECODERS, "the decoder")

    def _pickled_components(self) -> int:
        return components_for(self._counts()[-1])

    def _chosen(self, found: Choices[M]) -> M:
        self._choices = found.table()
        if message := found.shortfall:
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return found.model
