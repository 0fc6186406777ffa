"""The cases. To add one, put it in the file of its kind, and run it with --save."""

from ..case import Case
from . import late_clients, look_alikes, open_requests, restarts, sidecars, waits, work


def with_twins(cases: list[Case]) -> list[Case]:
    return [each for case in cases for each in ([case, case.twin()] if case.loss else [case])]


CASES = {case.name: case for kind in (late_clients, open_requests, sidecars, work, waits, restarts, look_alikes)
         for case in with_twins(kind.CASES)}

# `./run test` runs these live. They need only the small root of `tools/fetch servers`.
QUICK = ("node-no-handler", "node-idle-connection", "nginx-downloads", "node-refuses-repaired")
