"""Installing the project into an empty environment, as a user does."""

import os
import shutil
import sys

from support import REPOSITORY
from support.commands import git, program


def install(folder, origin, *others):
    """From a `wheel` or a `git` URL, with no Node or compiler on the PATH. Gives its bin."""
    checkout, environment, tools = (folder / name for name in ("checkout", "environment", "tools"))
    for name in ("ubunye_core", "ubunye_nb"):
        shutil.copytree(REPOSITORY / name, checkout / name)
    # A clone has no built extension. For a wheel, the one built for this environment spares npm.
    left_out = ["node_modules", "lib", *["dist"] * (origin == "git")]
    shutil.copytree(
        REPOSITORY / "labextension",
        checkout / "labextension",
        ignore=shutil.ignore_patterns(*left_out),
    )
    for name in ("hatch_build.py", "pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(REPOSITORY / name, checkout)
    tools.mkdir()
    for name in ("git", "basename", "sed", "uname"):  # `git submodule` is a shell script
        (tools / name).symlink_to(shutil.which(name))

    def uv(*words):
        cache = ["--cache-dir", folder.parent / "uv-cache"]
        done = program("uv", *words, *cache, env=os.environ | {"PATH": str(tools)})
        assert done.code == 0, done.err

    if origin == "wheel":
        uv("build", checkout, "--python", sys.executable, "-o", folder / "dist")
        # Wheels only: a base install must need no compiler.
        wanted = [
            "--only-binary",
            ":all:",
            *(f"{wheel}[lab]" for wheel in (folder / "dist").glob("*.whl")),
        ]
    else:
        for words in (["init"], ["add", "."], ["commit", "-m", "all"]):
            git(*words, folder=checkout)
        wanted = [f"git+{checkout.as_uri()}"]
    uv("venv", environment, "--python", sys.executable)
    uv("pip", "install", "--python", environment, *wanted, *others)
    shutil.rmtree(checkout)
    return environment / "bin"
