"""The long run of the property that tests/agent/test_relink.py samples."""

import pytest
from support.library_graphs import check_graph


@pytest.mark.parametrize("seed", range(100, 300))
def test_a_random_graph_gives_the_same_answers_after_repair(seed, tmp_path, monkeypatch):
    check_graph(seed, tmp_path, monkeypatch)
