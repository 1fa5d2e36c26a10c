import numpy as np
import pandas as pd
import pytest

import sketchlearn as sl


@pytest.mark.filterwarnings("ignore:the verdict is poor")
@pytest.mark.parametrize("kind", ["linear", "additive", "trees"])
def test_a_model_does_not_promise_what_it_has_learned_of_the_noise(simulated, rng, kind):
    """Long-tailed columns that go together have a covariance that noise easily makes singular."""
    size = rng.lognormal(size=(8000, 1))
    frame = pd.DataFrame(size * rng.lognormal(0, 0.2, (8000, 5)), columns=[*"abcde"]).clip(0, 40)
    frame["y"] = (frame["a"] + rng.lognormal(size=8000)).clip(0, 40)
    train, test = frame[:4000], frame[4000:]
    for _ in range(1 if kind == "trees" else 4):
        sketch = sl.sketch(
            train, bounds=dict.fromkeys(frame, (0, 40)), epsilon=1, delta=1e-6, size=64
        )
        model = sl.Regressor(kind).fit_sketch(sketch, "y")
        score = model.score(test.drop(columns="y"), test["y"])
        assert model.evidence_["quality"]["expected"] < np.maximum(score, -1) + 0.15


def test_trees_predict_the_groups_of_a_private_sketch(simulated, rng):
    shop = rng.integers(2, size=2000)
    frame = pd.DataFrame({"paid": shop * 4 + rng.normal(3, 1, 2000), "shop": shop})
    private = {"bounds": {"paid": (0, 10)}, "epsilon": 3, "delta": 1e-6, "groups": ["0", "1"]}
    sketch = sl.sketch(frame, by="shop", size=64, **private)
    model = sl.Classifier(kind="trees").fit_sketch(sketch)
    assert model.evidence_["quality"]["expected"] == pytest.approx(0.977, abs=0.04)
