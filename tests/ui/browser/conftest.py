from pathlib import Path

import pytest
from support.jupyter import Notebook, Server, chromium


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


@pytest.fixture(scope="module")
def page(browser, server):
    return Notebook(browser, server)


@pytest.fixture
def lab(page):
    """JupyterLab with nothing open. A test also fails on a console error or an outside request."""
    page.errors.clear()
    page.refused.clear()
    yield page
    errors = list(page.errors)
    page.clear()
    assert errors == []
    assert page.refused == []
