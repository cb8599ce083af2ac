import pytest
from support.commands import record

from ubunye_core.model import omitting


@pytest.mark.parametrize("method", ["model_dump", "model_dump_json"])
def test_ctrl_c_while_a_receipt_is_written_out_stays_an_interrupt(monkeypatch, method):
    def interrupt(model):
        raise KeyboardInterrupt

    receipt = record()
    monkeypatch.setattr(omitting, "_marked", interrupt)
    with pytest.raises(KeyboardInterrupt):
        getattr(receipt, method)()
