"""Each side runs with the packages that its own files ask for. They come from local wheels."""

from importlib.metadata import version
from pathlib import Path
from zipfile import ZipFile

import pytest
from support.commands import git
from support.repositories import commit
from support.sides import gate, notebook, write

from ubunye_core.model.errors import UbunyeError
from ubunye_nb.ci.dependencies import dependency_files, read_dependencies
from ubunye_nb.ci.environments import build_environments


def wheel(folder, name, number, *needs):
    info = f"{name}-{number}.dist-info"
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {number}"]
    with ZipFile(folder / f"{name}-{number}-py3-none-any.whl", "w") as file:
        file.writestr(f"{name}.py", f"def limit(): return {number}")
        file.writestr(f"{info}/METADATA", "\n".join(lines + [f"Requires-Dist: {n}" for n in needs]))
        file.writestr(
            f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any"
        )
        file.writestr(f"{info}/RECORD", "")


@pytest.fixture(autouse=True)
def wheels(tmp_path, monkeypatch):
    (folder := tmp_path / "wheels").mkdir()
    for number in (1, 2):
        wheel(folder, "ruler", number, "spare")
        wheel(folder, "spare", number)
    write(tmp_path / "uv.toml", f'no-index = true\nfind-links = ["{folder}"]')
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    return folder


@pytest.fixture
def build(tmp_path):
    def run(file, old, new):
        sides = [tmp_path / "old", tmp_path / "new"]
        for side, text in zip(sides, (old, new), strict=True):
            write(side / file, text)
        files = dependency_files([file], ["reports/a.ipynb"])
        asked = [read_dependencies(side, files, Path.cwd()) for side in sides]
        built = build_environments(*asked, "main", tmp_path / "built", Path.cwd(), None)
        found = (side.glob("*.dist-info") if side else () for side in (built.base, built.head))
        return [sorted(path.stem for path in side) for side in found]

    return run


def test_a_bump_that_changes_a_result_fails():
    git("init", "-b", "main")
    write("requirements.txt", "ruler==1")
    notebook("a.ipynb", "import ruler\nprint(ruler.limit())")
    commit()
    write("requirements.txt", "ruler==2")
    done = gate()
    assert done.code == 1
    assert "own packages: ruler 1 → 2." in done.notes


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("requirements.txt", "-e .\nubunye-nb\nruler=={} \\\n --hash=sha256:0\nx; os_name == 'x'"),
        ("requirements/dev.txt", "ruler=={}\nunchanged-and-absent"),
        ("pyproject.toml", '[project]\ndependencies = ["ruler=={}"]'),
        ("reports/setup.py", "NEEDS = ['ruler=={}']\nsetup(install_requires=NEEDS)"),
        ("environment.yml", "dependencies:\n- gdal=3\n- pip:\n  - ruler=={}"),
    ],
)
def test_each_side_gets_its_own_version_and_the_same_of_the_rest(build, file, text):
    assert build(file, text.format(1), text.format(2)) == [
        ["ruler-1", "spare-2"],
        ["ruler-2", "spare-2"],
    ]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("uv.lock", '[[package]]\nname = "xxhash"\nversion = "{}"\n[[package]]\nname = "absent"\nversion = "{}"'),
        ("Pipfile.lock", '{{"default": {{"xxhash": {{"version": "=={}"}}}}}}'),
        ("environment.yml", "dependencies:\n- conda-forge::xxhash={}"),
    ],
)  # fmt: skip
def test_a_side_that_this_environment_satisfies_needs_nothing(build, wheels, file, text):
    wheel(wheels, "xxhash", "99.0")
    old, new = text.format("99.0", 1), text.format(version("xxhash"), 2)
    assert build(file, old, new) == [["xxhash-99.0"], []]


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("requirements.txt", "Ruler>=1,<3\nspare", "# why\nspare\nruler <3, >=1  # too"),
        ("pyproject.toml", "[project]\nversion = '1'", "[project]\nversion = '2'\n[tool.ruff]"),
        ("docs/requirements.txt", "ruler==1", "ruler==2"),
    ],
)
def test_an_edit_that_asks_for_nothing_else_builds_nothing(build, file, old, new):
    assert build(file, old, new) == [[], []]


@pytest.mark.parametrize(
    ("file", "text", "phrase"),
    [
        ("requirements.txt", "ruler=={}.5", "uv says"),
        ("environment.yml", "dependencies:\n- python=3.1{}", "only conda has"),
        (".python-version", "3.1{}", "uv cannot build"),
        ("pyproject.toml", "[tool.poetry.dependencies]\nruler = '^{}'", "uv cannot build"),
    ],
)
def test_what_cannot_be_built_is_refused_with_a_next_step(build, file, text, phrase):
    with pytest.raises(UbunyeError, match=rf"{phrase}.*--baseline"):
        build(file, text.format(1), text.format(2))
