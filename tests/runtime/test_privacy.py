"""What is shared holds no values: receipts, exports, reports, the gate's output and cards."""

import json
from pathlib import Path

import pytest
from support.commands import git, program, record
from support.kernel import stored_text
from support.web import web_server

from ubunye_core.model.pseudonyms import name_key

PEOPLE = """
import polars as pl, pyarrow as pa
people = pd.DataFrame({
    "email": ["ann@example.org", "bo@example.org"],
    "name": ["Quillon", "Zephyrine"],
    "id": [880011, 880022],
    "day": ["mon", "tue"],
    "amount": [1.0, 2.0],
})
"""
VALUES = ("example.org", "Quillon", "Zephyrine", "880011")


def shared(kernel, *ran):
    """Run the commands that share something, and return all of that, with the receipts."""
    commands = (
        "lineage export -o shared/receipts",
        "lineage export -o shared/events --format openlineage",
        "gate --summary shared/s.md --junit shared/j.xml --report shared/r.html",
        "lineage show",
        "compare",
    )
    outputs = [kernel.run(f"%ubunye {command} -t t") for command in commands]
    assert (kernel.folder / "shared/r.html").exists(), outputs
    shown = json.dumps([[one.stdout, one.displays, one.traceback] for one in (*ran, *outputs)])
    return shown + "".join(stored_text(kernel.folder / f) for f in ("shared", ".ubunye/lineage"))


def leaked(text):
    return [value for value in VALUES if value in text]


@pytest.mark.parametrize(
    "code",
    [
        "out = pd.get_dummies(people)",
        "out = pd.get_dummies(people, columns=['name'], dtype=int, prefix='is', prefix_sep='')",
        "out = people.set_index('name').T",
        "out = people.pivot(index='day', columns='id', values=['amount']).reset_index()",
        "out = pd.DataFrame({row.name: [row.amount] for row in people.itertuples()})",
        "out = pl.from_pandas(people).pivot('name', index='day', values='amount')",
        "out = pa.table({f'{n} total': [a] for n, a in zip(people.name, people.amount)})",
        "out = dict(tuple(people.groupby('email')))",
        "out = dict(tuple(people.groupby(['id', 'name'])))",
        "for name, rows in people.groupby('name'):\n    rows.to_csv(f'{name}.csv')",
    ],
)
def test_a_name_that_is_a_value_is_shared_only_as_a_digest(kernel, code):
    kernel.ok(PEOPLE)
    first = kernel.task(code)
    kernel.ok("people['amount'] *= 2")
    assert leaked(shared(kernel, first, kernel.task(code))) == []
    assert "digest-" in json.dumps(kernel.receipt["outputs"])


@pytest.mark.parametrize(
    "code",
    [
        "wide = people.pivot(index='day', columns='name', values='amount').rename_axis(None, axis=1)",
        "wide = pd.get_dummies(people, dtype=int)",
        "wide = pd.get_dummies(people[['name', 'amount']]); del people",
        "wide = people.pivot(index='day', columns='name', values='amount'); del people",
        "wide = dict(tuple(people.groupby('name'))); del people",
    ],
)
def test_so_is_one_that_a_plain_cell_made(kernel, code):
    kernel.ok(PEOPLE + code)
    runs = [kernel.task("out = wide.copy()") for _ in range(2)]
    assert leaked(shared(kernel, *runs)) == []


def test_ordinary_names_stay_readable(kernel):
    kernel.ok(
        "orders = pd.DataFrame({'order_date': ['order', 'date'], 'kind': 'a', 'is_late': True, 'is_lost': False, 'n': 1})\n"
        "long, about = orders.melt(), orders.describe(include='all').T"
    )
    kernel.task(
        "parts = {'a': orders.merge(orders, on='kind'), 'b': orders.describe().T}\norders.to_csv('order.csv')"
    )
    assert "digest-" not in json.dumps(kernel.receipt)


def test_the_private_store_gives_the_names_back(kernel):
    kernel.ok(PEOPLE)
    code = "wide = people.pivot(index='day', columns='email', values='amount')\nparts = dict(tuple(people.groupby('name')))"
    kernel.task(code)
    kernel.task("total = pd.concat(parts.values())", "sum")
    kernel.ok("from ubunye_core import read_table")
    assert kernel.value("list(read_table('wide@HEAD'))") == ["ann@example.org", "bo@example.org"]
    assert kernel.value("""read_table('parts["Quillon"]@HEAD').amount.item()""") == 1
    assert "stale" not in kernel.ok("%ubunye status").card
    assert "unknown" not in kernel.ok("%ubunye status").card

    kernel.ok("people.loc[0, 'amount'] = 5")
    assert f"rows ({name_key('ann@example.org')})" in kernel.task(code).card
    kernel.run_as("a", "%ubunye compare t")
    before, after = (run["run_id"] for run in kernel.receipts() if run["task_name"] == "t")
    route = {"view": "compare", "task": "notebooks/default/t", "before": before, "after": after}
    widget = "next(c for c in __import__('gc').get_objects() if type(c).__name__ == 'LiveWidgets' and c._open)._open[-1].widget"
    for request in ({"page": 0}, {"route": route}):
        answer = kernel.value(f"{widget}._reply_to({request})")
        assert "ann@example.org" in answer["html"]
        assert leaked(json.dumps(answer["saved"])) == []
    terminal = program(
        "python",
        "-c",
        "import pty, sys; pty.spawn([sys.executable, '-m', 'ubunye_nb', 'gate', '-t', 't'])",
        folder=kernel.folder,
        input="",
    )
    assert "ann@example.org" in terminal.out


