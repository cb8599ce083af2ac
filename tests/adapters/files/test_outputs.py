"""Files that a task writes, by any route."""

import os
from pathlib import Path

import pytest

from ubunye_core.runtime import file_survey
from ubunye_core.store import Store
from ubunye_core.store.snapshots.reading import find_snapshot

FIGURE = "from matplotlib.figure import Figure\nf = Figure()\nf.subplots().plot([n, 4])\n"
WORKBOOK = "with pd.ExcelWriter('o.xlsx') as w:\n    df.tail(1).to_excel(w, sheet_name='a')\n    "


def hashes(receipt):
    return {output.name: output.data_hash for output in receipt.outputs}


@pytest.mark.parametrize(
    ("code", "name", "kind"),
    [
        ("print(n, file=open('o.txt', 'w'))", "o.txt", "file"),
        ("with open('o.txt', 'a') as f: json.dump(n, f)", "o.txt", "file"),
        ("Path('o.csv').write_text(df.to_csv())", "o.csv", None),
        ("np.save('o', np.arange(n))", "o.npy", "array"),
        ("np.savez('o', a=np.arange(n))", "o.npz", "file"),
        ("np.savetxt('o.csv', np.eye(2) * n, delimiter=',')", "o.csv", None),
        ("np.arange(n).tofile('o.bin')", "o.bin", "file"),
        ("joblib.dump({'a': n}, 'o.joblib')", "o.joblib", "value"),
        ("pickle.dump([n], open('o.pkl', 'wb'))", "o.pkl", "value"),
        ("with open('o.pkl', 'wb') as f: pickle.dump(n, f); pickle.dump(0, f)", "o.pkl", "file"),
        (f"{FIGURE}f.savefig('o.png')", "o.png", "figure"),
        (
            f"{FIGURE}from matplotlib.backends.backend_pdf import PdfPages\n"
            "with PdfPages('o.pdf') as pages: pages.savefig(f)",
            "o.pdf",
            "file",
        ),
        (
            "import plotly.graph_objects as go\ngo.Figure(go.Bar(y=[n])).write_html('o.html')",
            "o.html",
            "figure",
        ),
        (
            "import altair\naltair.Chart(df).mark_bar().encode(x='qty').save('o.html')",
            "o.html",
            "figure",
        ),
        ("pl.DataFrame(rows).write_csv('o.csv')", "o.csv", None),
        ("pl.LazyFrame(rows).sink_parquet('o.parquet')", "o.parquet", None),
        ("pl.DataFrame(rows).write_ndjson('o.ndjson')", "o.ndjson", None),
        ("pl.DataFrame(rows).write_excel('o.xlsx')", "o.xlsx", "file"),
        ("pl.DataFrame(rows).write_parquet('o', partition_by='item')", "o", None),
        ("pq.write_to_dataset(pa.table(rows), 'o', ['item'])", "o", None),
        ("pq.write_table(pa.table(rows), 'o.parquet')", "o.parquet", None),
        ("pa.csv.write_csv(pa.table(rows), 'o.csv')", "o.csv", None),
        ("pa.feather.write_feather(df, 'o.feather')", "o.feather", None),
        ("df.style.to_excel('o.xlsx')", "o.xlsx", "file"),
        (f"{WORKBOOK}df.style.to_excel(w, sheet_name='b')", "o.xlsx", "file"),
        (
            "for i in range(120): df.to_csv('o.csv', mode='a' if i else 'w', header=not i)",
            "o.csv",
            None,
        ),
        ("with open('o.csv', 'w') as f: df[1:].to_csv(f); print(n, file=f)", "o.csv", "file"),
        ("with open('o.csv', 'w') as f: print(n, file=f); df[1:].to_csv(f)", "o.csv", "file"),
        ("df[1:].to_csv('o.csv'); Path('o.csv').write_text(f'a\\n{n}')", "o.csv", None),
        (
            "with tempfile.NamedTemporaryFile('w', dir='.', delete=False) as f: f.write(str(n))\n"
            "os.replace(f.name, 'o.txt')",
            "o.txt",
            "file",
        ),
        (
            "d = tempfile.mkdtemp(dir='.'); df.to_csv(f'{d}/a.csv'); shutil.copy(f'{d}/a.csv', 'o.txt')\n"
            "shutil.rmtree(d)",
            "o.txt",
            "file",
        ),
        ("ThreadPoolExecutor().submit(np.save, 'o.npy', [n]).result()", "o.npy", "array"),
        ("subprocess.run(f'echo {n} > ../o.txt', shell=True)", "o.txt", "file"),
        (
            "import xgboost as x\nx.train({}, x.DMatrix([[1]], [n]), 1).save_model('o.ubj')",
            "o.ubj",
            "file",
        ),
        (
            "for i in range(150): Path(f'{i}.txt').write_text(str(n * (i == 149)))",
            "other files",
            "file",
        ),
    ],
)
def test_a_written_file_changes_exactly_when_its_content_does(record, code, name, kind):
    first, again, edited = (record(code, n=n) for n in (1, 1, 2))
    assert [output.name for output in first.outputs if "#" not in output.name] == [name]
    assert first.outputs[-1].kind == kind
    assert first.outputs[-1].kept
    assert (first.inputs, again.inputs, first.unseen_writes) == ([], [], [])
    assert hashes(first) == hashes(again)
    assert None is not hashes(first)[name] != hashes(edited)[name]


