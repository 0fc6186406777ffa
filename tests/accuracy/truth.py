"""What a stop really did, from the clients' and workers' ledgers and from the kubelet. ebbtrace has no say here."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from .case import Case, Json, Loss


@dataclass(frozen=True)
class Truth:
    served: int = 0  # requests that were answered, and jobs that were finished
    failed: int = 0
    lost: int = 0
    overran: bool = False
    reason: str = ""  # the client's own words for its first failure
    restarted: bool = False

    @classmethod
    def of(cls, ledger: list[str], overran: bool, restarted: bool = False) -> "Truth":
        lines = Counter(line.split()[0] for line in ledger)
        reason = next((line.removeprefix("failed ") for line in ledger if line.startswith("failed ")), "")
        return cls(lines["ok"] + lines["finished"], lines["failed"], lines["begun"] - lines["finished"], overran,
                   reason[:80], restarted)

    def __str__(self) -> str:
        facts = [f"{self.served} served", self.failed and f"{self.failed} failed, the first with {self.reason}",
                 self.lost and f"{self.lost} lost", self.overran and "out of time", self.restarted and "restarted"]
        return ", ".join(str(fact) for fact in facts if fact)

    @property
    def losses(self) -> set[Loss]:
        occurred = {Loss.REQUESTS: self.failed > 0, Loss.JOBS: self.lost > 0, Loss.TIME: self.overran,
                    Loss.RESTART: self.restarted}
        return {loss for loss in Loss if occurred[loss]}

    def is_worse_than(self, before: "Truth") -> bool:
        """Two stops with the same fault do not break exactly as many requests."""
        return bool(self.losses - before.losses) or self.failed > 1.5 * before.failed + 2 or self.lost > before.lost

    def contradicts(self, case: Case) -> str:
        """Says why the case is broken, if it is."""
        if case.loss:
            return "" if case.loss in self.losses else f"its fault did not occur: {self}"
        if self.losses:
            return f"it is not clean: {self}"
        return "no request was served" if case.load and not self.served else ""


def overran(statuses: list[Json], deadline: str) -> bool:
    """Whether a container still ran at the end of the grace period. The API cuts both times to whole seconds."""
    last_exit = max(datetime.fromisoformat(each["state"]["terminated"]["finishedAt"]) for each in statuses)
    return last_exit >= datetime.fromisoformat(deadline)
