import pandas as pd
import pytest

import sketchlearn as sl
from sketchlearn.decoding.conditions import Condition


@pytest.mark.parametrize("day", ["1970-01-01", "1970-01-02"])
def test_a_date_without_a_zone_is_read_in_that_of_its_column(day):
    when = pd.date_range("1969-12-30", periods=100, freq="h", tz="Asia/Tokyo")
    column = sl.sketch(pd.DataFrame({"when": when}), size=16).profile["when"]
    assert Condition.of(column, ">", day).value == pd.Timestamp(day, tz="Asia/Tokyo").timestamp()
