"""Drawing a Vega-Lite chart with no browser.

Vega runs in QuickJS, which can reach neither files nor the network. `scripts/update-vega` fills
`vendor`.
"""

import json
from collections.abc import Mapping
from importlib.resources import files

import quickjs

from ubunye_core.model.errors import UbunyeError

_SCRIPTS = ("host.js", "vendor/vega.min.js", "vendor/vega-lite.min.js", "draw.js")
# A user's chart can ask for any amount of work, and Ctrl-C is not heard inside QuickJS.
_MOST_SECONDS, _MOST_BYTES = 30, 512 << 20


class DrawingError(UbunyeError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"The chart could not be drawn: {reason}.")


def vegalite_to_svg(spec: Mapping[str, object]) -> str:
    """Return the chart as SVG. Raises DrawingError, also if its data is at an address."""
    # A context cannot be shared between threads, and a new one is ready in a tenth of a second.
    context = quickjs.Context()
    context.set_time_limit(_MOST_SECONDS)
    context.set_memory_limit(_MOST_BYTES)
    try:
        for script in _SCRIPTS:
            context.eval((files(__name__) / script).read_text("utf-8"))
        context.get("draw")(json.dumps(spec))
        while context.get("outcome") is None:
            if not context.execute_pending_job():
                raise DrawingError("it needs too much time or memory")
    except quickjs.JSException as error:
        raise DrawingError(str(error).partition("\n")[0]) from error
    outcome: dict[str, str] = json.loads(context.get("outcome"))
    if "error" in outcome:
        raise DrawingError(outcome["error"])
    return outcome["svg"]
