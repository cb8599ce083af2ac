"""Leaving a field out of a model's JSON while it has its default.

Pydantic 2.12 has `exclude_if` for this, but Databricks pins 2.10.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import pydantic
from pydantic_core import PydanticSerializationError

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

    def model_dump(self, **options: Any) -> dict[str, Any]:
        with _passing_interrupts():
            return super().model_dump(**options)

    def model_dump_json(self, **options: Any) -> str:
        with _passing_interrupts():
            return super().model_dump_json(**options)


@contextmanager
def _passing_interrupts() -> Iterator[None]:
    """Raise Ctrl-C as itself. Pydantic wraps what a serializer raises in an error of its own."""
    try:
        yield
    except PydanticSerializationError as error:
        if "KeyboardInterrupt" in str(error):
            raise KeyboardInterrupt from None
        raise


@cache
def _marked(model: type[Omitting]) -> list[tuple[str, object]]:
    fields = model.model_fields.items()
    return [(name, field.default) for name, field in fields if OMITTED_IF_DEFAULT in field.metadata]
