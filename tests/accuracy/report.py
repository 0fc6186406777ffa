"""What a run prints."""

from collections import Counter

from .case import Case
from .outcome import Outcome, Result
from .score import Check, Mark


def listing(case: Case) -> str:
    return f"{case.name:32} {'harmful' if case.loss else 'clean':8} {case.stop.value:22} {case.story}"


def both_sides(outcome: Outcome) -> str:
    answer = outcome.answer
    said = [f"exit {answer.gate}", *map(str, answer.findings),
            *(f"{what} not watched" for what in sorted(answer.not_watched))]
    remedies = dict.fromkeys(finding.remedy for finding in answer.warnings)
    return f"truth: {outcome.truth}; ebbtrace: {', '.join([*said, *remedies])}"


def progress(result: Result) -> str:
    marks = ", ".join(f"{check.value} {mark.value}" for check, mark in result.marks.items())
    lines = [f"{result.case.name:32} {marks}"]
    if result.outcome and set(result.marks.values()) != {Mark.RIGHT}:
        lines += [both_sides(result.outcome), *(f"after a fix, {both_sides(each)}" for each in result.rounds)]
    return "\n    ".join(lines + [f"FAILED: {problem}" for problem in result.problems])


def score(results: list[Result]) -> str:
    harmful = [result for result in results if result.case.loss]
    clean = [result for result in results if not result.case.loss]
    rows = [("Harmful stops that passed verify", harmful, Check.VERIFY, Mark.WRONG),
            ("Clean stops that failed verify", clean, Check.VERIFY, Mark.WRONG),
            ("Counts within 5% of the truth", results, Check.COUNT, Mark.RIGHT),
            ("Right causes and waits", results, Check.CAUSE, Mark.RIGHT),
            ("Fixes that ended the failure", harmful, Check.FIX, Mark.RIGHT)]
    lines = []
    for title, among, check, counted in rows:
        marks = Counter(result.marks[check] for result in among if check in result.marks)
        apart = f"   not watched: {marks[Mark.NOT_WATCHED]}" if marks[Mark.NOT_WATCHED] else ""
        lines.append(f"{title:33} {marks[counted]:3} of {marks.total():3}{apart}")
    if blind := [result.case.name for result in results if Mark.NOT_WATCHED in result.marks.values()]:
        lines.append("Not watched: " + ", ".join(blind))
    return "\n".join(lines)
