import os
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
STUBS = REPOSITORY / "tests" / "support" / "stubs"
FIXTURES = REPOSITORY / "tests" / "fixtures"
RECORDS = FIXTURES / "engine_records"
# There, a missing program fails a test. The variable itself would change what the product prints.
IN_CI = bool(os.environ.pop("CI", ""))
