"""Strict checking of settings that users write. A wrong key's error names the nearest right one."""

from typing import Any, TypeVar

import pydantic
from pydantic_core import PydanticCustomError

from ubunye_core.model.errors import UbunyeError, did_you_mean, listed, sentence

_S = TypeVar("_S", bound="Settings")

KeyPath = tuple[str | int, ...]


class SettingError(UbunyeError):
    def __init__(self, key_path: KeyPath, problem: str) -> None:
        self.key_path, self.problem = key_path, problem
        where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in key_path)
        super().__init__(f"{where.removeprefix('.')}: {problem}" if where else problem)


class Settings(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, defer_build=True, coerce_numbers_to_str=True)

    @classmethod
    def checked(cls: type[_S], data: object, **context: object) -> _S:
        """Validate what a user wrote. Raises SettingError, which quotes keys and never values."""
        try:
            return cls.model_validate(data, context=context)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            key = (first["ctx"]["key"],) if first["type"] == "unknown_key" else ()
            problem = first["msg"].removeprefix("Value error, ").removeprefix("Input ")
            if first["type"] == "model_type":
                problem = "should be a mapping of keys to values"
            raise SettingError((*first["loc"], *key), sentence(problem)) from None

    @pydantic.model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any, info: pydantic.ValidationInfo) -> Any:
        # Python code may use a field's name, where a file must use its alias.
        if info.context is None and cls.model_config.get("populate_by_name"):
            return data
        known: list[str] = []
        for name, field in cls.model_fields.items():
            alias = field.validation_alias or name
            known += map(str, getattr(alias, "choices", [alias]))
        for key in data if isinstance(data, dict) else ():
            if key not in known:
                hint = did_you_mean(str(key), known) or f" The keys are {listed(known, 20)}."
                context = {"key": str(key), "hint": hint}
                raise PydanticCustomError("unknown_key", "there is no such key.{hint}", context)
        return data
