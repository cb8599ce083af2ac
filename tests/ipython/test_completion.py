"""Tab inside a call: references for our functions, and files for anyone else's."""

import pytest

FILE, REFERENCE = "sales.tsv", "sales@HEAD"


@pytest.mark.parametrize(
    ("imports", "call", "offered"),
    [
        ("pass", "pd.read_table(", FILE),
        ("from pandas import read_table", "read_table(", FILE),
        ("from ubunye_core import diff", "src.diff(", FILE),
        ("from ubunye_core import diff", "src.sum().diff(", FILE),
        ("from ubunye_core import diff", "diff(src, ", REFERENCE),
        ("from ubunye_core import read_table as version", "len(version(", REFERENCE),
        ("import ubunye_core as u", "u.read_table(", REFERENCE),
        ("pass", "ubunye_core.read_table(", REFERENCE),
    ],
)
def test_only_our_own_functions_offer_references(kernel, imports, call, offered):
    (kernel.folder / FILE).touch()
    kernel.task("sales = src + src", "sales")
    kernel.ok(imports)
    matches = kernel.client.complete(f'{call}"sal', reply=True, timeout=60)["content"]["matches"]
    assert {FILE, REFERENCE} & set(matches) == {offered}
