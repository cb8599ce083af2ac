"""Files that a cell reads and writes itself."""

import re
import sys

import pytest

CSV = "item,qty\nfig,2\nkiwi,4\n"


@pytest.fixture
def csv(kernel):
    path = kernel.folder / "a.csv"
    path.write_text(CSV)
    return path


@pytest.mark.parametrize(
    ("before", "read"),
    [
        ("", "pd.read_csv('a.csv')"),
        ("from pandas import read_csv", "read_csv(filepath_or_buffer='a.csv')"),
        ("import functools\nload = functools.partial(pd.read_csv, sep=',')", "load('./a.csv')"),
        (
            "from pathlib import Path\ndef load():\n    return pd.read_csv(Path.cwd() / 'a.csv')",
            "load()",
        ),
        ("", "pd.concat(map(pd.read_csv, ['a.csv', 'a.csv']))"),
        ("", "pd.concat(pd.read_csv('a.csv', chunksize=1))"),
        (
            "from concurrent.futures import ThreadPoolExecutor",
            "ThreadPoolExecutor().submit(pd.read_csv, 'a.csv').result()",
        ),
        ("", "pd.read_csv(open('a.csv'))"),
    ],
)
def test_an_edited_file_is_the_named_cause(kernel, csv, before, read):
    kernel.ok(before or "pass")
    kernel.task(f"out = {read}")
    source = kernel.dataset("inputs", "a.csv")
    assert kernel.names("inputs") == ["a.csv"]
    assert source["location"] == "a.csv"
    assert source["format"] == "csv"
    assert source["source_version"]["kind"] == "files"
    assert source["source_version"]["bytes"] == len(CSV)
    csv.write_text(CSV.replace("4", "5"))
    assert "; cause: input a.csv · " in kernel.task(f"out = {read}").card


def test_reading_the_same_bytes_another_way_blames_the_code_alone(kernel, csv):
    kernel.task("out = pd.read_csv('a.csv')")
    csv.write_text(CSV)
    assert "; cause: code · " in kernel.task("out = pd.read_csv('a.csv', nrows=1)").card


@pytest.mark.parametrize(
    ("format", "file"),
    [
        ("csv", "o.csv.gz"),
        ("parquet", "o.parquet"),
        ("json", "o.json"),
        ("feather", "o.arrow"),
        ("excel", "o.xlsx"),
        ("pickle", "o.pkl"),
    ],
)
def test_a_written_file_is_an_output_and_the_next_tasks_input(kernel, format, file):
    options = ", index=False" if format in ("csv", "excel") else ""
    kernel.task(f"src.to_{format}('{file}'{options})", "write")
    written = kernel.dataset("outputs", file)
    kernel.task(f"back = pd.read_{format}('{file}')", "read")
    read = kernel.dataset("inputs", file)
    for key in ("data_hash", "location", "format", "source_version"):
        assert written[key] == read[key] is not None


def test_a_folder_of_parquet_files_and_each_sheet_are_inputs(kernel):
    kernel.task(
        "src.to_parquet('parts', partition_cols=['item'])\n"
        "with pd.ExcelWriter('b.xlsx') as book:\n"
        "    src.to_excel(book, sheet_name='x')\n"
        "    src.head(1).to_excel(book, sheet_name='y')"
    )
    assert kernel.names("outputs") == ["parts", "b.xlsx#x", "b.xlsx#y"]
    kernel.task("a = pd.read_parquet('parts')\nb = pd.read_excel('b.xlsx', sheet_name=None)")
    assert kernel.names("inputs") == ["parts", "b.xlsx#x", "b.xlsx#y"]
    assert kernel.dataset("inputs", "parts")["source_version"]["files"] == 4


@pytest.mark.parametrize(
    ("option", "said"),
    [
        ("header=False", "written with other options"),
        ("columns=['qty']", "dropped column item"),
    ],
)
def test_the_same_frame_written_differently_is_a_change(kernel, option, said):
    kernel.task("src.to_csv('o.csv')")
    assert "same as last run" in kernel.task("src.to_csv('o.csv', sep=',', chunksize=2)").card
    assert f"o.csv changed: {said}" in kernel.task(f"src.to_csv('o.csv', {option})").card


