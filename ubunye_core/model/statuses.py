"""The statuses of a run."""

from typing import Literal

Status = Literal["success", "error", "running", "interrupted"]

# Each completes a sentence that starts with "the run".
OUTCOMES: dict[Status, str] = {
    "success": "succeeded",
    "error": "failed",
    "running": "has not finished",
    "interrupted": "was interrupted",
}
