"""The controller lists Pods and Nodes as protobuf. It would miss a field that has no row in the schema."""

import re
from pathlib import Path

KUBE = Path(__file__).resolve().parents[2] / "userspace/kube"


def test_each_field_that_is_read_of_a_pod_or_node_has_a_row() -> None:
    (node,) = re.findall(r"^Node parseNode.*?^}", (KUBE / "core.cpp").read_text(), re.DOTALL | re.MULTILINE)
    read = set(re.findall(r'\["(\w+)"]', (KUBE / "pod.cpp").read_text() + node))
    rows = set(re.findall(r'{\d+, "(\w+)"', (KUBE / "protobuf_schema.h").read_text()))
    assert {"nodeName", "taints"} <= read
    assert read - rows == set()
