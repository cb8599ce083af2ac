import numpy as np
import pandas as pd

from ubunye_core import task
from ubunye_core.model.receipt import Receipt


def test_only_a_receipt_of_thousands_of_columns_is_written_without_indentation():
    lines = []
    for width in (3, 1500):
        with task("wide") as run:
            run.output("table", pd.DataFrame(np.ones((2, width))))
        written = run.receipt.to_json()
        assert Receipt.from_json(written).outputs == run.receipt.outputs
        lines.append(written.count(b"\n"))
    assert lines[0] > lines[1] == 1
