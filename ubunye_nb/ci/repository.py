"""Reading a git repository, and never writing to it."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ubunye_core.model.errors import UbunyeError, listed
from ubunye_core.model.redaction import redacted

# A git hook is started with these, and they would lead a notebook's git to the user's repository.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")
# With the user's settings, a checkout could be partial, or write beside their index.
_TURNED_OFF = ("core.sparseCheckout", "core.splitIndex", "core.fsmonitor", "submodule.recurse")
SUBMODULE = "160000"


class GitError(UbunyeError):
    """Git ran, and failed."""


def without_git_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}


def git(
    folder: Path, *args: str, variables: Mapping[str, str] | None = None, given: str = ""
) -> str:
    """Run git in `folder`, and return its output. Raises GitError."""
    settings = [part for name in _TURNED_OFF for part in ("-c", f"{name}=false")]
    try:
        result = subprocess.run(
            ["git", "--no-optional-locks", *settings, "-C", folder, *args],
            input=os.fsencode(given),
            capture_output=True,
            env=without_git_variables() | dict(variables or {}),
        )
    except FileNotFoundError:
        raise UbunyeError("--base needs git. Install it.") from None
    if result.returncode:
        raise GitError(f"git says: {' '.join(result.stderr.decode(errors='replace').split())}")
    return os.fsdecode(result.stdout).removesuffix("\n")


@dataclass(frozen=True)
class Repository:
    top: Path

    @classmethod
    def around(cls, folder: Path) -> "Repository":
        try:
            return cls(Path(git(folder, "rev-parse", "--show-toplevel")).resolve())
        except GitError as error:
            raise UbunyeError(f"--base works in a git repository, and {error}") from None

    def commit(self, ref: str) -> str:
        """Return the id of a ref's commit. Raises UbunyeError, with a command to fetch it."""
        if found := self.resolved(ref):
            return found
        if self.resolved(f"origin/{ref}") and ref != "HEAD":
            raise UbunyeError(
                f"There is no {ref} here, but there is origin/{ref}. Use that as --base."
            )
        newest_first = ("--sort=-committerdate", "--format=%(refname:short)", "refs/heads")
        branches = git(self.top, "for-each-ref", *newest_first).split()
        choices = f" The branches here are: {listed(branches)}. HEAD judges your uncommitted edits."
        choices = choices if branches else ""
        if command := self._fetch_command(ref):
            raise UbunyeError(
                f"This clone does not have {ref}.{choices} If {ref} is right, run: {command}"
            )
        if not self.resolved("HEAD"):
            raise UbunyeError(
                "This repository has no commit to compare with. "
                "Commit the notebook, edit it, and gate with --base HEAD."
            )
        raise UbunyeError(
            f"{ref} is not a commit here. Give --base a branch, a tag or a commit's id.{choices}"
        )

    def check_out(self, commit: str, folder: Path, spare: Path) -> None:
        """Write a commit's files into `folder`, with the submodules that are set up here.

        Git's index, and any commit that must be fetched, go into `spare`. Raises UbunyeError.
        """
        folder.mkdir(parents=True, exist_ok=True)
        env = {"GIT_INDEX_FILE": str(spare / "index"), "GIT_WORK_TREE": str(folder)}
        env["GIT_DIR"] = self._holder(commit, spare / commit)
        git(folder, "read-tree", commit, variables=env)
        git(folder, "checkout-index", "--all", variables=env)
        for entry in git(folder, "ls-tree", "-rz", commit, variables=env).split("\0"):
            meta, _, path = entry.partition("\t")
            if meta.startswith(SUBMODULE) and (self.top / path / ".git").exists():
                Repository(self.top / path).check_out(meta.split()[2], folder / path, spare)

    def _holder(self, commit: str, spare: Path) -> str:
        """Return a git folder that has the commit. A shallow submodule lacks all but one."""
        own = git(self.top, "rev-parse", "--absolute-git-dir")
        if spare.exists():
            return str(spare)
        if self.resolved(commit):
            return own
        remotes = git(self.top, "remote").split()
        remote = remotes[0] if remotes and "origin" not in remotes else "origin"
        hashes = git(self.top, "rev-parse", "--show-object-format")
        git(self.top, "init", "--bare", "--template=", f"--object-format={hashes}", str(spare))
        # The submodule's own settings have its address, and in CI its credentials.
        fetch = ("-c", f"include.path={own}/config", "fetch", "--no-tags", "--no-auto-gc")
        env = {"GIT_DIR": str(spare), "GIT_TERMINAL_PROMPT": "0"}
        problem = "its remote does not have it either"
        # Some servers give only whole branches.
        for wanted in (("--depth=1", remote, commit), (remote,)):
            try:
                git(self.top, *fetch, *wanted, variables=env)
            except GitError as error:
                problem = redacted(str(error)).rstrip(".")
            with suppress(GitError):
                git(self.top, "cat-file", "-e", commit, variables=env)
                return str(spare)
        folder = shlex.quote(os.path.relpath(self.top))
        raise UbunyeError(
            f"The base needs commit {commit[:7]} of the submodule {folder}, which could not be "
            f"fetched ({problem}). Run: git -C {folder} fetch {remote} {commit}"
        )

    def lend_history(self, commit: str, folder: Path) -> None:
        """Make `folder` a repository of its own at this commit, which reads this one's objects."""
        hashes = git(self.top, "rev-parse", "--show-object-format")
        git(folder, "init", "--quiet", "--template=", f"--object-format={hashes}")
        common = self.top / git(self.top, "rev-parse", "--git-common-dir")
        (folder / ".git/objects/info/alternates").write_bytes(os.fsencode(common / "objects"))
        if (common / "shallow").exists():
            shutil.copy(common / "shallow", folder / ".git")
        (folder / ".git/HEAD").write_text(f"{commit}\n")
        git(folder, "read-tree", commit)

    def new_folders(self) -> list[str]:
        paths = self._entries("ls-files", "-z", "--others", "--directory", "--exclude-standard")
        return [path.rstrip("/") for path in paths if path.endswith("/")]

    def files(self) -> list[str]:
        """Return the files that git tracks, and those that it would offer to add."""
        return self._listed("--cached", "--others")

    def untracked(self) -> list[str]:
        paths = self._entries("ls-files", "-z", "--others", "--exclude-standard")
        return [path.rstrip("/") for path in paths]

    def files_at(self, commit: str) -> list[str]:
        return self._entries("ls-tree", "-rz", "--name-only", commit)

    def ignored(self) -> list[str]:
        """Return the ignored paths. A folder that is ignored whole is one entry."""
        return self._listed("--others", "--ignored", "--directory")

    def _listed(self, *kinds: str) -> list[str]:
        found = []
        for path in dict.fromkeys(self._entries("ls-files", "-z", "--exclude-standard", *kinds)):
            if "--ignored" not in kinds and (self.top / path / ".git").exists():
                found += [f"{path.rstrip('/')}/{f}" for f in Repository(self.top / path).files()]
            else:
                found.append(path.rstrip("/"))
        return found

    def resolved(self, ref: str) -> str | None:
        try:
            return git(self.top, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
        except GitError:
            return None

    def _fetch_command(self, ref: str) -> str | None:
        remotes = git(self.top, "remote").split()
        if not remotes or ref.startswith("-") or not ref:
            return None
        is_shallow = git(self.top, "rev-parse", "--is-shallow-repository") == "true"
        name = re.split("[~^]", ref)[0]
        steps = sum(int(n or 1) for n in re.findall(r"~(\d*)", ref)) + ref.count("^")
        remote, _, branch = name.partition("/")
        if self.resolved(name):
            return f"git fetch --deepen={steps}" if is_shallow else None
        if remote in remotes and branch:
            wanted = [remote, f"{branch}:refs/remotes/{name}"]
        else:
            remote = "origin" if "origin" in remotes else remotes[0]
            wanted = [remote, name if re.fullmatch("[0-9a-f]{40}", name) else f"{name}:{name}"]
        return shlex.join(["git", "fetch", *[f"--depth={steps + 1}"] * is_shallow, *wanted])

    def _entries(self, *args: str) -> list[str]:
        return list(filter(None, git(self.top, *args).split("\0")))
