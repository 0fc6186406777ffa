"""Runs cases in the lab, several at once, and scores each."""

import itertools
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from .advice import follow
from .answer import Answer
from .case import Case, Stop
from .misses import known_misses
from .namespace import Namespace
from .outcome import Outcome, Result
from .pods import Pods
from .score import Check, Mark, judge, surprises
from .trial import Trial

# A first figure may be only a lower bound, which the next stop then measures.
FIX_ROUNDS = 2


class Runner:
    def __init__(self, programs: Mapping[str, Path]) -> None:
        self._programs = programs
        self._pods = Pods()
        self._serials = itertools.count()

    def run(self, cases: list[Case], jobs: int) -> Iterator[Result]:
        """A drain takes the whole node, so those come last, and one at a time."""
        with ThreadPoolExecutor(jobs) as pool:
            others = [pool.submit(self._result, case) for case in cases if case.stop != Stop.DRAIN]
            try:
                yield from (each.result() for each in as_completed(others))
            finally:
                pool.shutdown(cancel_futures=True)
        yield from (self._result(case) for case in cases if case.stop == Stop.DRAIN)

    def _result(self, case: Case) -> Result:
        try:
            return self._score(case)
        except (AssertionError, RuntimeError) as error:
            return Result(case, problems=(f"the case is broken: {error}",))

    def _score(self, case: Case) -> Result:
        for _ in range(case.stops):
            outcome = self._stop(case)
            if contradiction := outcome.truth.contradicts(case):
                return Result(case, outcome, problems=(f"the case is broken: {contradiction}",))
            marks = judge(case, outcome.truth, outcome.answer)
            if set(marks.values()) != {Mark.RIGHT}:
                break
        if case.loss:
            marks[Check.FIX] = Mark.RIGHT if self._advice_ends_loss(case, outcome.answer) else Mark.WRONG
        return Result(case, outcome, marks, tuple(surprises(marks, known_misses(case.name))))

    def _advice_ends_loss(self, case: Case, answer: Answer) -> bool:
        for _ in range(FIX_ROUNDS):
            if (advised := follow(answer, case)) == case:
                break
            case, outcome = advised, self._stop(advised)
            if not outcome.truth.losses:
                return True
            answer = outcome.answer
        return False

    def _stop(self, case: Case) -> Outcome:
        return Trial(case, Namespace(f"{case.name}-{next(self._serials)}", self._programs, self._pods)).run()
