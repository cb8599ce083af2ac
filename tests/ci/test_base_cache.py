"""The base's receipts are kept from one gate to the next, and only ever give the same pass."""

from pathlib import Path

import pytest
from support.commands import git
from support.repositories import commit
from support.sides import gate, notebook, write

from ubunye_nb.ci.base_cache import BaseCache, CachedBase


@pytest.fixture(autouse=True)
def repository():
    git("init", "-b", "main")
    write(".gitignore", "*.txt")


def kept():
    return list(Path.home().rglob("ubunye-nb/bases/*"))


def test_only_a_pass_does_without_the_base():
    write("name.txt", "Ayanda")
    notebook("a.ipynb", "print(open('name.txt').read())")
    commit()
    assert gate("a.ipynb").runs == ["a.ipynb at main", "a.ipynb"]
    assert ["Ayanda" in path.read_text() for path in kept()] == [False]
    notebook("a.ipynb", "name = open('name.txt').read()\nprint(name)")
    done = gate("a.ipynb")
    assert (done.code, done.runs) == (0, ["a.ipynb"])
    notebook("a.ipynb", "print(open('name.txt').read().upper())")
    done = gate("a.ipynb")
    assert (done.code, done.runs[:2]) == (1, ["a.ipynb", "a.ipynb at main"])


def test_a_base_whose_files_have_changed_is_not_taken_from_the_cache(tmp_path):
    files = [tmp_path / "outside.txt", Path("ignored.txt")]
    for file in files:
        write(file, "1")
    read = f"[open(name.strip()).read() for name in {list(map(str, files))}]"
    notebook("a.ipynb", f"print({read})")
    commit()
    assert gate("a.ipynb").code == 0
    (entry,) = kept()
    assert {str(file.absolute()) for file in files} <= {
        *CachedBase.from_json(entry.read_bytes()).stamps
    }
    # This gives what the base gave, and no longer gives.
    notebook("a.ipynb", "print(['1', '1'])")
    write(files[0], "22")
    assert gate("a.ipynb").code == 1


def test_a_base_that_starts_a_program_is_not_kept():
    notebook(
        "a.ipynb", "import subprocess, sys\nprint(subprocess.call([sys.executable, '-c', '']))"
    )
    commit()
    assert (gate("a.ipynb").code, kept()) == (0, [])


def test_the_cache_knows_its_environment_stays_small_and_can_be_turned_off(monkeypatch):
    entry = CachedBase.of([], ["x" * 400], [], {})
    monkeypatch.setenv("UBUNYE_GATE_CACHE_MB", "0.001")
    for commit_id in range(4):
        BaseCache(commit_id).save(entry)
    assert len(kept()) == 2
    BaseCache("new").save(entry)
    assert BaseCache("new").load() == entry
    monkeypatch.setenv("REGION", "north")
    assert BaseCache("new").load() is None
    monkeypatch.setenv("UBUNYE_GATE_CACHE_MB", "0")
    before = kept()
    BaseCache("new").save(entry)
    assert (BaseCache("new").load(), kept()) == (None, before)
