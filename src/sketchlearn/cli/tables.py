"""Fitted models as readable tables."""

import math
import shutil
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

from sketchlearn.cli.output import table
from sketchlearn.display import number, share

if TYPE_CHECKING:
    from sketchlearn.sketching.sketch import Sketch

BIC_ROWS = 5_000  # a density is only as exact as a sample of about this size


class ClusterView(ABC):
    """How to print models with K clusters, and to choose among them."""

    def __init__(self, sketch: "Sketch") -> None:
        self.sketch = sketch

    @abstractmethod
    def clusters(self, model: Any) -> tuple[Any, Any]:
        """Their weights and their centres."""

    @abstractmethod
    def scores(self, model: Any) -> dict[str, float]: ...

    @abstractmethod
    def merit(self, scores: dict[str, Any]) -> float: ...

    def count(self, model: Any) -> int:
        return len(self.clusters(model)[0])

    def lines(self, model: Any) -> list[str]:
        """One line for each cluster or, if that is too wide, for each column."""
        weights, centres = self.clusters(model)
        spreads = self.sketch.typical_spread
        rows = [["cluster", "share", *model.columns]]
        for k, (weight, centre) in enumerate(zip(weights, centres, strict=True)):
            rows.append([str(k), share(weight), *map(number, centre.tolist(), spreads.tolist())])
        lines = table(rows[0], rows[1:], most=len(rows))
        if len(lines[0]) > shutil.get_terminal_size((100, 24)).columns:
            head, *rest = zip(*rows, strict=True)
            lines = min(lines, table(head, rest), key=lambda lines: len(lines[0]))
        return lines


class KMeansView(ClusterView):
    def clusters(self, model: Any) -> tuple[Any, Any]:
        return model.weights, model.centers

    def scores(self, model: Any) -> dict[str, float]:
        return {name: getattr(model, name) for name in ("cost", "explained", "variance_ratio")}

    def merit(self, scores: dict[str, Any]) -> float:
        return scores["variance_ratio"]


class MixtureView(ClusterView):
    def clusters(self, model: Any) -> tuple[Any, Any]:
        return model.mixture.weights, model.mixture.means

    def scores(self, model: Any) -> dict[str, float]:
        rows = min(self.sketch.moments.effective_rows, BIC_ROWS)
        bic = model.n_parameters * math.log(rows) / rows - 2 * model.log_likelihood
        return {"log_likelihood": model.log_likelihood, "bic_per_row": bic}

    def merit(self, scores: dict[str, Any]) -> float:
        return -scores["bic_per_row"]


def choices(entries: list[dict[str, Any]], best: int) -> list[str]:
    rows = [[number(v) if isinstance(v, float) else v for v in entry.values()] for entry in entries]
    lines = table(["K", *list(entries[0])[1:]], rows, most=len(rows))
    lines[best + 1] += "  <- suggested"
    return lines


def components(model: Any) -> list[str]:
    rows = []
    for name, variance, axis in zip(
        model.outputs, model.explained_variance, model.components, strict=True
    ):
        leading = ", ".join(
            f"{axis[j]:+.2f} {model.columns[j]}" for j in (-abs(axis)).argsort()[:3]
        )
        rows.append(
            [name, number(variance), share(variance / (model.total_variance or 1)), leading]
        )
    return table(["component", "variance", "share", "largest loadings"], rows)


def classes(model: Any) -> list[str]:
    rows = zip(
        model.classes,
        map(share, model.priors),
        (len(m.weights) for m in model.mixtures),
        strict=True,
    )
    return table(["class", "share", "Gaussians"], rows)


def regression(model: Any) -> list[str]:
    if model.kind == "mixture regression":
        return [f"{model.target}, from a mixture of {len(model.mixture.weights)} linear models"]
    terms = [("(intercept)", model.intercept), *zip(model.columns, model.coefficients, strict=True)]
    rows = [[name, number(value)] for name, value in terms]
    return [*table(["column", "coefficient"], rows), "", f"R² for {model.target}: {model.r2:.4f}"]
