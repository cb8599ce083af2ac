import pytest

SETUP = "import seaborn as sns, matplotlib.pyplot as plt, numpy as np\nys = np.arange(24.0) ** 2"


@pytest.mark.parametrize("call", ["barplot(y=ys, n_boot=20)", "stripplot(y=ys)"])
def test_an_unseeded_seaborn_figure_is_the_same_until_its_data_changes(kernel, call):
    kernel.ok(SETUP)
    hashes = []
    for edit in ("", "", "ys[0] -= 1; ys[1] += 1"):
        kernel.ok(edit)
        kernel.task(f"sns.{call}")
        (figure,) = (
            output for output in kernel.receipt["outputs"] if output.get("kind") == "figure"
        )
        hashes.append(figure["data_hash"])
    assert hashes[0] == hashes[1] != hashes[2]
