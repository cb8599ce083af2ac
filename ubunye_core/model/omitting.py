"""Leaving a field out of a model's JSON while it has its default.

Pydantic 2.12 has `exclude_if` for this, but Databricks pins 2.10.
"""

from functools import cache
from typing import Any

import pydantic

# In a field's `Annotated`, this marks it.
OMITTED_IF_DEFAULT = object()


class Omitting(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(defer_build=True)

    @pydantic.model_serializer(mode="wrap")
    def _omit(self, dump: pydantic.SerializerFunctionWrapHandler) -> Any:
        data = dump(self)
        for name, default in _marked(type(self)):
            if name in data and data[name] == default:
                del data[name]
        return data


@cache
def _marked(model: type[Omitting]) -> list[tuple[str, object]]:
    fields = model.model_fields.items()
    return [(name, field.default) for name, field in fields if OMITTED_IF_DEFAULT in field.metadata]
