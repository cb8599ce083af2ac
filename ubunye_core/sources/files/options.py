"""How a file is read or written. The names are Spark's, as in the engine's config.yaml."""

import codecs
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AliasChoices, BeforeValidator, Field

from ubunye_core.model.settings import Settings


def _check_encoding(name: str) -> str:
    try:
        b"a".decode(codecs.lookup(name).name, "ignore")
    except LookupError:
        raise ValueError("is not a known encoding, such as utf-8 or cp1252") from None
    return name


def _parse_tab(value: Any) -> Any:
    return "\t" if value in ("\\t", "tab") else value


def _split(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) else value


_Character = Annotated[
    str, Field(pattern=r"^[\x01-\x09\x0b\x0c\x0e-\x7f]$"), BeforeValidator(_parse_tab)
]


class Options(Settings):
    # None assumes a header, but refuses the file if the first row looks like data.
    header: bool | None = None
    infer: bool = Field(default=True, alias="inferSchema")
    sep: _Character | None = Field(default=None, validation_alias=AliasChoices("sep", "delimiter"))
    quote: _Character = '"'
    escape: _Character | None = None
    encoding: Annotated[str, AfterValidator(_check_encoding)] | None = None
    null_value: str | None = Field(default=None, alias="nullValue")
    date_format: str | None = Field(
        default=None, validation_alias=AliasChoices("dateFormat", "timestampFormat")
    )
    # Accepted for the engine's sake: a quoted line break is always read as one.
    multiline: bool = Field(default=False, alias="multiLine")

    # The rest are not Spark's.
    decimal: Literal[".", ","] | None = None
    text: Annotated[list[str], BeforeValidator(_split)] = Field(default_factory=list)
    sheet: str | None = None
    skip_rows: int | None = Field(default=None, ge=0, alias="skipRows")
    units_row: bool | None = Field(default=None, alias="unitsRow")
    skip_footer: int | None = Field(default=None, ge=0, alias="skipFooter")
