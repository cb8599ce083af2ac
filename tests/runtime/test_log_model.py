import hashlib
from pathlib import Path

import numpy as np
import pytest
from support.commands import program
from support.kernel import stored_receipts

from ubunye_core import UbunyeError, log_model, task


def train(**given):
    with task("train") as run:
        log_model("churn", **given)
    return run.receipt.model_runs


def test_a_model_is_logged_as_plain_values_with_no_secret():
    Path("m.bin").write_bytes(b"weights")
    params = {
        "depth": np.int64(4),
        "layers": (8, 2),
        "api_token": "FAKE",
        "rng": object(),
        "cap": np.inf,
    }
    assert train(
        params=params, metrics={"auc": np.float32(0.5), "loss": np.nan}, artifact="m.bin"
    ) == [
        {
            "name": "churn",
            "params": {
                "depth": 4,
                "layers": [8, 2],
                "api_token": "***",
                "rng": "<object>",
                "cap": "inf",
            },
            "metrics": {"auc": 0.5, "loss": None},
            "artifact": "m.bin",
            "artifact_hash": f"sha256:{hashlib.sha256(b'weights').hexdigest()}",
            "mlflow_run_id": None,
        }
    ]


def test_a_folders_hash_follows_its_files():
    (weights := Path("model/deep/w")).parent.mkdir(parents=True)
    hashes = []
    for content in ("a", "a", "b"):
        weights.write_text(content)
        hashes.append(train(artifact=Path("model"))[0]["artifact_hash"])
    assert hashes[0] == hashes[1] != hashes[2]


@pytest.mark.parametrize(
    ("given", "phrase"),
    [
        ({"metrics": {"auc": [1, 2]}}, "auc is a list, and not one number"),
        ({"artifact": object()}, "Save the model, and give its path"),
        ({"artifact": "gone.bin"}, "gone.bin cannot be read"),
        ({"params": [1]}, "takes a name and dicts"),
    ],
)
def test_a_mistake_says_what_to_give(given, phrase):
    with pytest.raises(UbunyeError, match=phrase):
        train(**given)


def test_compare_and_the_gate_show_how_the_metrics_moved(cli):
    train(params={"depth": 4}, metrics={"auc": 0.91, "f1": 0.5})
    train(params={"depth": 6}, metrics={"auc": 0.89, "f1": 0.5})
    for words in (["compare"], ["lineage", "compare"]):
        rows = [" ".join(row.split()) for row in cli(*words).out.splitlines()]
        assert {
            "churn metric auc 0.91 → 0.89 -0.02",
            "churn metric f1 0.5 0",
            "churn parameter depth 4 → 6",
        } <= set(rows)


def test_the_gate_judges_metrics_but_not_the_time_to_fit(cli):
    train(metrics={"auc": 0.88, "fit_seconds": 1e-7, "wait_time": 40})
    train(metrics={"auc": 0.88, "fit_seconds": 2e-7, "wait_time": 40})
    assert cli("gate").code == 0
    train(metrics={"auc": 0.51, "fit_seconds": 1e-7, "wait_time": 41})
    gated = cli("gate")
    assert gated.code == 1
    assert "0.88 → 0.51" in gated.out
    assert "40 → 41" in gated.out
    assert cli("gate", "--atol", 1).code == 0


def test_the_active_mlflow_run_is_noted(monkeypatch, project):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (project / "mlruns").as_uri())
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    script = (
        "import mlflow, ubunye_core\n"
        "with mlflow.start_run() as active, ubunye_core.task('t'):\n"
        "    ubunye_core.log_model('m')\n"
        "print(active.info.run_id)"
    )
    done = program("python", "-c", script)
    assert done.code == 0, done.err
    assert stored_receipts(".")[0]["model_runs"][0]["mlflow_run_id"] == done.out.split()[-1]
