"""The openai and anthropic SDKs: their calls are recorded, replayed, priced and limited."""

from contextlib import AbstractContextManager
from functools import partial

from ubunye_core.model.llm_settings import is_controlled
from ubunye_core.plugins.integrations import Calls, Integration
from ubunye_core.runtime.patching import Call


def _hook(sdk: str, call: Call) -> AbstractContextManager[object]:
    from ubunye_core.adapters.llm.sdks import model_call

    return model_call(sdk, call)


INTEGRATIONS = [
    Integration(
        sdk,
        [
            Calls("request", f"{sdk}._base_client:{kind}APIClient", "request")
            for kind in ("Sync", "Async")
        ],
        hook=partial(_hook, sdk),
        is_required=is_controlled,
    )
    for sdk in ("openai", "anthropic")
]
