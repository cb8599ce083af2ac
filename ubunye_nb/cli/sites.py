"""The `Site` that a command's pages are built from."""

from contextlib import suppress
from pathlib import Path

from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.policy import load_policy
from ubunye_core.model.wording import Shown
from ubunye_core.store import Store
from ubunye_core.store.selection import Selector
from ubunye_nb.cli.options import is_ci, live_notebook
from ubunye_nb.ui.pages.site import Site


def site_of(selector: Selector, baseline: Path | None = None) -> Site:
    live = live_notebook() if selector.kernel_runs is not None else None
    folder = baseline.absolute() if baseline else baseline_folder(selector.store)
    # What a notebook shows is saved with it.
    shows: Shown = "none" if is_ci() else "numbers" if live_notebook() else "all"
    return Site(selector.store, live.kernel if live else None, folder, shows)


def baseline_folder(store: Store) -> Path:
    with suppress(UbunyeError):  # the pages that judge report an unreadable policy
        if folder := load_policy(store.root).baseline_folder:
            return folder.absolute()
    return store.root / "receipts"
