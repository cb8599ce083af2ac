"""A library is known wherever it lies, and the user's own code is never taken for one."""

import importlib.util
import os
import shutil
import sys
from pathlib import Path

import pytest

from ubunye_core.inference.origins import is_users_file
from ubunye_core.runtime.environment import describe_environment

RATES = "__version__ = '2.0'\ndef tax(amount):\n    return amount * {}\n"


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def zipped(folder):
    archive = shutil.make_archive(folder, "zip", folder)
    shutil.rmtree(folder)
    return Path(archive)


def metadata(name, *recorded):
    return {
        f"{name}-1.0.dist-info/METADATA": f"Name: {name}\nVersion: 1.0\n",
        f"{name}-1.0.dist-info/RECORD": "".join(f"{file},,\n" for file in recorded),
    }


@pytest.mark.parametrize("pack", [Path, zipped])
@pytest.mark.parametrize(
    ("file", "beside", "is_users"),
    [
        ("rates/core.py", metadata("rates", "rates/core.py"), False),
        ("rates.py", metadata("other-name", "rates.py"), False),
        ("pyspark/rdd.py", {"pyspark/sql/session.py": ""}, False),
        ("py4j/protocol.py", {"py4j/java_gateway.py": ""}, False),
        ("dbruntime/display.py", {"dbruntime/dbutils.py": ""}, False),
        ("delta/tables.py", {"delta/pip_utils.py": ""}, False),
        ("rates/core.py", {"rates/__init__.py": "__version__ = '1.0'"}, True),
        ("mine.py", metadata("rates", "rates/core.py") | {"pyspark/sql/session.py": ""}, True),
        # An editable install, and what a build leaves.
        ("rates/core.py", metadata("rates", "__editable__.rates.pth"), True),
        (
            "rates/core.py",
            {
                "rates.egg-info/PKG-INFO": "Name: rates",
                "rates.egg-info/SOURCES.txt": "rates/core.py",
            },
            True,
        ),
        # Folders that only have a library's name.
        ("pyspark/jobs.py", {}, True),
        ("delta/tables.py", {}, True),
    ],
)
def test_a_file_is_the_users_unless_something_vouches_for_it(
    tmp_path, monkeypatch, pack, file, beside, is_users
):
    root = pack(write(tmp_path / "elsewhere", {file: ""} | beside))
    monkeypatch.syspath_prepend(root)
    assert is_users_file(str(root / file)) is is_users


def test_an_edit_to_the_users_package_outside_the_project_is_a_cause(new_kernel, tmp_path):
    for rate in (2, 3):
        root = zipped(write(tmp_path / "shared", {"rates/__init__.py": RATES.format(rate)}))
        kernel = new_kernel(PYTHONPATH=str(root))
        kernel.ok("import rates")
        card = kernel.task("out = rates.tax(src.qty)").card
    assert "cause: code" in card
    assert "rates" not in kernel.receipt["environment"]["packages"]


def test_a_package_has_the_version_of_the_copy_that_is_imported(tmp_path, monkeypatch):
    installed = metadata("maker_connect", "tolls/__init__.py") | {"tolls/__init__.py": ""}
    # Python 3.10 finds a module's distribution by this file alone.
    installed[f"{Path(min(installed)).parent}/top_level.txt"] = "tolls"
    installed |= metadata("fees", "fees.py") | {"fees.py": ""}
    copies = {"fees.py": RATES, "duties.py": RATES}
    for name, files in (("installed", installed), ("home", copies)):
        monkeypatch.syspath_prepend(write(tmp_path / name, files))
    names = ["tolls", "fees", "duties"]
    for name in names:
        monkeypatch.setitem(sys.modules, name, importlib.import_module(name))
    packages = describe_environment(names, {}).packages
    assert {"maker_connect": "1.0", "fees": "2.0", "duties": "2.0"}.items() <= packages.items()
    assert "tolls" not in packages


@pytest.mark.parametrize("archive", ["pyspark.zip", None])
def test_pyspark_as_spark_home_has_it_is_not_read_as_the_users_code(new_kernel, project, archive):
    package = Path(importlib.util.find_spec("pyspark").origin).parent
    home = project / "spark" / "python"
    shutil.copytree(package / "python" / "lib", home)
    if not archive:
        shutil.unpack_archive(home / "pyspark.zip", home)
    path = [home / (archive or ""), *home.glob("py4j*.zip")]
    kernel = new_kernel(PYTHONPATH=os.pathsep.join(map(str, path)))
    kernel.ok("import py4j, pyspark\nfrom pyspark.sql import SparkSession, functions as F")
    assert all(f.startswith(str(home)) for f in kernel.value("[pyspark.__file__, py4j.__file__]"))
    kernel.task(
        "def start(): return SparkSession.builder.create().range(3).select(F.col('id'))\nn = start and 1"
    )
    assert list(kernel.receipt["code_parts"]) == ["(task)"]
    assert kernel.names("inputs") == []
    assert kernel.receipt["environment"]["packages"]["pyspark"] == kernel.value(
        "pyspark.__version__"
    )
