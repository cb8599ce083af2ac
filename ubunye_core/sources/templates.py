"""Jinja variables in sources, targets and config.yaml."""

import os
from collections.abc import Mapping
from dataclasses import dataclass

from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.locations import URL
from ubunye_core.model.redaction import redacted, redacted_url, redacted_value


@dataclass(frozen=True)
class Templates:
    variables: Mapping[str, str | None]

    def render(self, text: str) -> str:
        """Fill in the variables. Raises UbunyeError, also for a variable that has no value."""
        return _render(text, self.variables, os.environ)

    def render_for_show(self, text: str) -> str:
        """Render with every credential hidden, also one that a variable puts within a path."""
        if "{" not in text:
            return _shown(text)
        variables, environment = (
            {name: value and redacted_value(name, value) for name, value in mapping.items()}
            for mapping in (self.variables, os.environ)
        )
        return _shown(_render(text, variables, environment))


def _shown(text: str) -> str:
    return redacted_url(text) if URL.match(text.removeprefix("jdbc:")) else redacted(text)


def _render(text: str, variables: Mapping[str, str | None], env: Mapping[str, str | None]) -> str:
    if "{{" not in text and "{%" not in text:
        return text
    from jinja2 import StrictUndefined, UndefinedError
    from jinja2.sandbox import SandboxedEnvironment

    defined = {name: value for name, value in variables.items() if value is not None}
    sandbox = SandboxedEnvironment(undefined=StrictUndefined)
    del sandbox.filters["attr"]  # it leads out of the sandbox in Jinja 3.1.5, which Databricks pins
    try:
        template = sandbox.from_string(text)
        return template.render({"env": dict(env), **defined})
    except UndefinedError as error:
        advice = "Set it with -dt or --var, or in the environment for env.NAME"
        raise UbunyeError(f"In {redacted(text)!r}, {error.message}. {advice}.") from None
    except Exception as error:  # a template is code, and can raise anything
        problem = f"{type(error).__name__} in the template {redacted(text)!r}"
        raise UbunyeError(f"{problem}. Write a variable as {{{{ dt }}}}.") from None
