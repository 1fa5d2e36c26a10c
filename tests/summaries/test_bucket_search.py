import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sketchlearn.summaries.bucket_search import BucketSearch

VALUES = st.floats(-1e100, 1e100) | st.floats(-3, 3) | st.integers(-3, 3).map(float)


@given(st.lists(VALUES, max_size=30), st.lists(VALUES, min_size=1), st.sampled_from([0, 500]))
def test_buckets_are_those_of_a_binary_search(cuts, values, more):
    cuts = np.unique(np.r_[cuts, np.random.default_rng(0).standard_cauchy(more)])
    values = np.r_[values, cuts, np.nextafter(cuts, -np.inf), np.nan]
    edges = np.r_[-np.inf, cuts, np.inf]
    found = BucketSearch(edges, np.array([0, len(edges)]))(values[None])[0]
    assert found.tolist() == (np.searchsorted(edges, values, "right") - 1).tolist()
