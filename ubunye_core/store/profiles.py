"""The profiles of each run's outputs, which stay in the private folder."""

from contextlib import suppress
from pathlib import Path

from ubunye_core.model.digests import digest
from ubunye_core.model.profiles import Profile, RunProfiles
from ubunye_core.model.receipt import UnreadableError
from ubunye_core.store.atomic import write_atomically
from ubunye_core.store.root import prepare


class ProfileStore:
    def __init__(self, private: Path) -> None:
        self._private = private

    def save(self, run_id: str, outputs: dict[str, Profile]) -> None:
        """Raises OSError."""
        prepare(self._private)
        text = RunProfiles(outputs=outputs).model_dump_json(exclude_none=True)
        write_atomically(self._path(run_id), text.encode(), 0o600)

    def of_run(self, run_id: str) -> dict[str, Profile]:
        """Return the profiles by output. A run from another machine has none."""
        with suppress(OSError, UnreadableError):
            return RunProfiles.from_json(self._path(run_id).read_bytes()).outputs
        return {}

    def _path(self, run_id: str) -> Path:
        # Hashed, because a receipt's text must not choose a path.
        return self._private / "profiles" / digest(run_id)[-32:]
