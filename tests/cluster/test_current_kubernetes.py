# lab: --feature-gates ContainerRestartRules=true,ContainerStopSignals=true,ImageVolume=true
"""Recent features of Kubernetes, on a real kubelet."""

import json
from pathlib import Path

from harness import NODE, api, causes, kubectl, node, pod, record_of, run, start_pod, start_pods, wait_for, workload
from harness.pods import container


def forecast_of(running):
    def sampled():
        assert running["metadata"]["uid"] in api.get("NodeTracer", NODE)["status"]["sampledPods"]
        return json.loads(run("ebb", "check", f"node/{NODE}", "-o", "json", check=False).stdout)["pods"]

    return next(each for each in wait_for(sampled, timeout=60) if each["uid"] == running["metadata"]["uid"])


def test_an_infeasible_resize_holds_only_what_was_allocated(agent):
    running = start_pod("resized", resources={"requests": {"cpu": "100m"}})
    patch = {"spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": "1000"}}}]}}
    kubectl("patch", "pod/resized", "--subresource=resize", "--patch", json.dumps(patch))
    wait_for(lambda: "Infeasible" in [each.get("reason") for each in api.refresh(running)["status"]["conditions"]])
    api.delete(running)
    assert record_of(running)["spec"]["requests"]["cpu"] == 100


def test_a_container_that_a_rule_restarts_completes_no_pod(agent):
    sidecar = container("proxy", workload("slow", 1200), restartPolicy="Always")
    rule = {"action": "Restart", "exitCodes": {"operator": "In", "values": [42]}}
    job = api.create(pod("retried", ["sh", "-c", "exit 42"], restartPolicy="Never", restartPolicyRules=[rule],
                         spec={"restartPolicy": "Never", "initContainers": [sidecar]}))

    def waits_for_its_restart():
        statuses = api.refresh(job)["status"].get("containerStatuses", [])
        return any(each["restartCount"] > 0 and "terminated" in each["state"] for each in statuses)

    wait_for(waits_for_its_restart, timeout=60)
    api.delete(job)
    assert record_of(job)["status"]["trigger"] == "Deletion"


def test_the_forecast_names_the_signal_that_is_then_sent(agent):
    running = start_pod("quits", workload("no-handler"), grace=2, spec={"os": {"name": "linux"}},
                        lifecycle={"stopSignal": "SIGQUIT", "preStop": {"sleep": {"seconds": 0}}})
    forecast = forecast_of(running)
    api.delete(running)
    record = record_of(running)
    assert (forecast["prospect"], causes(record)) == ("Killed", ["SignalIgnored"])
    assert forecast["reason"].endswith(record["status"]["containers"][0]["signal"]), str(running["status"])


def test_a_busy_image_volume_is_not_blamed_on_the_kubelet(agent):
    volume = {"name": "model", "image": {"reference": "lab.local/busybox:1", "pullPolicy": "Never"}}
    [running] = start_pods(pod("modelled", spec={"volumes": [volume]},
                               volumeMounts=[{"name": "model", "mountPath": "/model"}]))
    [mount] = [line.split()[1] for line in Path("/proc/mounts").read_text().splitlines() if "image-volumes" in line]
    with node.process("sleep", 1000, cwd=mount):
        api.delete(running)
        assert wait_for(lambda: causes(record_of(running, None)), timeout=60) == ["VolumeStuck"]
