"""Model files: plain JSON, with a checksum against damage."""

import json
import zlib
from typing import Any

import numpy as np

from sketchlearn.base.archive import check_format
from sketchlearn.base.errors import InputError
from sketchlearn.base.files import PathLike, write_json
from sketchlearn.models.clustering.kmeans import KMeansModel
from sketchlearn.models.clustering.mixture import MixtureModel
from sketchlearn.models.inputs import Inputs
from sketchlearn.models.model import Model
from sketchlearn.models.pca import PCAModel
from sketchlearn.models.prediction.additive import AdditiveModel
from sketchlearn.models.prediction.blended_classifier import BlendedClassifier
from sketchlearn.models.prediction.boosted import BoostedClassifier, BoostedRegression
from sketchlearn.models.prediction.class_mixtures import ClassMixtures
from sketchlearn.models.prediction.conditional import ConditionalModel
from sketchlearn.models.prediction.linear import LinearModel
from sketchlearn.models.projection import ProjectionModel
from sketchlearn.models.verdict.verdict import Verdict

VERSION = 3
_MODELS: list[type[Model]] = [
    KMeansModel,
    MixtureModel,
    PCAModel,
    ProjectionModel,
    LinearModel,
    ConditionalModel,
    ClassMixtures,
    BlendedClassifier,
    AdditiveModel,
    BoostedRegression,
    BoostedClassifier,
]


def document(model: Model) -> dict[str, Any]:
    """A model as plain lists and numbers."""
    fields = {
        "format": "sketchlearn model",
        "version": VERSION,
        "kind": model.kind,
        **model.inputs.fields(),
        **model.verdict.fields(),
        **model.fields(),
    }
    return json.loads(json.dumps(fields, allow_nan=False, default=lambda x: np.asarray(x).tolist()))


def save_model(model: Model, path: PathLike) -> None:
    fields = document(model)
    fields["checksum"] = _checksum(fields)
    write_json(path, fields)


def load_model(path: PathLike) -> Model:
    with open(path, "rb") as file:
        start = file.read(1 << 16)
        if not start.lstrip().startswith(b"{"):
            raise InputError(f"{path} is not a model file; `sketchlearn fit` writes those")
        text = start + file.read()
    try:
        fields = json.loads(text)
        check_format(fields, "model", VERSION, path)
        if "checksum" in fields and fields.pop("checksum") != _checksum(fields):
            raise InputError(
                f"{path} is damaged or has been edited; if you edited it, remove its checksum"
            )
        verdict = Verdict.from_fields(fields)
        model = next(model for model in _MODELS if model.kind == fields["kind"])
        return model.from_fields(Inputs.from_fields(fields), verdict, fields)
    except InputError:
        raise
    except Exception:
        raise InputError(f"{path} is damaged or cut short; it is not a valid model") from None


def _checksum(fields: Any) -> str:
    return f"{zlib.crc32(json.dumps(fields, sort_keys=True).encode()):08x}"
