"""PyTorch workers keep one copy of their weights, and compute what they do without Cushion."""

import os

import pytest
from launcher import CUSHION, under_cushion

EXPANDABLE = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}


def start_crew(start, name, arguments, environment, **policy):
    """One worker for each of the arguments."""
    environment = environment | {"CREW": str(len(arguments)), "TOOL": str(CUSHION)}
    prefix = under_cushion(share="weights", **policy)
    return [start(prefix, name, argument, environment=environment) for argument in arguments]


def finish_crew(workers):
    for worker in workers:
        worker.wait()
        for record in (
            worker.records("sharing")[-4:] + worker.records("unshared")[-8:] + worker.findings
        ):
            print(*(str(value)[:200] for key, value in record.items() if key != "symbol"))
    assert [(worker.process.returncode, worker.findings) for worker in workers] == [(0, [])] * 2
    return [worker.seen for worker in workers]


@pytest.mark.parametrize(
    ("way", "allocator", "policy"),
    [
        pytest.param("safetensors", EXPANDABLE, {}, id="safetensors_expandable"),
        pytest.param("half", {}, {"sms": "64"}, id="half_as_a_graph_in_a_cap"),
    ],
)
def test_served_weights_are_shared(start, way, allocator, policy):
    alone = start(under_cushion(**policy) if policy else [], "weights_served.py", way)
    workers = finish_crew(start_crew(start, "weights_served.py", [way] * 2, allocator, **policy))
    expected = alone.finish()
    for seen in workers:
        assert seen["outputs"] == expected["outputs"]
        assert seen["other_batches"] == expected["other_batches"]
        assert seen["percent_shared"] >= 85


def test_only_the_writer_sees_its_writes(start):
    alone = start([], "weights_written.py", "write")
    crew = start_crew(start, "weights_written.py", ["write", "keep"], {})
    writer, keeper = finish_crew(crew)
    assert keeper == {"answers": 1}
    # A stale word among a captured kernel's parameters can pin a tensor.
    assert len(writer["not_shared"]) <= 3
    assert writer == alone.finish() | {"not_shared": writer["not_shared"]}


def test_twins_train_as_one_does_alone(start):
    environment = EXPANDABLE | {"CUBLAS_WORKSPACE_CONFIG": ":4096:8"}
    alone = start([], "weights_trained.py", environment=environment)
    twins = finish_crew(start_crew(start, "weights_trained.py", ["", ""], environment))
    assert twins == [alone.finish() | {"was_shared": True}] * 2


@pytest.mark.parametrize("allocator", [{}, EXPANDABLE], ids=["native", "expandable"])
def test_a_tensor_can_be_sent_to_another_process(start, allocator):
    workers = finish_crew(start_crew(start, "weights_sent.py", ["send", "keep"], allocator))
    assert workers == [{"was_shared": True, "added": [1]}, {"was_shared": True, "added": [0]}]


@pytest.mark.skipif("PYTEST_XDIST_WORKER" in os.environ, reason="it fills the GPU")
def test_workers_fit_on_a_crowded_gpu(start):
    """Their private copies would take 8 GiB, and 5 are free."""
    environment = {"CREW": "5"}
    ballast = start([], "weights_crowded.py", "5", environment=environment)
    prefix = under_cushion(share="weights")
    workers = [start(prefix, "weights_crowded.py", "", environment=environment) for _ in range(4)]
    assert [worker.finish() for worker in workers] == [{"gib": 2, "right": True}] * 4
    ballast.finish()


def test_operators_write_to_shared_tensors(start):
    """OPERATORS=0:1 runs all of them."""
    chosen = os.environ.get("OPERATORS", "1:5")
    for seen in finish_crew(start_crew(start, "weights_operated.py", [chosen] * 2, {})):
        assert seen["wrong"] == []
        assert seen["met_shared_pages"] > 40
