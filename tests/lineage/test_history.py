"""Going back in a kernel: references on the task line, and the history of tables and code."""

import json

from support.commands import write_notebook


def output_of(kernel, command):
    return "\n".join(shown["text/plain"] for shown in kernel.ok(f"%ubunye {command}").displays)


def answered(kernel, command):
    return json.loads(kernel.ok(f"%ubunye {command} --json").stdout)


def test_versions_are_sources_in_another_kernel_too(new_kernel):
    first = new_kernel()
    for floor in (2, 4, 6):
        first.task(f"orders = src[src.qty > {floor}]", "cut")
    other = new_kernel()
    other.task(
        "sizes = pd.Series([len(before), *map(len, every)])",
        "t --in before=orders@HEAD^ --in every=orders@1..3",
    )
    assert other.value("list(before.index)") == [2, 3]
    assert other.value("sizes.tolist()") == [2, 3, 2, 1]
    assert other.names("inputs") == ["before", "every[0]", "every[1]", "every[2]"]
    inputs = answered(other, "lineage plan sizes")[-1]["inputs"]
    assert [i["version"] for i in inputs] == [2, 1, 2, 3]
    refused = other.run("%%ubunye_task t --in before=orders@9\nprint('ran')")
    assert refused.stdout == ""
    assert "It has 3 versions" in refused.evalue


def test_a_file_whose_name_looks_like_a_reference_is_still_a_file(kernel):
    kernel.task("pass", "t --out src=batch@3")
    kernel.task("pass", "u --in back=batch@3")
    assert kernel.dataset("inputs", "back")["format"] == "parquet"


def test_written_files_are_versions_and_no_keep_keeps_none(kernel):
    kernel.task("src.to_csv('o.csv', index=False); src.loc[0, 'qty'] = 0")
    stored = kernel.value("__import__('ubunye_core').read_table('o.csv').qty.tolist()")
    assert stored == [2, 4, 6, 8]
    assert "not kept" not in kernel.task("out = src[:1]", "u --no-keep").card
    assert "turned off" in output_of(kernel, "history out")


def test_the_card_says_what_was_not_kept_and_when_the_store_is_large(new_kernel, project):
    (project / ".ubunye/private/tables").mkdir(parents=True)
    with open(project / ".ubunye/private/tables/filler", "wb") as sparse:
        sparse.truncate(6 * 2**30)
    ran = new_kernel(UBUNYE_KEEP_MAX_MB="0").task("out = src")
    assert "not kept: out · " in ran.card
    assert "the store holds 6.0 GB" in ran.card
    assert "UBUNYE_KEEP_MAX_MB" in ran.html


def test_history_shows_columns_and_code_and_gives_the_exact_source(kernel):
    kernel.ok("def tidy(frame):\n    return frame[:3]  # three")
    kernel.task("out = tidy(src)")
    kernel.task("out = tidy(src)  # only a comment", "t --var a=b")
    kernel.ok(
        "def tidy(frame):\n    return frame.astype({'qty': float}).drop(columns='item').assign(tag='<b>')"
    )
    kernel.task("out = tidy(src)")
    newest, *older = answered(kernel, "history t.out")
    assert [(v["version"], v["row_count"], v["code_version"]) for v in (newest, *older)] == [
        (3, 4, 2),
        (2, 3, 1),
        (1, 3, 1),
    ]
    assert newest["columns"] == {
        "added": ["tag"],
        "removed": ["item"],
        "retyped": ["qty int64 -> float64"],
    }
    assert "new column tag, dropped column item" in output_of(kernel, "history out")

    (shown,) = kernel.ok("%ubunye history --code t").displays
    assert "-    return frame[:3]  # three\n+    return frame.astype" in shown["text/plain"]
    assert "<b>" not in shown["text/html"]
    assert output_of(kernel, "history --code out@2") == (
        "%%ubunye_task t --var a=b\nout = tidy(src)  # only a comment\n\ndef tidy(frame):\n    return frame[:3]  # three"
    )
    assert "three" not in json.dumps(kernel.receipts())


def test_lineage_follows_content_across_notebooks_as_it_was_then(cli):
    def run_both(rows):
        write_notebook(
            "a.ipynb",
            f"%%ubunye_task load\ndf = pd.DataFrame({{'n': range({rows})}})",
            "%%ubunye_task save\ndf.to_csv('n.csv', index=False)",
        )
        write_notebook(
            "b.ipynb",
            "%%ubunye_task read\nraw = pd.read_csv('n.csv', dtype=float)",
            "renamed = raw; df = pd.DataFrame({'other': [1]})",
            "%%ubunye_task total\ntotal = renamed.sum()",
            "%%ubunye_task namesake\nsame_name = df + 1",
        )
        assert cli("run", "a.ipynb", "b.ipynb").code == 0

    run_both(2)
    run_both(3)
    plan = cli("lineage", "plan", "total@1", "--json").json
    assert [step["outputs"] for step in plan] == [["df@1"], ["n.csv@1"], ["raw@1"], ["total@1"]]
    assert "read.raw@1 through plain cells" in cli("lineage", "plan", "total@1").out
    for start, made in (
        ("df", "n.csv@2 raw@2 total@2"),
        ("df@1", "n.csv@1 raw@1 total@1"),
        ("n.csv", "raw@2 total@2"),
    ):
        assert [
            step["outputs"][0] for step in cli("lineage", "downstream", start, "--json").json
        ] == made.split()
