"""Files that a task reads, by any route."""

from pathlib import Path

import pytest

from ubunye_core.inference.origins import sees_outside
from ubunye_core.lineage.source_checks import has_moved
from ubunye_core.store import Store
from ubunye_core.store.link_keys import input_keys, output_keys

CSV, PARQUET = "df.to_csv('a.csv')", "df.to_parquet('a.parquet')"


@pytest.mark.parametrize(
    ("write", "read", "name"),
    [
        (CSV, "Path('a.csv').read_text()", "a.csv"),
        (CSV, "list(pd.read_csv('a.csv', chunksize=1))", "a.csv"),
        (CSV, "try: pd.read_json('a.csv')\nexcept ValueError: pass", "a.csv"),
        (CSV, "np.loadtxt('a.csv', str)", "a.csv"),
        (CSV, "pl.read_csv('a.csv')", "a.csv"),
        (CSV, "pl.scan_csv(['a.csv']).collect()", "a.csv"),
        (CSV, "pl.read_csv('*.csv')", "*.csv"),
        (CSV, "pa.csv.read_csv('a.csv')", "a.csv"),
        (CSV, "shutil.copy('a.csv', 'b.txt')", "a.csv"),
        (PARQUET, "pq.read_table('a.parquet')", "a.parquet"),
        (PARQUET, "pq.ParquetFile('a.parquet').read()", "a.parquet"),
        ("pl.DataFrame(rows).write_parquet('a', partition_by='item')", "pl.read_parquet('a')", "a"),
        (
            "df.to_excel('a.xlsx')",
            "with pd.ExcelFile('a.xlsx', 'openpyxl') as book: book.sheet_names",
            "a.xlsx",
        ),
        ("np.save('a', [n])", "list(pd.Series(['a.npy']).map(np.load))", "a.npy"),
        ("joblib.dump([n], 'a.joblib')", "joblib.load('a.joblib')", "a.joblib"),
        ("pd.to_pickle([n], 'a.pkl')", "with open('a.pkl', 'rb') as f: pickle.load(f)", "a.pkl"),
        (
            "for i in range(150): Path(f'{i}.txt').write_text(str(n * (i == 149)))",
            "[Path(f'{i}.txt').read_text() for i in range(150)]",
            "other files",
        ),
    ],
)
def test_a_read_file_is_an_input_that_follows_its_content(record, write, read, name):
    store, inputs = Store(Path.cwd()), []
    for n in (1, 1, 2):
        writer = record(write, n=n)
        if n == 2:
            assert has_moved(store, inputs[-1])
        inputs += record(read).inputs
        assert not has_moved(store, inputs[-1])
    first, again, edited = inputs
    assert first.name == name
    assert first.data_hash == again.data_hash != edited.data_hash
    if name.startswith("a"):
        assert set(input_keys(edited)) & set(output_keys(writer, writer.outputs[0]))


def test_a_file_is_hashed_as_it_was_before_the_task_replaced_it(record):
    Path("n.txt").write_text("1")
    code = "Path('n.txt').write_text(Path('n.txt').read_text() + '1')"
    first, second = record(code), record(code)
    assert first.inputs[0].data_hash != first.outputs[0].data_hash == second.inputs[0].data_hash


@pytest.mark.parametrize(
    ("name", "text"), [(".env", "PIN={}"), ("token.txt", "{}"), ("db.ini", "password = {}")]
)
def test_a_secret_has_only_a_keyed_digest(record, name, text):
    digests = []
    for secret in (1234, 1234, 1235):
        (output,) = record(
            "Path(name).write_text(text)", name=name, text=text.format(secret)
        ).outputs
        receipt = record("Path(name).read_text()", name=name)
        (read,) = receipt.inputs
        assert (output.data_hash, output.source_version, output.kept) == (None, None, None)
        assert (read.data_hash, read.source_version.etags) == (None, False)
        digests.append(receipt.private_digests.digests[f"file {name}"])
    assert digests[0] == digests[1] != digests[2]


def test_a_missing_file_is_untracked_as_it_may_appear(record):
    assert "a missing or special file" in record("try: open('a')\nexcept OSError: pass").untracked


@pytest.mark.parametrize(
    "name",
    [
        "builtins.open",
        "os.makedirs",
        "os.environ",
        "posixpath.join",
        "_pickle.dump",
        "joblib.load",
        "numpy.load",
        "polars.scan_csv",
        "pyarrow.csv.read_csv",
        "gzip.open",
        "shutil.copy",
        "xgboost.XGBRegressor",
        "sklearn.datasets.load_iris",
        "sklearn.datasets._samples_generator.make_blobs",
    ],
)
def test_a_call_whose_reads_are_recorded_is_tracked(name):
    assert not sees_outside(name)


@pytest.mark.parametrize(
    "name",
    [
        "os.listdir",
        "os.path.exists",
        "glob.glob",
        "shutil.copytree",
        "subprocess.run",
        "joblib.Parallel",
        "polars.scan_delta",
        "pyarrow._csv.read_csv",
        "seaborn.load_dataset",
        "pandas.read_clipboard",
        "sklearn.datasets.fetch_openml",
        "sklearn.datasets.load_files",
    ],
)
def test_a_call_that_reads_unseen_is_untracked(name):
    assert sees_outside(name)
