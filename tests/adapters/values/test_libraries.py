import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge


def in_new_process(hash_seed, *arguments):
    command = [sys.executable, Path(__file__).with_name("models.py"), *map(str, arguments)]
    environment = os.environ | {"PYTHONHASHSEED": hash_seed, "OMP_NUM_THREADS": "1"}
    return json.loads(subprocess.check_output(command, env=environment))


def test_an_object_has_one_hash_in_any_process_until_its_data_changes():
    for library in ("lightgbm", "shapely", "statsmodels", "xgboost"):
        pytest.importorskip(library)
    (first,), (again, other) = in_new_process("1", 1, 0), in_new_process("2", 2, 0, 1)
    assert [name for name, (before, _) in first.items() if None in before] == []
    assert [name for name, (before, used) in first.items() if before != used] == []
    assert [name for name in first if first[name] != again[name]] == []
    assert [name for name in first if first[name][0][0] == other[name][0][0]] == []


def test_a_models_change_names_its_setting_first(explained):
    old, new = (Ridge(alpha).fit([[0, 1], [1, 3]], [0, 1]) for alpha in (1.0, 2.0))
    assert explained(old, new).none.startswith("alpha rose 100%; ")
    assert "coef_ 2 of 2 elements, by up to " in explained(old, new).numbers


def test_a_vocabulary_is_kept_but_not_quoted_in_public(explained, restored):
    old, new = (CountVectorizer().fit([f"password {name}"]) for name in ("ann", "bob"))
    assert "bob" in explained(old, new).all
    assert "bob" not in explained(old, new).numbers
    assert restored(new).vocabulary_ == new.vocabulary_