def test_a_baseline_with_the_real_names_still_passes(kernel):
    kernel.ok(PEOPLE)
    code = "wide = people.set_index('email').T\nparts = dict(tuple(people.groupby('name')))"
    kernel.task(code)
    kernel.ok("%ubunye lineage export -o receipts -t t")
    # As the last release exported it.
    (path,) = (kernel.folder / "receipts").rglob("*.json")
    text = path.read_text()
    for name in ("ann@example.org", "bo@example.org", 'parts["Quillon"]', 'parts["Zephyrine"]'):
        spelt = f"parts[{name_key(name)}]" if "[" in name else name_key(name)
        assert spelt in text
        text = text.replace(json.dumps(spelt), json.dumps(name))
    path.write_text(text)
    kernel.task(code)
    gate = kernel.ok("%ubunye gate --baseline receipts --strict -t t")
    assert "The gate passes" in gate.card


@pytest.mark.parametrize(
    "value", ["people.email.iloc[{}]", "('app', 'Quillon{}')", "'Zephyrine{}'", "{{'Quillon': {}}}"]
)
def test_a_saved_notebook_names_a_text_and_never_quotes_it(kernel, value):
    kernel.ok(PEOPLE)
    for number in (0, 1):
        kernel.ok(f"who, floor = {value.format(number)}, [{number}, -2.5, True]")
        ran = kernel.task("out = src.assign(n=hash(str(who)), floor=sum(floor))")
    assert "parameter floor [0, -2.5, True] -> [1, -2.5, True], parameter who ·" in ran.card
    views = [kernel.ok(f"%ubunye {command}") for command in ("show", "compare", "lineage compare")]
    assert leaked(json.dumps([one.displays for one in (ran, *views)])) == []
    assert leaked(program("ubunye-nb", "lineage", "compare", folder=kernel.folder).out) != []


def test_ci_output_has_no_value_of_a_parameter(kernel, cli, monkeypatch):
    for who in ("Quillon", "Zephyrine"):
        kernel.ok(f"who = {who!r}")
        kernel.task("out = src.assign(n=who)")
    monkeypatch.setenv("CI", "true")
    assert "cause: parameter who\n" in cli("lineage", "compare", "-d", kernel.folder).out


def test_no_value_of_a_urls_query_is_stored(kernel):
    with web_server() as (url, _):
        kernel.ok(f"url = '{url}/a.csv?q=New%20York&appid=FAKE1'")
        runs = [
            kernel.task("a = pd.read_csv(url)", f"t --in b={url}/b.csv?rlkey=FAKE2") for _ in "12"
        ]
    assert f"{url}/a.csv?q=***&appid=***" in kernel.names("inputs")
    text = shared(kernel, *runs)
    assert [value for value in ("FAKE", "York") if value in text] == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("bands = {'pass': 50}", "bands['pass'] = 60"),
        ("bands = {'customer_key': 1}", "bands['customer_key'] = 2"),
        ("bands = ['pass=50']", "bands = ['pass=60']"),
    ],
)
def test_what_is_hidden_from_a_receipt_is_still_compared(kernel, before, after):
    body = "out = src.assign(n=str(bands))"
    kernel.ok(before)
    kernel.task(body)
    assert "✓ fresh" in kernel.ok("%ubunye status").card
    kernel.ok(after)
    assert "parameter bands has changed" in kernel.ok("%ubunye status").card
    assert "cause: parameter bands ·" in kernel.task(body).card
    first, second = kernel.receipts()
    assert first["config_hash"] == second["config_hash"]


def test_a_hidden_variable_is_blamed_by_name_and_elsewhere_is_unknown(kernel):
    body = "from ubunye_core import variables\nout = src.assign(n=variables()['customer_key'])"
    kernel.task(body, "t --var customer_key=1")
    assert "cause: variable customer_key ·" in kernel.task(body, "t --var customer_key=2").card
    (kernel.folder / ".ubunye/private/key").unlink()
    card = kernel.task(body, "t --var customer_key=3").card
    assert "cause unknown; untracked: --var customer_key" in card


@pytest.mark.parametrize("backend", ["filesystem", "delta"])
def test_a_new_store_ignores_itself_until_it_is_told_not_to(monkeypatch, backend):
    monkeypatch.setenv("UBUNYE_LINEAGE_BACKEND", backend)
    git("init")
    record()
    git("add", "-A")
    assert git("ls-files") == ""
    Path(".ubunye/.gitignore").unlink()
    record()
    git("add", "-A")
    assert {name.split("/")[1].partition(".")[0] for name in git("ls-files").split()} == {"lineage"}
