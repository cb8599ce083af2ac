"""The manual's examples give the output that they show. UPDATE_DOCS=1 writes it into the pages."""

import os
from pathlib import Path

import pytest
from support.manual import PAGES, comparable, steps, with_outputs
from support.reader import Reader


def wrong_outputs(page):
    """Follow a page's text. Return the real output of each step that shows another."""
    wrong = {}
    with Reader() as reader:
        for step in steps(page):
            real = reader.follow(step)
            if real is not None and comparable(real) != comparable(step.text):
                wrong[step] = real
        reader.check_last_cell()
    return wrong


def pages_with_examples():
    for path in PAGES:
        if found := steps(path.read_text("utf-8")):
            names = [name for s in found if s.action == "marks" for name in s.argument.split()]
            yield pytest.param(path, id=path.stem, marks=[getattr(pytest.mark, n) for n in names])


@pytest.mark.parametrize("path", [*pages_with_examples()])
def test_a_page_shows_real_output(path):
    page = path.read_text("utf-8")
    wrong = wrong_outputs(page)
    if wrong and os.environ.get("UPDATE_DOCS"):
        assert path.read_text("utf-8") == page, "The page was edited while it ran."
        path.write_text(with_outputs(page, wrong), "utf-8")
    elif wrong:
        told = [
            f"{path.name}:{s.line} shows\n{s.text}but gave\n{real}" for s, real in wrong.items()
        ]
        pytest.fail("\n".join([*told, "If that is right, run this with UPDATE_DOCS=1."]), False)


PAGE = """
<!--
```text file=a.txt
one
```
-->
```diff file=a.txt
-one
+two
```
```console
$ cat a.txt; false
{shell}
$ echo $?
1
```
```python cell=first
n = 1
```
```python cell
print(n * 2)
```
```python cell=first
n = 21
```
<!-- restart -->
<!-- run all -->
```text output
{kernel}
```
"""


def test_wrong_output_is_found_and_rewritten():
    page = PAGE.format(shell="one", kernel="2")
    assert with_outputs(page, wrong_outputs(page)) == PAGE.format(shell="two", kernel="42")
    assert Path("notebook.ipynb").is_file()


@pytest.mark.parametrize(
    "page", ["```python cell\n1 / 0\n```", "<!--\n```console\n$ echo $((1 / 0))\n```\n-->"]
)
def test_a_failure_that_the_page_does_not_show_is_found(page):
    with pytest.raises(AssertionError, match="division by"):
        wrong_outputs(page)


def test_only_ids_and_times_may_differ():
    line = "main (fba9d9c)  2027-01-02 06:36:09  <1 ms 02 Jan 06:36 0.8412345 of 7,815 rows on 2013-01-05"
    other = "main (0012345) 2031-11-12 16:00:59 1.5 s 12 Nov 16:00 0.8412345 of 7,815 rows on 2013-01-05"
    assert comparable(line) == comparable(other)
    for old, new in [("0.8412345", "0.8412346"), ("7,815", "7,816"), ("01-05", "01-06")]:
        assert comparable(line) != comparable(line.replace(old, new))
