from pathlib import Path

import pytest

# These files build or download other people's projects, or build tebuild itself several times over.
BY_NAME = {
    "test_compatibility_table",
    "test_init_on_sdists",
    "test_init_rehearses_sdists",
    "test_install",
    "test_main_job",
    "test_real_downloaders",
    "test_real_loading",
    "test_real_projects",
    "test_real_wheels",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent == Path(__file__).parent:
            item.add_marker(pytest.mark.release)
            if item.path.stem in BY_NAME:
                item.add_marker(pytest.mark.by_name)
