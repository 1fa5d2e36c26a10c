import json
import os
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

os.environ["MPLBACKEND"] = "Agg"
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):  # the tests run side by side
    os.environ[name] = "1"

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def rng():
    import numpy as np

    return np.random.default_rng(0)


@dataclass
class Command:
    """Runs the command in this process. `out` and `err` hold what it last printed."""

    capture: object
    out: str = ""
    err: str = ""

    def status(self, line, *more):
        from sketchlearn.cli.main import run

        status = run([*line.split(), *map(str, more)])
        self.out, self.err = self.capture.readouterr()
        return status

    def __call__(self, line, *more):
        assert self.status(line, *more) == 0, self.err
        return self.out

    def json(self, line, *more):
        return json.loads(self(line, *more, "--json"))

    def refuses(self, line, *more):
        assert self.status(line, *more) == 2, self.out
        errors = [text for text in self.err.splitlines() if text.startswith("error: ")]
        assert errors == self.err.splitlines()[-1:] and not self.out
        return errors[0]


@pytest.fixture
def cli(capfd):
    return Command(capfd)
