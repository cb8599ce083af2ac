"""What a test session tells its tasks, and those of the programs that it starts."""

import json
import os
from typing import NamedTuple

VARIABLE = "UBUNYE_TEST_SESSION"


class Session(NamedTuple):
    # The temporary store's folder.
    folder: str
    # Folders in the project whose store it stands in for.
    project: list[str]
    # UBUNYE_LINEAGE_DIR at the start. Any other value is a test's own choice.
    lineage_dir: str | None

    def to_json(self) -> str:
        return json.dumps(self)


def current_session() -> Session | None:
    return Session(*json.loads(text)) if (text := os.environ.get(VARIABLE)) else None
