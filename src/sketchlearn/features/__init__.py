"""Feature maps: a projection times a nonlinearity."""

from sketchlearn.features.maps import FeatureMap, Fourier
from sketchlearn.features.projections import Dense, Projection

__all__ = ["Dense", "FeatureMap", "Fourier", "Projection"]
