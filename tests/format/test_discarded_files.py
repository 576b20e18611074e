"""A flight recorder deletes the files of ended processes, also under a reader."""

import pytest
from meddling import summaries_while

from support.trimmed import ticking


@pytest.mark.unsanitized
@pytest.mark.parametrize("ending", ["clean", "killed"])
def test_a_process_may_go_at_any_moment(tmp_path, ending):
    ticking(3, pid=1).write(tmp_path / "trace")
    ticking(2, pid=2).write(tmp_path / "trace", ending=ending)
    counts = set()
    for rows, truncated, said in summaries_while("rm run.host.2.*", tmp_path / "trace", tmp_path):
        counts.add(rows["tick"]["calls"])
        assert truncated == bool(said) == (rows["tick"]["calls"] < 5)
    assert counts == {3, 5}
