from dataclasses import replace

import pytest

from ubunye_nb.ci.scratch import scratch_for


@pytest.fixture
def sandboxed(project):
    with scratch_for(project, ".", refuses_writes=True) as made:
        assert made.is_sandboxed, "these tests need Landlock, seccomp and libseccomp"
        made.tree.mkdir()
        yield made


@pytest.fixture
def unsandboxed(sandboxed):
    """As on a system that has only the Python guard."""
    return replace(sandboxed, is_sandboxed=False)


@pytest.fixture(params=["sandboxed", "unsandboxed"])
def scratch(request):
    return request.getfixturevalue(request.param)
