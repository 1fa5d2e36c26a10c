"""The main job in a clean environment with no extras, installed from a local git URL."""

import subprocess
import sys
import tempfile

from common import ROOT, heading, row, run, timed


def first_runs():
    with tempfile.TemporaryDirectory() as folder:

        def call(program, *arguments):
            command = [f"{folder}/bin/{program}", *arguments]
            return timed(
                lambda: subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE)
            )[0]

        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        call("pip", "install", "-q", f"git+{ROOT.resolve().as_uri()}")
        heading("Seconds for the flights example", "Run", "sketch", "fit kmeans")
        for name in ("first, which compiles", "later"):
            sketching = call(
                "sketchlearn", "sketch", ROOT / "examples/data/flights.csv.gz", "-o", "s"
            )
            row(
                name,
                f"{sketching:.1f}",
                f"{call('sketchlearn', 'fit', 'kmeans', 's', '-k', '10', '-o', 'm'):.1f}",
            )


if __name__ == "__main__":
    run(first_runs)
