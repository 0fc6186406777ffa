"""Compares ebbtrace's answer with the truth."""

from collections.abc import Mapping
from enum import Enum

from .answer import FAILED, INCONCLUSIVE, PASSED, Answer
from .case import Case, Loss, RootCause
from .truth import Truth

TOLERANCE = 0.05
# The entries of notWatched that explain why a harm was not found.
BLIND_SPOTS = {
    "ConnectionsRefused": {"Connections", "LocalCalls"},
    "ConnectionsDropped": {"Connections", "LateClients"},
    "DatagramsDropped": {"Datagrams"},
    "RequestsCut": {"Connections", "LocalCalls", "Requests"},
    "SidecarStoppedFirst": {"LocalCalls"},
}


class Check(str, Enum):
    VERIFY = "verify"
    COUNT = "count"
    CAUSE = "cause"
    FIX = "fix"


class Mark(Enum):
    RIGHT = "right"
    WRONG = "wrong"
    NOT_WATCHED = "not watched"


Marks = Mapping[Check, Mark]


def judge(case: Case, truth: Truth, answer: Answer) -> dict[Check, Mark]:
    """Makes the checks that apply to the case, except that of the fix, which needs another stop."""
    blind_spots = {what for code in (case.cause.codes if case.cause else ()) for what in BLIND_SPOTS.get(code, ())}
    missed = Mark.NOT_WATCHED if blind_spots & answer.not_watched else Mark.WRONG
    marks = {Check.VERIFY: judge_gate(case, answer)}
    if case.loss == Loss.REQUESTS or not case.loss and answer.broken_requests:
        error = answer.broken_requests - truth.failed
        is_close = abs(error) <= TOLERANCE * truth.failed
        marks[Check.COUNT] = Mark.RIGHT if is_close else missed if error < 0 else Mark.WRONG
    if case.cause:
        marks[Check.CAUSE] = Mark.RIGHT if names(case.cause, answer) else missed
    return marks


def judge_gate(case: Case, answer: Answer) -> Mark:
    """A harmful stop that passes is wrong whatever the notes say, because a pipeline reads only the exit status."""
    if answer.gate == INCONCLUSIVE:
        return Mark.NOT_WATCHED
    return Mark.RIGHT if answer.gate == (FAILED if case.loss else PASSED) else Mark.WRONG


def names(cause: RootCause, answer: Answer) -> bool:
    fitting = [finding for finding in (answer.warnings if cause.loss else answer.findings)
               if finding.code in cause.codes and cause.container in ("", finding.container)
               and cause.reason in ("", finding.reason)]
    waits = {finding.wait for finding in fitting}
    return (bool(fitting or not cause.codes) and (not cause.waits or waits == set(cause.waits))
            and (answer.measured_sleep or not cause.needs_sleep))


def surprises(marks: Marks, listed: set[Check]) -> list[str]:
    """Says where the marks differ from a case's known misses. "Not watched" is a miss too."""
    if marks.get(Check.VERIFY) == Mark.WRONG:
        return ["verify is wrong, which no known miss excuses"]
    missed = {check for check, mark in marks.items() if mark != Mark.RIGHT}
    return [f"{check.value} is {marks[check].value}, and is not a known miss" if check in missed
            else f"{check.value} is a known miss, and now passes" for check in Check if check in missed ^ listed]
