import re

import pytest

BIG = "out = src[src.qty > 2]"


def verdict(kernel, body=BIG, line="t"):
    """The card's line, less its mark, name, row counts and time."""
    return " · ".join(kernel.task(body, line).card.split(" · ")[2:-1])


def test_a_rerun_is_one_quiet_line(kernel):
    assert verdict(kernel) == "first run"
    assert re.fullmatch(
        r"✓ t · src 4 → out 3 rows · same as last run · [\d.]+ m?s", kernel.task(BIG).card
    )


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("src.loc[3, 'qty'] = 9", "out changed: 1 of 3 rows (qty); cause: input src"),
        ("src.loc[3, 'qty'] = 0", "out changed: 3 -> 2 rows; cause: input src"),
        (
            "src['qty'] = [2, 6, 4, 8]",
            "out changed: 2 of 3 rows (qty); cause: input src",
        ),
        ("src['eur'] = 1", "out changed: new column eur; cause: input src"),
        (
            "src = src.rename(columns={'item': 'fruit'})",
            "out changed: new column fruit, dropped column item; cause: input src",
        ),
        (
            "src = src.astype({'qty': float})",
            "out: other types, with the same values",
        ),
        ("src = src.iloc[::-1]", "out: same values; order or row labels differ"),
        (
            "src = src.astype({'item': 'category'})",
            "out: same values; dtypes, zones or category order differ",
        ),
        ("src.loc[0, 'qty'] = 1", "same as last run"),
    ],
)
def test_the_line_says_what_changed_and_why(kernel, change, expected):
    kernel.task(BIG)
    kernel.ok(change)
    assert verdict(kernel) == expected


def test_an_output_that_cannot_be_hashed_is_never_the_same(kernel):
    body = "import threading\nout = src.assign(handle=threading.Lock())"
    assert "out not hashed: column handle" in verdict(kernel, body)
    assert verdict(kernel, body) == "not measured: out"
    assert verdict(kernel, f"{body}.head(4)").startswith("out: unknown: column handle")


def test_a_cell_with_no_outputs_is_not_called_the_same(kernel):
    kernel.task("src.describe();")
    card = kernel.task("src.describe();").card
    assert re.fullmatch(r"✓ t · src 4 → no outputs · [\d.]+ m?s", card)


def test_new_and_gone_outputs_are_named(kernel):
    kernel.task("a = src\nb = src")
    assert verdict(kernel, "a = src\nc = src") == "renamed: b → c · same: a, c"
    assert verdict(kernel, "a = src\nd = src.head(1)") == "new: d; gone: c · same: a"


def test_running_a_change_again_does_not_hide_it_until_the_version_is_raised(kernel):
    kernel.task(BIG)
    kernel.ok("src.loc[3, 'qty'] = 9")
    kernel.task(BIG)
    assert verdict(kernel) == "same as last run · out changed earlier at version 0.1.0"
    assert verdict(kernel, line="t --version 0.2.0") == "same as last run · version 0.1.0 → 0.2.0"


def test_a_damaged_last_receipt_makes_the_verdict_unknown(kernel):
    for _ in range(2):
        kernel.task(BIG)
    (path,) = kernel.folder.rglob(f"{kernel.receipt['run_id']}.json")
    path.write_text(path.read_text()[:500])
    assert verdict(kernel).startswith(f"unknown: The receipt {path} is unreadable")


@pytest.mark.parametrize("is_new_kernel", [False, True])
def test_an_old_receipt_that_was_damaged_is_mentioned(new_kernel, is_new_kernel):
    kernel = new_kernel()
    kernel.task("out = src.head(1)")
    (path,) = kernel.folder.rglob(f"{kernel.receipt['run_id']}.json")
    for _ in range(12):
        kernel.task(BIG)
    path.write_text(path.read_text()[:500])
    text = verdict(new_kernel() if is_new_kernel else kernel)
    assert text.startswith("same as last run · 1 unreadable receipt")


def test_the_card_opens_into_hashes_and_timings_and_holds_no_row(kernel):
    html = kernel.task(BIG).html
    assert html.count("<details>") == 1
    for dataset in (*kernel.receipt["inputs"], *kernel.receipt["outputs"]):
        assert dataset["data_hash"] in html
    assert "transform" in html
    assert not re.search("kiwi|<script", html)


def test_names_stay_text(kernel):
    kernel.ok(r"name = '<img src=x onerror=alert(1)>\x1b[2J\n'; src[name] = 1")
    kernel.task(BIG, "a&b")
    kernel.ok("src[name] = 2")
    ran = kernel.task(BIG, "a&b")
    assert "<img" not in ran.html
    assert "&lt;img src=x" in ran.html
    assert "a&amp;b" in ran.html
    assert r"(<img src=x onerror=alert(1)>\x1b[2J\n);" in ran.card


def test_a_cards_line_stays_short_however_wide_the_frame(kernel):
    kernel.task("out = pd.DataFrame([range(1000)])")
    ran = kernel.task("out = pd.DataFrame([range(1, 1001)])")
    assert "and 995 more" in ran.card
