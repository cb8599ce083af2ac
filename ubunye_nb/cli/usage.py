"""A usage error from click, as one line that names the next step."""

import click

from ubunye_core.model.errors import sentence
from ubunye_core.model.redaction import redacted


def one_line(error: click.UsageError, help_command: str) -> str:
    message = redacted(" ".join(error.format_message().split()))
    return f"{sentence(message)} See `{help_command}`."
