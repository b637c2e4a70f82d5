"""The long form of the property in tests/cli/test_verify_refusals.py."""

import os

import pytest
from support.damage import FOR_PIP, FOR_THE_LOADER, missed_damage

SEED = int(os.environ.get("TEBUILD_TEST_SEED", "1"))


@pytest.mark.parametrize(
    ("damages", "count"), [(FOR_PIP, 800), (FOR_THE_LOADER, 4000)], ids=["pip", "loader"]
)
def test_much_random_damage_is_an_error_whenever_it_is_refused(damages, count):
    missed, refused = missed_damage(SEED, damages, count)
    assert missed == []
    assert all(refused[damage] > 20 for damage in damages)
