"""What is blamed for a changed output, and what is admitted to be untracked."""

import os
import random

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from support.kernel import stored_receipts

from ubunye_core import task
from ubunye_core.compare.comparison import compare
from ubunye_core.model.receipt import Receipt


@pytest.fixture
def run_of(project):
    def run(function, *arguments):
        task("t")(function)(*arguments)
        return Receipt.model_validate(stored_receipts(project)[-1])

    return run


def blamed(before, after):
    return compare(before, after).blame.describe()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (Ridge(alpha=1), Ridge(alpha=2)),
        (np.zeros(3), np.ones(3)),
        (pd.Series([1]), pd.Series([2])),
    ],
)
def test_a_changed_input_of_any_kind_is_blamed_by_name(run_of, old, new):
    def score(model):
        return 1

    assert blamed(run_of(score, old), run_of(score, new)) == "cause: input model"


def test_a_cause_never_hides_what_is_untracked(run_of):
    def first(rows, n):
        return next(rows) + n

    assert blamed(*(run_of(first, iter([1]), n) for n in (1, 2))) == (
        "cause: parameter n; untracked: rows"
    )


def test_a_variable_that_came_with_an_edit_is_no_cause_of_its_own(run_of):
    before = run_of(lambda old: old.sum(), np.zeros(3))
    assert blamed(before, run_of(lambda new: new.max(), np.ones(3))) == "cause: code of <lambda>"


def test_what_an_earlier_release_did_not_record_is_no_cause(run_of, project):
    def score(weights, model):
        with open("notes.txt") as notes:
            return [notes.read(), os.getenv("REGION"), random.random()]

    (project / "notes.txt").write_text("text")
    new = run_of(score, np.zeros(3), Ridge())
    assert len(new.inputs) == 3
    old = new.replace(
        run_id="earlier",
        sites=None,
        inputs=[],
        private_digests=None,
        parameters={"weights": "sha256:0"},
        untracked={"model": "Ridge objects have no fingerprint"},
    )
    for pair in ((old, new), (new, old)):
        blame = compare(*pair).blame
        assert blame.causes == ()
        assert {"model", "input weights", "input notes.txt"} <= set(blame.untracked)
