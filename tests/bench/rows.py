"""A row of the table: what was measured of ebbtrace and of its peer, and whether that meets the target."""

import math
import statistics
from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]
Statistic = Literal["median", "mean", "p99", "max"]


@dataclass(frozen=True)
class Target:
    limit: float
    # Whether the limit is on ours as a multiple of the peer's, or on ours alone.
    relative: bool


def times_peer(limit: float) -> Target:
    return Target(limit, relative=True)


def at_most(limit: float) -> Target:
    return Target(limit, relative=False)


@dataclass(frozen=True)
class Row:
    """One without a target is context for its neighbours."""

    name: str
    unit: str
    ours: list[float]
    peer_name: str = ""
    peer: list[float] = field(default_factory=list)
    target: Target | None = None
    statistic: Statistic = "median"

    def to_json(self) -> Json:
        ours = self._summary(self.ours)
        row: Json = {"name": self.name, "unit": self.unit, "statistic": self.statistic, "ours": ours}
        if self.peer_name:
            row["peer"] = {"name": self.peer_name, **self._summary(self.peer)}
            if row["peer"]["value"] > 0:
                row["ratio"] = ours["value"] / row["peer"]["value"]
        if self.target:
            allowed = self.target.limit * (row["peer"]["value"] if self.target.relative else 1)
            row["target"] = {"limit": self.target.limit, "relative": self.target.relative,
                             "met": ours["value"] <= allowed}
        return row

    def _summary(self, samples: list[float]) -> Json:
        assert samples, f"nothing was measured for: {self.name}"
        ranked = sorted(samples)
        values = {"median": statistics.median(ranked), "mean": statistics.mean(ranked),
                  "p99": ranked[math.ceil(0.99 * len(ranked)) - 1], "max": ranked[-1]}
        return {"value": values[self.statistic], "min": ranked[0], "max": ranked[-1], "samples": len(ranked)}
