"""A spelling of a missing cell means the same whatever its column is used for."""

from pathlib import Path

import pytest

import sketchlearn as sl


@pytest.mark.parametrize("gap", ["NA", "N/A", "null", "#N/A", " NaN "])
def test_a_missing_level_is_a_missing_group(gap):
    Path("t.csv").write_text("x,region\n" + f"1,east\n2,{gap}\n3,\n4,None\n" * 5)
    whole, grouped = sl.sketch("t.csv", size=16), sl.sketch("t.csv", size=16, by="region")
    assert dict(whole.counts("region")) == {"east": 5, "None": 5}
    rows = {name: grouped.group(name).n_rows for name in grouped.groups}
    assert rows == {"east": 5, "None": 5, "(missing)": 10}


def test_a_public_list_of_groups_can_name_na():
    Path("t.csv").write_text("x,region\n" + "1,EU\n2,NA\n" * 500)
    options = {"bounds": {"x": (0, 3)}, "epsilon": 50, "size": 16}
    sketch = sl.sketch("t.csv", by="region", groups=["EU", "NA"], **options)
    assert sketch.group("NA").n_rows == pytest.approx(500, abs=50)
