"""gVisor hides a pod's processes and connections from the node's kernel. Nobody may be blamed for that."""

import pytest

from harness import Agent, api, causes, pod, record_of, start_pods, workload

CASES = {
    "clean": (workload("clean"), 30),
    "slow": (workload("slow", 7000), 30),
    "deaf": (workload("ignore"), 7),
}


@pytest.fixture(scope="module")
def records(crds):
    api.create({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "gvisor"},
                "handler": "runsc"})
    with Agent():
        pods = start_pods(*(pod(name, command, grace=grace, spec={"runtimeClassName": "gvisor"})
                            for name, (command, grace) in CASES.items()))
        for each in pods:
            api.delete(each)
        yield {each["metadata"]["name"]: record_of(each) for each in pods}


@pytest.mark.parametrize("name", CASES)
def test_a_slow_stop_is_unexplained_and_no_harm_is_made_up(records, name):
    status = records[name]["status"]
    assert causes(records[name]) == ([] if name == "clean" else ["Unexplained"]), str(status)
    assert all("Runtime class gvisor" in cause["detail"] for cause in status["causes"])
    assert status["harms"] == [] and "connections" not in status.get("traffic", {}), str(status)
