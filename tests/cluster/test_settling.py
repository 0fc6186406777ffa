"""A drain is complete at once, and is exported when the records of its pods have arrived."""

import os

from harness import NODE, Agent, Controller, api, kubectl, pre_stop, start_pod, wait_for, workload
from harness.agents import CALM
from harness.collector import Collector, attributes


def exporting_to(collector):
    controller = Controller()
    controller.environment = {**os.environ, "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}
    return controller


def drain_spans(collector):
    return [spans[0] for _, spans in collector.traces() if spans[0]["name"] == "NodeTeardown"]


def catch_up(controller, name):
    """Returns when the controller has exported a new record, and so has handled what it had queued."""
    api.create({"apiVersion": "ebbtrace.io/v1alpha1", "kind": "PodTeardown", "metadata": {"name": name},
                "spec": {"pod": {"namespace": "default", "name": name, "uid": name}, "node": {"name": "other"}},
                "status": {"state": "Complete"}})
    wait_for(lambda: controller.exported(name), timeout=60)


def test_a_harm_that_arrives_after_the_drain_and_a_failover_is_in_its_only_line_and_trace(crds, proxy):
    with (Collector() as collector, proxy.route(Agent(*CALM)), exporting_to(collector) as leader,
          exporting_to(collector) as standby):
        start_pod("last", workload("clean"), lifecycle=pre_stop(["sh", "-c", "exit 3"]))
        with proxy.answering(500, "POST", "/podteardowns"):
            kubectl("drain", NODE, "--force")
            [drain] = wait_for(lambda: api.list("NodeTeardown", labelSelector="ebbtrace.io/state=Complete"))
            assert (drain["status"]["outcome"], drain["status"]["harms"]) == ("Emptied", [])
            catch_up(leader, "before")
            leader.stop()
            catch_up(standby, "after")
        name = drain["metadata"]["name"]
        wait_for(lambda: api.refresh(drain)["status"]["harms"] and drain_spans(collector))
        catch_up(standby, "last")

    lines = leader.exported(name) + standby.exported(name)
    assert [[harm["code"] for harm in line["harms"]] for line in lines] == [["HookFailed"]]
    assert [attributes(span).get("error.type") for span in drain_spans(collector)] == ["HookFailed"]
