import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.distributions import CASES, check

from ubunye_core.compare.distributions import distribution
from ubunye_nb.ui.charts.distributions import distribution_chart
from ubunye_nb.ui.charts.drawing import as_svg


@pytest.mark.parametrize("name", CASES)
def test_each_case_is_binned_and_drawn(name):
    chart = distribution_chart(check(name, lambda table: table.to_pandas()))
    chart.to_dict()  # against Vega-Lite's schema
    assert 'aria-label="before' in as_svg(chart)


@given(st.data(), st.sampled_from([("float64", st.floats()), ("string", st.text(max_size=2))]))
def test_every_row_is_counted_once(data, column):
    kind, values = column
    old, new = (
        pd.DataFrame(
            {"v": pd.Series(data.draw(st.lists(values | st.none(), max_size=30)), dtype=kind)}
        )
        for _ in range(2)
    )
    found = distribution(old, new, "v", (kind, kind))
    bins = [*found.bins, *filter(None, [found.outside])]
    assert sum(b.before for b in bins) == len(old)
    assert sum(b.after for b in bins) == len(new)
