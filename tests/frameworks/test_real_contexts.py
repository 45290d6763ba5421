"""Kernels, events and handles keep working under a second real context."""

import pytest
from launcher import under_cushion

CASES = pytest.mark.parametrize("case", ["triton", "event"])


@CASES
def test_work_goes_on_after_a_context_is_left_current(start, case):
    program = start(under_cushion(), "stray_context.py", case)
    assert program.finish() == {"before": "right", "after": "right"}
    assert program.records("foreign_context")


@CASES
def test_without_cushion_a_context_left_current_breaks_the_program(start, case):
    program = start([], "stray_context.py", case)
    program.wait()
    assert program.seen["before"] == "right"
    assert program.seen["after"] != "right"


@pytest.mark.xdist_group("mps")
def test_scheduler_gives_right_results_in_native_contexts(start, mps):
    seen = start(under_cushion(contexts="native"), "scheduler.py", environment=mps).finish()
    assert seen["granted"] == [10, 40]
    for name in ("default", "small", "large", "default_again"):
        assert (seen[name]["output"], seen[name]["gradients"]) == ("right", "right"), name
        assert seen[name]["pool"] == seen["default"]["pool"], name
