"""TPC-H lineitem at scale factor 0.5: 3 million rows of 16 columns, with money as decimals."""

import subprocess
import sys
from pathlib import Path

DATA = Path(__file__).parent / "data"


def lineitem_file() -> Path:
    if not (path := DATA / "lineitem.parquet").exists():
        generator = Path(sys.executable).with_name("tpchgen-cli")
        arguments = ["parquet", "-s", "0.5", "--tables=lineitem", f"--output-dir={DATA}"]
        subprocess.run([generator, *arguments], check=True)
    return path
