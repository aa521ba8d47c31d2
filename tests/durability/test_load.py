"""Short forms of the soak and of the large store."""

import pytest

from benchmarks import soak
from tests.support.plans import plans_of_a_story, slow_plans


@pytest.mark.timeout(600)
def test_a_short_soak_with_every_fault_loses_doubles_and_strands_nothing():
    result = soak.measure(events=40, repositories=3, events_per_fault=8)

    assert result["problems"] == []
    assert not result["tracebacks"], result["tracebacks"][0]
    assert result["runs"] > 0


def test_no_statement_of_a_worker_reads_all_of_a_large_table(fleet, tmp_path):
    plans = plans_of_a_story(fleet, fleet.repository(), tmp_path / "plans")

    assert len(plans) > 60
    assert slow_plans(plans) == {}
