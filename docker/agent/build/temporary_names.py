"""Makes a backend's temporary folders get the same names in every build, and outlive a failure.

scikit-build-core and many a setup.py compile in one. Its name reaches the compiler's arguments, and with
them the cache's keys and the binaries.
"""

from __future__ import annotations

from ..interpreter import SITE

# Only the backend's own process has this variable, since parallel processes would race for the names.
VARIABLE = "TEBUILD_REPEAT_TEMPORARY_NAMES"
# An exception may be handled, so a folder that could then reach a wheel is still removed.
CHANGES = """
import os, tempfile
tempfile._get_candidate_names().rng.seed(0)
remove = tempfile.TemporaryDirectory.__exit__
def leave(folder, error, *rest):
    parent, name = os.path.split(folder.name)
    if error and (parent == tempfile.gettempdir() or name.startswith(".")):
        folder._finalizer.detach()
    else:
        remove(folder, error, *rest)
tempfile.TemporaryDirectory.__exit__ = leave
"""


def install() -> None:
    line = f"import os; os.environ.pop({VARIABLE!r}, 0) and exec({CHANGES!r}, {{}})\n"
    (SITE / "tebuild-temporary-names.pth").write_text(line)
