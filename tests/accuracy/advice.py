"""Follows ebbtrace's advice: the patch of `ebb fix`, and the changes that only the code can make."""

from dataclasses import replace

from .answer import Answer
from .case import Case, Container, RootCause, Workload


def follow(answer: Answer, case: Case) -> Case:
    """Returns an equal case if none of the advice can be applied."""
    workload = case.workload
    if case.cause and case.repaired and describes_repair(answer, case.cause):
        workload = with_code_of(case.repaired, workload)
    if patch := answer.patches.get(workload.name):
        workload = replace(workload, patches=(*workload.patches, patch))
    return replace(case, workload=workload, neighbour=case.neighbour and follow(answer, case.neighbour))


def describes_repair(answer: Answer, cause: RootCause) -> bool:
    return cause.setting in answer.plan and any(finding.remedy in cause.remedies for finding in answer.warnings)


def with_code_of(twin: Workload, workload: Workload) -> Workload:
    """The twin's sleeps, signals, sidecars, resources and times stay out, because the patch must bring those."""
    def rewritten(container: Container, repaired: Container) -> Container:
        return replace(container, command=repaired.command, wrapper=repaired.wrapper, env=repaired.env,
                       hook=repaired.hook)
    return replace(workload, containers=tuple(map(rewritten, workload.containers, twin.containers)),
                   deadline=twin.deadline, recreate=twin.recreate)
