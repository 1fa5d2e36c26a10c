"""What would help a model whose sketch has not settled it."""

import numpy as np

from sketchlearn.base import limits
from sketchlearn.decoding.cells import is_many
from sketchlearn.decoding.density.density import Density
from sketchlearn.models.verdict.fits import Fit, KMeansFit
from sketchlearn.sketching.planning.anchors import cells_for
from sketchlearn.summaries.encoder import FROM_ROWS, GIVEN

DRIFT_REMEDY = (
    "the rows have drifted from those that the plan was made for, so a larger --size would help "
    "little; sketch them again with a plan that suits them, without --like"
)
NOISE_REMEDY = (
    "the privacy noise is the likely cause, so a larger --size would help little: more rows, "
    "tighter bounds, a larger --epsilon, a --delta or a smaller model would"
)
SPREAD_RATIO = 4  # a column has drifted if its spread is this many times more or less than planned
DRIFTED_SHARE = 0.2  # of the rows that are far out or of the columns that drifted, to blame drift
FEATURES_PER_UNKNOWN = 16  # for each coordinate of each centre, in the sketch size that is advised


def remedy(fit: Fit) -> str:
    density, subset, count = fit.density, fit.subset, fit.components
    if fit.is_noisy:
        return NOISE_REMEDY
    if density and _has_drifted(density):
        return DRIFT_REMEDY
    if isinstance(fit, KMeansFit) and is_many(count, len(subset.schema)) and _could_have_cells(fit):
        chosen = "" if subset.is_whole else "only these columns, "
        cells = cells_for(count, len(subset.schema))
        return f"for {count} clusters, sketch again with {chosen}--cells {cells}"
    if density is None:
        return "fewer clusters, classes or columns would need less detail"
    size = density.sketch_size
    wanted = max(4 * size, FEATURES_PER_UNKNOWN * count * density.encoded_width)
    wanted = min(1 << int(np.ceil(np.log2(wanted))), limits.SIZE)
    larger = f"sketching again with --size {wanted} (now {size}) would keep more detail, and "
    return f"{larger * (wanted > size)}a smaller model needs less"


def _could_have_cells(fit: Fit) -> bool:
    subset = fit.subset
    return subset.schema.is_numeric and all(s.encoder.source == FROM_ROWS for s in subset.sketches)


def _has_drifted(density: Density) -> bool:
    outer = sum(shell.moments.weight for shell in density.shells if shell.index)
    far = outer / density.moments.weight
    ratios = np.sqrt(density.shells[0].moments.variance) / density.scale
    misfits = (ratios > SPREAD_RATIO) | ((ratios < 1 / SPREAD_RATIO) & (ratios > 0))
    return density.calibration != GIVEN and max(far, misfits.mean()) > DRIFTED_SHARE
