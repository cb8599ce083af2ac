"""NumPy: its scalars and arrays as parameters, and its writers."""

import sys
from typing import Any

from xxhash import xxh3_128_hexdigest

from ubunye_core.inference.literals import DIGEST_MARK, refuse_over_limit
from ubunye_core.plugins.integrations import Calls, Integration
from ubunye_core.plugins.registry import fingerprint


def _literal(value: Any) -> str | None:
    np = sys.modules["numpy"]
    if isinstance(value, np.generic | np.dtype):
        return str(value)
    if type(value) is not np.ndarray:
        return None
    refuse_over_limit(value.nbytes)
    if value.dtype.hasobject or value.dtype.kind == "T":  # their bytes are addresses
        import pandas as pd

        contents = fingerprint(pd.Series(value.ravel(), dtype=object)).exact_hash
    else:
        contents = xxh3_128_hexdigest(value.tobytes())
    return contents and f"array {value.dtype} {value.shape} {DIGEST_MARK}{contents}"


INTEGRATION = Integration(
    "numpy",
    [
        # They go through Python's `open`, which is how they are recorded.
        Calls("write", "numpy", r"save(txt|z\w*)?", is_recorded=False),
        Calls("write", "numpy:ndarray", "tofile", is_recorded=False),
    ],
    pure="numpy",
    literal=_literal,
)
