"""How a run stands."""

from typing import Literal

Status = Literal["success", "error", "running", "interrupted"]

# To follow "the run".
OUTCOMES: dict[Status, str] = {
    "success": "succeeded",
    "error": "failed",
    "running": "has not finished",
    "interrupted": "was interrupted",
}
