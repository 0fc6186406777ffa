"""Follows ebbtrace's advice to the letter, as far as a pod's spec or its start command can."""

from collections.abc import Callable
from dataclasses import replace

from .answer import Answer, Finding
from .case import Case, Container, Workload
from .servers import TINI


def unwrapped(container: Container, _: Finding) -> Container:
    return container.but(wrapper="{}")


# What each remedy does to the containers that its finding names.
CHANGES: dict[str, Callable[[Container, Finding], Container]] = {
    "AddSleep": lambda container, finding: container.but(sleep=max(container.sleep, finding.seconds)),
    "UseNativeSidecar": lambda container, _: container.but(native_sidecar=True),
    "RaiseCpuLimit": lambda container, _: container.but(cpu_limit=""),
    "HandleSignalOrUseInit": lambda container, _: container.but(wrapper=TINI),
    "ExecProgram": unwrapped,
    "ExecServer": unwrapped,
}
# These offer the recommended grace period, beside a change of the program.
LONGER_GRACE = {"RaiseGracePeriod", "ShortenDelay", "ReduceWork"}


def follow(answer: Answer, case: Case) -> Case:
    """Returns an equal case if none of the advice can be applied."""
    neighbour = case.neighbour and follow(answer, case.neighbour)
    return replace(case, workload=advised(answer, case.workload), neighbour=neighbour)


def advised(answer: Answer, workload: Workload) -> Workload:
    for finding in answer.warnings:
        if finding.remedy in LONGER_GRACE:
            workload = replace(workload, grace=max(workload.grace, answer.grace))
        elif change := CHANGES.get(finding.remedy):
            workload = replace(workload, containers=tuple(
                change(each, finding) if each.name in finding.containers else each for each in workload.containers))
    # The API server rejects a sleep that is longer than the grace period.
    if (sleep := max(each.sleep for each in workload.containers)) >= workload.grace:
        workload = replace(workload, grace=max(sleep + 1, answer.grace))
    return workload
