import pytest

from tests.faults.faults import FAULTS, survive
from tests.support import Broker


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("kafka")) as broker:
        yield broker


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("split", [False, True], ids=["replicas", "split"])
def test_no_record_is_lost_or_doubled_through_each_kind_of_fault(broker, tmp_path, split):
    happened, outcomes, _ = survive(FAULTS, broker, tmp_path, seed=1, split=split)
    assert happened.total() == len(FAULTS) and outcomes["complete"]
