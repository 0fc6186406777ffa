"""What comes of a stop, and of a case."""

from dataclasses import dataclass, field

from .answer import Answer
from .case import Case
from .score import Marks
from .truth import Truth


@dataclass(frozen=True)
class Outcome:
    truth: Truth
    answer: Answer
    # These two select the stop's part of the capture.
    pods: tuple[str, ...] = ()
    ended_ns: int = 0


@dataclass(frozen=True)
class Result:
    case: Case
    outcome: Outcome | None = None
    marks: Marks = field(default_factory=dict)  # none if the case is broken
    problems: tuple[str, ...] = ()  # each fails the run
    rounds: tuple[Outcome, ...] = ()  # the stops after each fix
