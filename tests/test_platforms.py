"""What differs between operating systems. CI runs this file on each of them."""

import os
import re
import shutil
import subprocess
import sysconfig
import threading
from pathlib import Path

import pandas as pd
import pytest
from support import FIXTURES, REPOSITORY
from support.commands import git, program, write_unmarked
from support.guarded import expect
from support.repositories import commit
from support.shared_columns import stored_versions

from ubunye_core import UbunyeError, fingerprint, read_table
from ubunye_core.model.locations import file_url, local_path
from ubunye_core.runtime.open_files import open_for_writing
from ubunye_core.sources.templates import Templates
from ubunye_core.store.atomic import write_atomically
from ubunye_nb.ci.scratch import scratch_for

LOAD = """import contextlib, os
import matplotlib.pyplot as plt, pandas as pd
with open(os.devnull, "w") as quiet, contextlib.redirect_stdout(quiet):
    towns = pd.read_csv(os.path.join("données", "towns.csv"))"""
REPORT = """os.makedirs("out", exist_ok=True)
large.to_csv(os.path.join("out", "large.csv"))
plt.bar(large.town, large.people)
print("→", len(large))"""


def test_an_unmarked_notebook_is_gated_and_accepted(project):
    def write(least):
        write_unmarked("towns.ipynb", LOAD, f"large = towns[towns.people > {least}]", REPORT)

    def command(*words):
        return program("ubunye-nb", *words, "--base", "main")

    git("init", "-b", "main")
    Path("données").mkdir()
    Path("données/towns.csv").write_text("town,people\neThekwini,39\nMalmö,4\nŁódź,7\n", "utf-8")
    write(5)
    commit()
    write(3)
    failed = command("gate")
    assert failed.code == 1, failed.out + failed.err
    assert failed.out.startswith("✗ towns.ipynb: 1 edit changed"), failed
    assert "Warning" not in failed.err
    assert "out/large.csv" in failed.out
    assert not Path("out").exists()
    assert command("accept", "-m", "Malmö counts").code == 0
    assert command("gate").code == 0


def test_the_guard_knows_this_systems_names_for_files_and_programs(project, tmp_path):
    outside = tmp_path / "outside.txt"
    with scratch_for(project, ".", refuses_writes=True) as scratch:
        scratch.tree.mkdir()
        allowed = [
            "open(os.devnull, 'w').close()",
            "asyncio.run(asyncio.sleep(0))",
            "os.close(os.open(os.devnull, os.O_RDWR))",
            "sys.audit('ubunye.write', __import__('pathlib').Path('a b').absolute().as_uri(), '')",
            "subprocess.run([sys.executable, '-c', 'pass'], check=True)",
        ]
        refused = [
            "open(to, 'w')",
            "sys.audit('ubunye.write', __import__('pathlib').Path(to).as_uri(), to)",
            "subprocess.run([sys.executable, '-c', f'open({to!r}, \"w\")'])",
            "sh(f'echo 1 > {to}')",
        ]
        expect(scratch, "", allowed, refused, to=outside)
    assert not outside.exists()


def test_targets_go_into_new_folders_and_come_back_by_path_and_by_url(kernel):
    file, folder = Path("new", "deeper", "a.csv"), Path("other", "parts")
    for _ in range(2):
        kernel.task("a = b = src", f"write --out a={file} --out b={folder}")
    assert pd.read_csv(kernel.folder / file).qty.tolist() == [2, 4, 6, 8]
    assert sorted(os.listdir(kernel.folder)) == [".ubunye", "new", "other"]

    url = file_url(kernel.folder / file)
    kernel.task("total = a.qty.sum() + b.qty.sum()", f"read --in a={url} --in b={folder}")
    assert kernel.value("int(total)") == 40
    kernel.task(f"again = pd.read_csv({url!r})\nopen(__import__('os').devnull, 'w').close()")
    assert "new/deeper/a.csv" in kernel.names("inputs")
    assert kernel.names("outputs") == ["again"]


def test_a_file_url_leads_back_to_its_path(project):
    (path := project / "a b%20.csv").touch()
    assert re.match("file:///[^/]", file_url(path))
    for url in (file_url(path), file_url(path).replace("///", "/")):
        assert Path(local_path(url)) == path


def test_only_a_file_with_a_writer_is_still_open():
    for name in ("read", "closed"):
        Path(name).touch()
    with open("written", "w"), open("read"):
        assert open_for_writing(["written", "read", "closed", "missing"]) == {"written"}
    assert open_for_writing(["written"]) == set()


def test_a_file_is_replaced_though_a_reader_has_it_open_for_a_moment(project):
    write_atomically(path := project / "receipt", b"old")
    with path.open("rb") as reader:
        (closing := threading.Timer(0.1, reader.close)).start()
        write_atomically(path, b"new")
        closing.join()
    assert path.read_bytes() == b"new"


@pytest.mark.sanitizer
def test_the_c_code_is_standard_c_once_gccs_extensions_are_left_out():
    """MSVC takes C11 without them, and has no arrays of variable length."""
    folder = REPOSITORY / "ubunye_core/hashing"
    for file in (folder / "_native.c", folder / "xxh64.h"):
        assert not re.findall(r"__builtin\w+|__attribute__|#pragma|__int128", file.read_text())
    include = sysconfig.get_path("include")
    flags = ["-fsyntax-only", "-std=c11", "-pedantic-errors", "-Werror=vla", "-isystem", include]
    subprocess.run(["gcc", *flags, folder / "_native.c"], check=True)


def test_text_that_pandas_3_stored_opens_in_this_pandas():
    shutil.copytree(FIXTURES / "stores" / "format_1_columns", ".ubunye")
    for name, versions in stored_versions().items():
        found = [fingerprint(back).data_hash for back in read_table(f"{name}@1..HEAD")]
        assert found == [fingerprint(version).data_hash for version in versions]


def test_a_template_cannot_reach_an_attribute_through_the_filter_that_skips_the_sandbox():
    templates = Templates({"dt": "2"})
    assert templates.render("{{ dt | int + 1 }}") == "3"
    with pytest.raises(UbunyeError, match="in the template"):
        templates.render("{{ ('{0.__class__}' | attr('format'))(dt) }}")
