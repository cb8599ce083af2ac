"""TPC-H lineitem at scale factor 0.5: 3 million rows of 16 columns, with money as decimals."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

DATA = Path(__file__).parent / "data"


def lineitem_file() -> Path:
    if not (path := DATA / "lineitem.parquet").exists():
        generator = Path(sys.executable).with_name("tpchgen-cli")
        arguments = ["parquet", "-s", "0.5", "--tables=lineitem", f"--output-dir={DATA}"]
        subprocess.run([generator, *arguments], check=True)
    return path


def lineitem_frame() -> pd.DataFrame:
    """With money as doubles."""
    table = pq.read_table(lineitem_file())
    fields = [f.with_type(pa.float64()) if pa.types.is_decimal(f.type) else f for f in table.schema]
    frame: pd.DataFrame = table.cast(pa.schema(fields)).to_pandas()
    return frame
