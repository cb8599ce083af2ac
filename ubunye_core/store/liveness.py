"""Telling a run that is still going from one whose process died."""

import socket

from ubunye_core.model.receipt import Process, Receipt

# Start times are derived from the boot time, which moves a little as the clock is adjusted.
_SAME_START_SECONDS = 5


def this_process() -> Process:
    import psutil

    process = psutil.Process()
    return Process(host=socket.gethostname(), pid=process.pid, created=process.create_time())


def with_live_status(receipt: Receipt) -> Receipt:
    """Return the receipt, as `interrupted` if it says `running` but its local process is gone."""
    if receipt.status != "running" or receipt.process is None or not is_gone(receipt.process):
        return receipt
    return receipt.replace(status="interrupted", error="its process is gone")


def is_gone(recorded: Process) -> bool:
    if recorded.host != socket.gethostname():
        return False
    # Imported late: most commands meet no run that is going.
    import psutil

    try:
        process = psutil.Process(recorded.pid)
        reused = abs(process.create_time() - recorded.created) > _SAME_START_SECONDS
        return reused or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
    except psutil.AccessDenied:
        return False
