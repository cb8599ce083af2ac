"""Arrays: NumPy's, SciPy's sparse ones, xarray's and PyTorch's."""

import sys
from dataclasses import dataclass
from typing import Any

from ubunye_core.adapters.values.adapter import WalkedAdapter
from ubunye_core.adapters.values.parts import Parts
from ubunye_core.adapters.values.scalars import scalar_rule
from ubunye_core.plugins.values import Bundle


@dataclass(eq=False)
class ArrayAdapter(WalkedAdapter):
    name: str
    classes: tuple[str, ...]
    kind = "array"

    def recognises(self, cls: type) -> bool:
        return super().recognises(cls) and scalar_rule(cls) is None

    def parts(self, value: Any) -> Parts:
        from ubunye_core.adapters.arrays.kinds import PARTS

        return PARTS[self.name](value)

    def presentation(self, bundle: Bundle) -> str | None:
        numpy = sys.modules.get("numpy")
        return str(numpy.get_printoptions()["precision"]) if numpy else None

    def about(self, value: Any) -> str:
        from ubunye_core.adapters.arrays.kinds import about

        return about(value)


ADAPTERS = (
    ArrayAdapter("numpy", ("numpy.ndarray", "numpy.void")),
    ArrayAdapter("sparse", ("scipy._spbase", "scipy.spmatrix")),
    ArrayAdapter(
        "xarray", tuple(f"xarray.{n}" for n in ("DataArray", "Dataset", "DataTree", "Variable"))
    ),
    ArrayAdapter("pandas-array", ("pandas.ExtensionArray",)),
    ArrayAdapter("arrow-array", ("pyarrow.Array", "pyarrow.ChunkedArray")),
    ArrayAdapter("torch", ("torch.Tensor",)),
)