def test_appends_make_one_output_and_a_days_file_keeps_one_name(kernel):
    kernel.task(
        "src.to_csv('2026-11-01.csv')\nsrc.qty.to_csv('2026-11-01.csv', mode='a')",
        "t -dt 2026-11-01",
    )
    assert kernel.names("outputs") == ["{{ dt }}.csv"]
    assert kernel.receipt["outputs"][0]["location"] == "2026-11-01.csv"


def test_scratch_memory_and_library_files_are_not_recorded(kernel, csv):
    library = kernel.folder / "site-packages"
    library.mkdir()
    (library / "somelib.py").write_text(
        "import pandas\ndef warm():\n    pandas.read_csv('a.csv').to_csv('cache.csv')"
    )
    kernel.ok(
        "import io, os, sys\nsys.path.insert(0, 'site-packages')\nimport somelib\nsys.path.pop(0)"
    )
    kernel.task(
        "somelib.warm()\npd.read_csv(io.StringIO(src.to_csv()))\n"
        "src.to_csv('scratch.csv')\npd.read_csv('scratch.csv')\nos.remove('scratch.csv')"
    )
    assert kernel.names("inputs") == ["src"]
    assert kernel.names("outputs") == []


def test_out_replaces_written_files_and_no_hash_inputs_takes_no_version(kernel, csv):
    kernel.task("out = pd.read_csv('a.csv')\nout.to_csv('o.csv')", "t --out out --no-hash-inputs")
    source = kernel.dataset("inputs", "a.csv")
    assert kernel.names("outputs") == ["out"]
    assert source["data_hash"] is None
    assert source["source_version"] is None


def test_files_past_the_limit_get_one_digest(kernel):
    kernel.task("for _n in range(102):\n    src.to_csv(f'{_n}.csv')")
    assert kernel.names("outputs") == [*(f"{n}.csv" for n in range(100)), "other files"]
    assert kernel.dataset("outputs", "other files")["about"] == "2 files"
    body = "out = pd.concat(pd.read_csv(f'{n}.csv') for n in range(102))"
    kernel.task(body)
    assert kernel.receipt["untracked"] == {}
    (kernel.folder / "101.csv").write_text(CSV)
    assert "cause: input other files" in kernel.task(body).card


@pytest.mark.parametrize("ending", ["pass", "1 / 0"])
def test_nothing_stays_patched(kernel, ending):
    kernel.ok(
        "import inspect\nstate = lambda: [(f, f.__code__, f.__kwdefaults__, dict(vars(f))) for f in map(inspect.unwrap, (pd.read_csv, pd.DataFrame.to_csv))]\nbefore = state()"
    )
    kernel.run(f"%%ubunye_task t\nduring = state()\n{ending}")
    assert kernel.value("during != before")
    assert kernel.value("state() == before")


def test_pandas_looks_and_warns_as_it_does_without_the_magic(kernel, csv):
    body = (
        "\nimport inspect, pickle, warnings\n"
        "with warnings.catch_warnings(record=True) as caught:\n"
        "    warnings.simplefilter('always')\n"
        "    pd.read_csv('a.csv', sep='ab')\n"
        "print([w.lineno for w in caught], pickle.loads(pickle.dumps(pd.read_csv)) is pd.read_csv)\n"
        "print(len(inspect.signature(pd.read_csv).parameters))\n"
        "pd.read_csv('gone.csv')"
    )
    plain, task = (kernel.run(first + body) for first in ("pass", "%%ubunye_task t"))
    assert task.stdout == plain.stdout
    assert task.stdout.startswith("[5] True")
    # Python 3.10 cannot drop a frame from a traceback, and IPython then notes that it hides one.
    frames = (re.findall(r"File (\S+), in (\w+)", ran.traceback) for ran in (plain, task))
    assert next(frames) == next(frames)
    assert ("hidden" in task.traceback) == (sys.version_info < (3, 11))


