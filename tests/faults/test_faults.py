import pytest

from tests.faults.rounds import FAULTS, survive
from tests.support import Broker


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker


@pytest.mark.slow
@pytest.mark.timeout(1800)
@pytest.mark.parametrize("mode", FAULTS)
def test_no_record_is_lost_or_doubled_through_each_kind_of_fault(request, tmp_path, mode):
    broker = None if mode == "standalone" else request.getfixturevalue("broker")
    struck, outcomes = survive(mode, FAULTS[mode], broker, tmp_path, seed=1)
    assert len(struck) == len(FAULTS[mode]) and outcomes["complete"]
