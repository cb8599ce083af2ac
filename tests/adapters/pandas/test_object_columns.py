import io
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from ubunye_core.plugins.registry import fingerprint


def column(*values):
    return pd.DataFrame({"v": np.fromiter(values, object, len(values))})


@pytest.mark.parametrize(
    "make",
    [
        lambda n: {n, "a"},
        lambda n: [{"k": {n}}],
        lambda n: Path(str(n)),
        lambda n: SimpleNamespace(n=n),
        lambda n: Ridge().fit([[0], [1]], [0, n]),
        lambda n: pd.DataFrame({"a": [n]}),
        lambda n: lambda: n,
    ],
)
def test_a_column_of_objects_is_hashed_by_their_state(make):
    first, shuffled, changed = (
        fingerprint(column(make(a), None, make(b))) for a, b in [(1, 2), (2, 1), (1, 3)]
    )
    assert first.error is None
    assert first.data_hash == shuffled.data_hash != changed.data_hash


def test_an_object_with_a_handle_or_its_own_table_leaves_the_column_unhashed():
    assert "cannot be read" in fingerprint(column(SimpleNamespace(file=io.StringIO()))).error
    frame = column(owner := SimpleNamespace()).assign(again=lambda f: f.v)
    owner.frame = frame
    assert "cannot be read" in fingerprint(frame).error


def test_geometries_count_with_their_reference_system():
    gpd = pytest.importorskip("geopandas")

    def places(x, crs):
        shapes = gpd.GeoSeries.from_wkt([f"POINT ({x} 0)", None], crs=crs)
        return fingerprint(gpd.GeoDataFrame(geometry=shapes)).data_hash

    assert places(1, 4326) == places(1, 4326)
    assert len({None, places(1, 4326), places(2, 4326), places(1, 3857), places(1, None)}) == 5
