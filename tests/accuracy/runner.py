"""Runs cases in the lab, several at once, and scores each."""

import itertools
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from .advice import follow
from .answer import PASSED
from .case import Case, Stop
from .misses import known_misses
from .namespace import Namespace
from .outcome import Outcome, Result
from .pods import Pods
from .score import Check, Mark, judge, surprises
from .trial import Trial

# A first figure may be only a lower bound, which the next stop then measures.
FIX_ROUNDS = 2


def is_clean(outcome: Outcome) -> bool:
    return not outcome.truth.losses and outcome.answer.gate == PASSED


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
        problems = []
        rounds = tuple(self._follow_advice(case, outcome)) if case.loss else ()
        if case.loss:
            marks[Check.FIX] = Mark.RIGHT if rounds and is_clean(rounds[-1]) else Mark.WRONG
        elif outcome.answer.gate == PASSED and any(outcome.answer.patches.values()):
            problems.append(f"a clean stop got a patch: {outcome.answer.patches}")
        problems += [f"the fix made it worse: {each.truth}" for each in rounds
                     if each.truth.is_worse_than(outcome.truth)]
        if rounds and rounds[-1].truth.overran and any(rounds[-1].answer.patches.values()):
            problems.append("the fix only makes the stop longer")
        return Result(case, outcome, marks, (*problems, *surprises(marks, known_misses(case.name))), rounds)

    def _follow_advice(self, case: Case, outcome: Outcome) -> Iterator[Outcome]:
        for _ in range(FIX_ROUNDS):
            if is_clean(outcome) or (advised := follow(outcome.answer, case)) == case:
                return
            case, outcome = advised, self._stop(advised)
            yield outcome

    def _stop(self, case: Case) -> Outcome:
        return Trial(case, Namespace(f"{case.name}-{next(self._serials)}", self._programs, self._pods)).run()
