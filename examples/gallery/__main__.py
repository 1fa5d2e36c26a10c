"""Draw every figure into build/gallery: `python examples/gallery [--small]`."""

import runpy
import warnings
from pathlib import Path

from sklearn.exceptions import ConvergenceWarning

warnings.simplefilter("ignore", ConvergenceWarning)  # several figures show where fits turn poor
for script in sorted(Path(__file__).parent.glob("[a-z]*.py")):
    runpy.run_path(str(script), run_name="__main__")
