"""Where the things under test are."""

import os
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[3]
BINARY = CHECKOUT / os.environ.get("MUSTER_BINARY", "build/muster")
EXAMPLES = CHECKOUT / "examples"
PROGRAMS = CHECKOUT / "tests/e2e/programs"
