import matplotlib as mpl
import pytest

from ubunye_core.plugins.registry import adapter_of, fingerprint
from ubunye_core.plugins.values import Bundle


@pytest.fixture(autouse=True)
def no_figures_left():
    import matplotlib.pyplot as plt

    mpl.use("agg")
    with mpl.rc_context({"figure.dpi": 30, "figure.max_open_warning": 0}):
        yield
    plt.close("all")


@pytest.fixture
def digest():
    def of(value):
        found = fingerprint(value)
        assert (found.error, adapter_of(value).kind) == (None, "figure")
        return found.data_hash

    return of


class Kept:
    """A snapshot with no store around it."""

    def __init__(self, folder, value, bundle: Bundle):
        self.adapter = adapter_of(value)
        self.packed, self.folder = self.adapter.pack_shown(value, bundle), folder
        self.packed.write(folder)

    def open(self):
        return self.folder, self.packed.layout

    def restore(self):
        return self.adapter.restore(self, {}, True)


@pytest.fixture
def keep(tmp_path_factory):
    return lambda value, bundle=None: Kept(tmp_path_factory.mktemp("kept"), value, bundle or {})


@pytest.fixture
def explain(keep):
    return lambda old, new: adapter_of(new).explain(keep(old), keep(new), ())
