import pytest
from support.processes import finish, launch
from support.program import BUILD


@pytest.mark.parametrize("starter", ["plait", "own"])
def test_nothing_is_under_way_when_mpi_ends(starter):
    output = finish(launch((("-n", 3), (starter,)), program=BUILD / "tests/leave_in_haste")).stdout
    assert output.count("0 open, 0 unmatched") == 3, output
    assert output.count("MPI has ended") == 3, output
