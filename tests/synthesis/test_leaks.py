"""A copy or a page must not hand over one person's values."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import without_trees

import sketchlearn as sl


def staff(rows):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "salary": rng.lognormal(11, 0.4, rows).round(2),
            "bonus": rng.choice([0, 499.99, 1500], rows),
            "age": rng.integers(20, 65, rows),
            "team": rng.choice(["sales", "support"], rows),
        }
    )


@pytest.mark.parametrize("rows", [12, 60, 250, 2000])
@pytest.mark.parametrize("kind", ["plain", "weighted", "grouped", "format 2"])
def test_no_salary_is_a_real_one_and_shared_values_stay(rng, rows, kind):
    table = staff(rows)
    options = {
        "weighted": {"sample_weight": rng.lognormal(0, 0.5, rows)},
        "grouped": {"by": "team"},
    }
    sketch = sl.sketch(table, size=16, **options.get(kind, {}))
    made = sl.sample(without_trees(sketch) if kind == "format 2" else sketch, 5000, as_frame=True)
    assert made.salary.isin(table.salary).mean() < 0.003
    assert table.salary.min() < made.salary.min() and made.salary.max() < table.salary.max()
    assert made.salary.mean() == pytest.approx(sketch.mean[0], rel=0.1)
    assert rows < 60 or set(made.bonus) == {0, 499.99, 1500}


def test_a_tiny_group_is_neither_drawn_nor_asked_for(cli):
    table = staff(300)
    table.loc[0, "team"], table.loc[1:3, "team"] = "chief", "board"
    sl.sketch(table, by="team", size=16).save("s")
    for group in ("chief", "board"):
        assert "give those away" in cli.refuses(f"sample s -n 5 -o x.csv --group {group}")
        assert "too few rows" in cli.refuses(f"sample s -n 5 -o x.csv --where team={group}")
    assert set(sl.sample(sl.load("s"), 5000, as_frame=True).team) == {"sales", "support"}


def test_a_small_group_does_not_get_its_rows_back_from_the_trees(rng):
    rows = rng.integers(8, size=(20_000, 1)) + rng.integers(4, size=(20_000, 8))
    sketch = sl.sketch(rows, by=np.arange(20_000) < 15, size=16)
    made = sl.sample(sketch.group(True), 2000)
    assert (made[:, None] == rows[:15]).all(axis=2).any(axis=1).mean() < 0.02


def test_a_condition_that_singles_someone_out_is_refused():
    table = staff(500)
    with pytest.raises(sl.InputError, match="too few rows have salary >="):
        sl.sample(sl.sketch(table, size=16), 5, where=f"salary >= {table.salary.max()}")


def test_a_report_spells_out_nobody(cli):
    table = staff(400)
    table.loc[0] = 4_213_377.0, 88_888.0, 97, "chief executive"
    sl.sketch(table, size=256).save("s")
    cli("report s -k 4 -o page.html")
    page = Path("page.html").read_text("utf-8")
    assert "too small to describe" in page and "support" in page
    for value in ("4,213,", "4.21", "88,888", "chief exec", ">97<", " 97"):
        assert value not in page
