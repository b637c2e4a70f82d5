"""Makes a backend's temporary folders get the same names in every build.

scikit-build-core and many a setup.py compile in one. Its name reaches the compiler's arguments, and with
them the cache's keys and the binaries.
"""

from __future__ import annotations

from ..interpreter import SITE

# Only the backend's own process has this variable, since parallel processes would race for the names.
VARIABLE = "TEBUILD_REPEAT_TEMPORARY_NAMES"
SEED = '__import__("tempfile")._get_candidate_names().rng.seed(0)'


def install() -> None:
    line = f"import os; os.environ.pop({VARIABLE!r}, 0) and {SEED}\n"
    (SITE / "tebuild-temporary-names.pth").write_text(line)
