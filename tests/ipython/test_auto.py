"""`%ubunye auto`, on a real kernel."""

import pytest


@pytest.fixture
def auto(kernel):
    kernel.ok("%ubunye auto")
    return kernel


def tasks(kernel):
    return [receipt["task_name"] for receipt in kernel.receipts()]


def test_cells_are_recorded_until_it_is_turned_off(auto):
    auto.ok("big = src[src.qty > 2]")
    assert (auto.names("inputs"), auto.names("outputs")) == (["src"], ["big"])
    auto.ok("%ubunye auto off")
    auto.ok("small = src[src.qty < 4]")
    assert len(tasks(auto)) == 1
