import pytest

import ubunye_core


@pytest.fixture
def record():
    """Runs code as a task of this process, and returns the receipt."""

    def run(code, **names):
        # The imports come first, as they would in an earlier cell.
        exec(IMPORTS, names)
        with ubunye_core.task("t") as running:
            exec(code, names)
        assert running.receipt.status == "success"
        assert running.receipt.failed_hooks == []
        return running.receipt

    return run


IMPORTS = """
import csv, gzip, json, logging, os, pickle, shutil, subprocess, tarfile, tempfile, zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
import joblib, numpy as np, pandas as pd, polars as pl, pyarrow as pa
import pyarrow.csv, pyarrow.feather, pyarrow.parquet as pq
rows = {"item": ["fig", "kiwi"], "qty": [globals().get("n", 1), 4]}
df = pd.DataFrame(rows)
"""