def test_files_outside_the_root_go_by_their_own_names(kernel, project):
    for folder in "ab":
        (project / folder).mkdir()
    kernel.task(f"src.to_csv('{project}/a/o.csv')\nsrc.to_csv('{project}/b/o.csv')")
    places = [(output["name"], output["location"]) for output in kernel.receipt["outputs"]]
    assert places == [("o.csv", f"{project}/a/o.csv"), ("o.csv#2", f"{project}/b/o.csv")]


def test_a_write_that_is_not_seen_is_pointed_out(kernel, cli):
    kernel.ok("import deltalake")
    for _ in range(2):
        ran = kernel.task("out = src\ndeltalake.write_deltalake('d', src, mode='overwrite')")
    assert "not recorded: write_deltalake" in ran.card
    assert "write_deltalake is not recorded" in cli("gate", "-d", kernel.folder).out
    kernel.task("out = src\ndeltalake.write_deltalake('d', src[:2], mode='overwrite')")
    assert cli("gate", "-d", kernel.folder).code == 2


@pytest.mark.parametrize(
    ("body", "name"),
    [
        ("!mkdir -p out && echo {n} > out/$(echo o).txt", "out/o.txt"),
        ("!echo {n} >> o.txt", "o.txt"),
        ("src.to_csv('o.csv')\n!echo 9,x,{n} >> o.csv", "o.csv"),
        (
            "import pyarrow\nwith pyarrow.OSFile('o.bin', 'wb') as _f:\n  _f.write(b'%d' % n)",
            "o.bin",
        ),
    ],
)
def test_what_a_command_or_unknown_native_code_writes_is_an_output(kernel, csv, body, name):
    hashes = []
    for n in (1, 1, 2):
        kernel.ok(f"n = {n}")
        kernel.task(body)
        assert kernel.names("outputs") == [name]
        hashes.append(kernel.dataset("outputs", name)["data_hash"])
    assert hashes[0] == hashes[1] != hashes[2]


def test_a_file_that_one_cell_leaves_open_is_measured_by_the_cell_that_closes_it(kernel):
    kernel.task("file = open('o.txt', 'w')\n_ = file.write('a')", "opens")
    assert "still open" in kernel.dataset("outputs", "o.txt")["hash_error"]
    assert (kernel.folder / "o.txt").read_text() == ""
    kernel.task("file.close()", "closes")
    assert kernel.dataset("outputs", "o.txt")["about"] == "1 byte"


def test_a_reader_is_linked_to_the_writer_and_goes_stale_with_the_content(kernel):
    kernel.ok("import json\nfrom pathlib import Path")
    kernel.task("_ = Path('k.json').write_text('[1]')", "write")
    kernel.task("out = src.head(json.loads(Path('k.json').read_text())[0])", "read")
    assert kernel.receipt["untracked"] == {}
    written, read = kernel.receipts()[0]["outputs"][0], kernel.dataset("inputs", "k.json")
    assert written["source_version"] == read["source_version"]
    for text, is_stale in (("[1]", False), ("[2]", True)):
        (kernel.folder / "k.json").write_text(text)
        shown = kernel.ok("%ubunye status")
        assert ("k.json has changed" in f"{shown.stdout}{shown.displays}") == is_stale


def test_cells_added_to_a_workbook_by_hand_make_the_whole_file_an_output(kernel):
    body = "with pd.ExcelWriter('o.xlsx', 'openpyxl') as _w:\n    src.to_excel(_w, sheet_name='a')"
    kernel.task(f"{body}\n    _w.sheets['a']['F1'] = 1")
    assert kernel.names("outputs") == ["o.xlsx#a", "o.xlsx"]
    assert "o.xlsx changed" in kernel.task(f"{body}\n    _w.sheets['a']['F1'] = 2").card
