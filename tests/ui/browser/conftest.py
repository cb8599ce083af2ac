from pathlib import Path

import pytest
from support.jupyter import Notebook, Server, chromium
from support.kernel import PRELUDE


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker("browser")
            item.add_marker(pytest.mark.xdist_group("browser"))


# Not for the whole run: while Playwright is open, its event loop holds this thread.
@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("home")) as started:
        yield started


@pytest.fixture
def lab(browser, server, request):
    """A new notebook with the extension and `src`, and a store of its own."""
    notebook = Notebook(browser, server, f"{request.node.name}/a.ipynb", [""])
    notebook.run(f"%load_ext ubunye_nb{PRELUDE}")
    yield notebook
    notebook.close()
    assert notebook.errors == []
    assert notebook.refused == []
