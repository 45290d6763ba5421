"""cuBLAS and cuDNN give right results, inside the partition, whatever SM count they are shown."""

import pytest
from launcher import under_cushion

POLICIES = {
    "whole_gpu": {},
    "cap_of_48": {"sms": 48},
    "cap_of_96": {"sms": 96},
    "with_spare_sms": {"partitions": "small:32,large:rest", "partition": "large"},
    "finer_step": {"sms": 34, "sm_step": 2},
    "minimum_alone": {"min_sms": 72},
    "odd_minimum": {"min_sms": 45},
}


@pytest.mark.parametrize("name", POLICIES)
def test_products_and_convolutions_are_right(start, name):
    program = start(under_cushion(**POLICIES[name]), "exact.py")
    seen = program.finish()
    assert len(seen) == 15
    assert {kind: shapes for kind, shapes in seen.items() if shapes} == {}
    notices = ["no_mps"] if "partitions" in POLICIES[name] else []
    assert [finding["event"] for finding in program.findings] == notices


@pytest.mark.parametrize("name", ["whole_gpu", "cap_of_96"])
def test_algorithm_with_large_clusters_still_runs(start, name):
    assert start(under_cushion(**POLICIES[name]), "saved_algorithm.py").finish() == {"right": True}