@pytest.mark.parametrize(
    "code",
    [
        "with open('o.csv', 'w') as f: df.to_csv(f, index=False)",
        "df.to_csv('new', index=False); os.replace('new', 'o.csv')",
        "df.to_csv('o.csv', index=False); subprocess.run(['true'])",
        "pl.DataFrame(rows).write_csv('o.csv')",
        "df[:1].to_csv('o.csv', index=False); df[1:].to_csv('o.csv', index=False, mode='a', header=False)",
    ],
)
def test_the_same_csv_has_the_same_hash_by_any_route(record, code):
    assert hashes(record(code)) == hashes(record("df.to_csv('o.csv', index=False)"))


@pytest.mark.parametrize(
    ("one", "other"),
    [("007", "7"), ("12345678901234567891", "12345678901234567892"), ('""', ""), ("NA", "")],
)
def test_reading_a_csv_back_loses_no_difference(record, one, other):
    code = "Path('o.csv').write_text(f'a,b\\n1,{cell}\\n')"
    assert hashes(record(code, cell=one)) != hashes(record(code, cell=other))


def test_a_first_line_that_may_be_a_row_stays_out_of_the_receipt(record):
    text = "Thandi,Durban\nSipho,Soweto\n"
    (output,) = record("Path('o.csv').write_text(text)", text=text).outputs
    assert len(output.columns) == 2
    assert b"Thandi" not in output.to_json()


def test_what_is_written_for_a_librarys_own_sake_is_left_out(record):
    receipt = record(
        "log = logging.Logger('a'); log.addHandler(h := logging.FileHandler('run.txt'))\n"
        "subprocess.run(['true']); log.error('b'); h.flush()\n"
        "joblib.Memory('.memo', verbose=0).cache(np.square)(2)\n"
        "tempfile.NamedTemporaryFile(dir='.', delete=False).close()\n"
        "import sqlite3; c = sqlite3.connect('a.db'); c.execute('pragma user_version = 1')\n"
        "c.close(); open('a.db', 'rb').close()\n"
        "open(os.devnull, 'w').close(); Path('gone').write_text('a'); os.remove('gone')"
    )
    assert (receipt.inputs, receipt.outputs) == ([], [])


def test_appends_are_noted_unless_the_run_began_the_file(record):
    receipt = record(
        "open('a.txt', 'a').close(); open('b.txt', 'w').close(); open('b.txt', 'a').close()"
    )
    assert receipt.appends == ["a.txt"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_never_read(record):
    os.mkfifo("pipe")
    receipt = record(
        "pipe = os.open('pipe', os.O_RDWR); os.write(pipe, b'a')\n"
        "other = open('pipe', 'rb', 0); assert other.read(1) == b'a'; other.close(); os.close(pipe)"
    )
    assert (receipt.inputs, receipt.outputs) == ([], [])


@pytest.mark.parametrize(
    ("old", "new", "public", "private"),
    [
        (b"a\nb\nc", b"a\nx\nc", "1 of 3 lines", "1 of 3 lines: 'b' → 'x'"),
        (b"a", b"a\nx", "1 → 2 lines", "1 → 2 lines: '' → 'x'"),
        (b"a\nb", b"b\na", *["the same 2 lines in another order"] * 2),
        (b"\0", b"\0\1", *["1 → 2 bytes"] * 2),
    ],
)
def test_a_change_is_explained_without_quoting_it_in_public(record, old, new, public, private):
    outputs = [record("Path('o').write_bytes(data)", data=data).outputs[0] for data in (old, new)]
    (adapter, before), (_, after) = (find_snapshot(Store(Path.cwd()), "o", o) for o in outputs)
    assert adapter.explain(before, after, ()) == (public, public, private)
    assert adapter.restore(after, {}, False) == new


def test_a_result_that_is_named_like_a_secret_is_measured(record):
    (output,) = record("Path('o.txt').write_text('pass: 30, sig=0.05')").outputs
    assert output.data_hash


def test_a_command_in_a_folder_past_the_limit_says_so(record, monkeypatch):
    monkeypatch.setattr(file_survey, "MOST_SURVEYED", 3)
    os.mkdir("big")
    for name in "abcd":
        Path("big", name).touch()
    receipt = record("subprocess.run('echo 1 > o; echo 1 > big/a', shell=True)")
    assert list(hashes(receipt)) == ["big/a", "o"]
    assert "past the first" in receipt.unseen_writes[0]
