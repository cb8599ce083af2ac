"""Files that git lacks and the notebooks make are not data."""

import subprocess
import sys

import pytest
from support.commands import git
from support.repositories import commit
from support.sides import gate, notebook, write

from ubunye_nb.ci.file_use import file_use

START = "import json, os\nfrom pathlib import Path"
RAW = "raw = json.loads(Path('data/raw.json').read_text())"


@pytest.fixture(autouse=True)
def repository():
    git("init", "-b", "main")
    write(".gitignore", "data/\nstore/\n__pycache__/\n")
    write("data/raw.json", "[1, 2, 3]")


def cached(factor):
    return f"""path = Path('data') / 'total'
if path.exists():
    total = json.loads((path / 'part-0').read_text())
else:
    total = sum(raw) * {factor}
    path.mkdir()
    (path / 'part-0').write_text(json.dumps(total))"""


def test_an_edit_behind_a_cached_folder_fails_and_raw_data_costs_no_run():
    write("data/total/part-0", "6")
    notebook("a.ipynb", START, RAW, cached(1), "print(total)")
    commit()
    notebook("a.ipynb", START, RAW, cached(2), "print(total)")
    done = gate("a.ipynb")
    assert (done.code, done.runs[:2]) == (1, ["a.ipynb at main", "a.ipynb"])


def test_an_edit_behind_joblib_or_a_helper_that_tries_to_read_fails(project):
    helper = """import json, joblib
def scale(): return {}
@joblib.Memory('store', verbose=0).cache
def slow(): return scale()
def kept(name):
    try:
        return json.load(open(f'data/{{name}}.json'))
    except OSError:
        json.dump(value := scale(), open(f'data/{{name}}.json', 'w'))
        return value
"""
    write("helper.py", helper.format(1))
    code = "import helper\nprint(max(helper.slow(), helper.kept(str(7))))"
    notebook("a.ipynb", code)
    subprocess.run([sys.executable, "-B", "-c", code], check=True)
    commit()
    # Either file alone would hide this.
    write("helper.py", helper.format(0))
    assert gate("a.ipynb").code == 1


def test_a_writer_is_run_first_though_it_is_not_named():
    prepare = "Path('data/clean.json').write_text(json.dumps(raw[{}:]));"
    notebook("prepare.ipynb", START, RAW, prepare.format(0))
    notebook("analysis.ipynb", START, "print(Path('data/clean.json').read_text())")
    notebook("other.ipynb", "1 / 0")
    write("data/clean.json", "[1, 2, 3]")
    commit()
    notebook("prepare.ipynb", START, RAW, prepare.format(1))
    done = gate("analysis.ipynb")
    assert (done.code, done.runs[2:4]) == (1, ["prepare.ipynb", "analysis.ipynb"])


def test_a_writer_that_the_code_does_not_show_is_found_by_running():
    path = "Path('atad'[::-1].lower(), 'X'.lower())"
    notebook("a.ipynb", START, f"assert {path}.read_text() == 'new'\nprint(1)")
    notebook("b.ipynb", START, f"{path}.write_text('new')")
    write("data/x", "old")
    commit()
    done = gate(".")
    assert (done.code, done.runs[-2:]) == (0, ["b.ipynb", "a.ipynb"])


def test_a_file_that_cannot_be_made_anew_is_not_judged_until_it_is_named_as_data():
    fetch = "if not os.path.exists('data/raw.json'):\n    import urllib.request\n    urllib.request.urlretrieve(Path('gone').absolute().as_uri(), 'data/raw.json')"
    notebook("a.ipynb", START, fetch, RAW, "print(raw)")
    commit()
    done = gate("a.ipynb")
    assert done.code == 2
    assert "pass --data data/raw.json" in done.errors
    done = gate("a.ipynb", data=["data/raw.json"])
    assert (done.code, len(done.runs)) == (0, 2)


def test_raw_data_that_is_overwritten_is_still_data():
    notebook("a.ipynb", START, RAW, "Path('data/raw.json').write_text(json.dumps(raw[1:]))")
    commit()
    assert gate("a.ipynb").code == 0


def test_the_output_of_a_changed_script_is_not_data():
    write("make.py", "open('data/raw.json', 'w').write('[1, 2, 3]')")
    notebook("a.ipynb", START, RAW, "print(raw)")
    commit()
    write("make.py", "open('data/raw.json', 'w').write('[]')")
    done = gate("a.ipynb")
    assert done.code == 2
    assert "the changed make.py writes" in done.errors


@pytest.mark.parametrize(
    ("code", "reads", "writes", "optional"),
    [
        ("p = 'a.csv'\npd.read_csv(p)\np = '../b.csv'\ndf.to_csv(p)", "nb/a.csv", "b.csv", ""),
        ("from config import OUT\ndf.to_parquet(OUT / f'{x}.pq')", "", "*/out/*.pq", ""),
        ("def save(n):\n    df.to_csv(os.path.join('o', n))\nsave('a')", "", "nb/o/a", ""),
        ("con.sql(\"copy (from 'a.csv') to 'b.csv'\")", "nb/a.csv", "nb/b.csv", ""),
        ("if not exists('a.zip'):\n    !wget -O a.zip $url", "", "* nb/a.zip", "nb/a.zip"),
        ("json.dump({'from': 'a.csv'}, open('b', 'w'))", "", "* nb/b", ""),
        ("try:\n    np.load('a.npy')\nexcept OSError:\n    print('get it')", "nb/a.npy", "", ""),
        ("try:\n    np.load('a.npy')\nexcept OSError:\n    pass", "nb/a.npy", "", "nb/a.npy"),
        ("if not exists('a'):\n    raise OSError\nif not exists('b'):\n    mkdir('b')", "", "", ""),
    ],
)
def test_the_code_shows_what_may_be_read_and_written(project, code, reads, writes, optional):
    write("config.py", "OUT = Path(__file__).parent / 'out'")
    notebook("nb/a.ipynb", code)
    use = file_use(project, "nb/a.ipynb")
    found = [
        [p for p in sorted(kind) if " " not in p] for kind in (use.reads, use.writes, use.optional)
    ]
    assert found == [reads.split(), writes.split(), optional.split()]
