"""The property of tests/cli/test_index_commands.py, on many more releases."""

import pytest
from support.index_properties import check_random_release


@pytest.mark.parametrize("seed", range(100, 112))
def test_each_installer_takes_a_wheel_that_runs_and_finds_one_if_there_is_one(tmp_path, seed):
    print(dict(check_random_release(tmp_path, seed, machines=12)))
