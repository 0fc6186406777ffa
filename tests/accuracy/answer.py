"""What ebbtrace said of a stop. Of its sentences, only the name of a setting is read."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from .case import Json

PASSED, FAILED, INCONCLUSIVE = 0, 1, 2
REQUEST_HARMS = {"ConnectionsRefused", "ConnectionsReset", "ConnectionsDropped", "DatagramsDropped", "RequestsCut",
                 "SidecarStoppedFirst"}


@dataclass(frozen=True)
class Finding:
    """A cause or a harm."""

    code: str
    container: str = ""
    warns: bool = True
    count: int = 0
    wait: str = ""
    remedy: str = ""
    reason: str = ""

    @classmethod
    def of(cls, item: Json) -> "Finding":
        return cls(item["code"], item.get("container", ""), item.get("severity", "Warning") == "Warning",
                   item.get("count", 0), item.get("waitingOn", {}).get("kind", ""),
                   item.get("remedy", {}).get("kind", ""), item.get("facts", {}).get("reason", ""))

    def __str__(self) -> str:
        words = [self.count, self.code, self.code == "ProbeFailed" and self.reason, self.wait and f"on {self.wait}",
                 not self.warns and "(Info)"]
        return " ".join(str(word) for word in words if word)


@dataclass(frozen=True)
class Answer:
    gate: int  # the exit status of `ebb verify`
    findings: tuple[Finding, ...] = ()
    not_watched: frozenset[str] = frozenset()
    measured_sleep: bool = False
    patches: Mapping[str, Json] = field(default_factory=dict)  # of `ebb fix`, by workload
    plan: str = ""  # the text of `ebb fix`

    @classmethod
    def of(cls, gate: int, records: list[Json], drain: Json | None = None) -> "Answer":
        """For a drain, an operator reads the node's record, so the findings are taken from there."""
        statuses = [record["status"] for record in records]
        findings = (item for status in ([drain["status"]] if drain else statuses)
                    for item in status.get("harms", []) + status.get("causes", []))
        return cls(gate, tuple(map(Finding.of, findings)),
                   frozenset(each["what"] for status in statuses for each in status.get("notWatched", [])),
                   any("sleepSeconds" in status.get("traffic", {}) for status in statuses))

    @property
    def warnings(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.warns]

    @property
    def broken_requests(self) -> int:
        return sum(finding.count for finding in self.warnings if finding.code in REQUEST_HARMS)
