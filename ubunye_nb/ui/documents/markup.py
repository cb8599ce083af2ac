"""What all HTML here is built from. Text becomes markup only through `text` and `tag`."""

import json
import re
from base64 import b64encode
from dataclasses import asdict
from enum import Enum
from functools import cache
from html import escape
from importlib.resources import files

from ubunye_core.model.digests import digest
from ubunye_nb.ui.documents.document import printable
from ubunye_nb.ui.documents.routes import Route

_IMPORT = re.compile(r"^import .*\n", re.MULTILINE)
_NEEDLESS = re.compile(r"/\*.*?\*/|(?<=[{};:,]) +| +(?={)| *\n *", re.DOTALL)


class Medium(Enum):
    # In a notebook file, where viewers may strip styles, scripts and SVG.
    SAVED = "saved"
    # A page of our own, with no kernel or server to fetch more from.
    REPORT = "report"
    LIVE = "live"


def text(plain: str) -> str:
    return escape(printable(plain))


def tag(name: str, inner: str = "", classes: str = "", /, **attributes: object) -> str:
    """Wrap the markup `inner`. Attributes of None or False are left out, and `_` becomes `-`."""
    given = {"class": classes or None, **attributes}
    written = "".join(
        f' {key.replace("_", "-")}="{"" if value is True else text(str(value))}"'
        for key, value in given.items()
        if value is not None and value is not False
    )
    return f"<{name}{written}>" + ("" if name in ("img", "input") else f"{inner}</{name}>")


def encoded(route: Route) -> str:
    return json.dumps(asdict(route), separators=(",", ":"))


def anchor(section: str) -> str:
    """Return the HTML id of a task's section in a report."""
    return f"task-{digest(section)[-12:]}"


def image(svg: str, description: str) -> str:
    """Return SVG as an image on white, because an image cannot take the theme's colours."""
    on_white = svg.replace("<svg ", '<svg style="color:#222;background:#fff" ', 1)
    return embedded("image/svg+xml", on_white.encode(), description)


def embedded(mime: str, data: bytes, description: str) -> str:
    return tag("img", src=f"data:{mime};base64,{b64encode(data).decode()}", alt=description)


def module(name: str) -> str:
    return (files("ubunye_nb.ui") / "frontend" / name).read_text("utf-8")


@cache
def front_end(*more: str) -> str:
    """Join the JavaScript modules, as a script sent as text has no folder to import from."""
    names = ("dom.js", "tabs.js", "canvas.js", "view.js", *more)
    return _IMPORT.sub("", "".join(map(module, names)))


@cache
def styles(*sheets: str) -> str:
    """Return a minified style tag, because each card carries its own copy."""
    css = "".join((files(__package__) / "styles" / f"{n}.css").read_text("utf-8") for n in sheets)
    return tag("style", _NEEDLESS.sub("", css))
