from dataclasses import replace

import pytest

from .. import report
from ..answer import FAILED, INCONCLUSIVE, PASSED, Answer, Finding
from ..case import Case, Container, Loss, RootCause, pod
from ..outcome import Result
from ..score import Check, Mark, judge, surprises
from ..truth import Truth

RIGHT, WRONG, NOT_WATCHED = Mark.RIGHT, Mark.WRONG, Mark.NOT_WATCHED
CLEAN = Case("clean", "", pod(Container("server")))
CUTS = replace(CLEAN, name="cuts", cause=RootCause(Loss.REQUESTS, ("RequestsCut",), container="app"))
HANGS = replace(CLEAN, name="hangs", cause=RootCause(Loss.TIME, ("KilledAtDeadline",), ("Peer", "Child")))


def cut(count: int, **more: object) -> Finding:
    return replace(Finding("RequestsCut", "app", count=count), **more)


@pytest.mark.parametrize("case, gate, mark", [
    (CUTS, FAILED, RIGHT), (CUTS, PASSED, WRONG), (CUTS, INCONCLUSIVE, NOT_WATCHED),
    (CLEAN, PASSED, RIGHT), (CLEAN, FAILED, WRONG), (CLEAN, INCONCLUSIVE, NOT_WATCHED),
])
def test_the_gate_is_judged_by_its_exit_status_alone(case: Case, gate: int, mark: Mark) -> None:
    assert judge(case, Truth(), Answer(gate, not_watched=frozenset({"Connections"})))[Check.VERIFY] == mark


@pytest.mark.parametrize("failed, counted, mark", [
    (100, 95, RIGHT), (100, 105, RIGHT), (100, 94, WRONG), (100, 106, WRONG), (6, 6, RIGHT), (6, 5, WRONG),
])
def test_a_count_must_be_within_five_percent(failed: int, counted: int, mark: Mark) -> None:
    assert judge(CUTS, Truth(failed=failed), Answer(FAILED, (cut(counted),)))[Check.COUNT] == mark


def test_a_count_is_the_sum_of_the_warnings_about_requests() -> None:
    findings = (cut(3), cut(4, code="ConnectionsRefused"), cut(9, warns=False), cut(1, code="ChildrenKilled"))
    assert Answer(FAILED, findings).broken_requests == 7


def test_a_clean_stop_has_a_count_only_if_ebbtrace_invents_one() -> None:
    assert Check.COUNT not in judge(CLEAN, Truth(served=9), Answer(PASSED))
    assert judge(CLEAN, Truth(served=9), Answer(FAILED, (cut(1),)))[Check.COUNT] == WRONG


@pytest.mark.parametrize("what, counted, mark", [
    ("Requests", 0, NOT_WATCHED), ("Mounts", 0, WRONG), ("Requests", 20, WRONG), ("Requests", 10, RIGHT),
])
def test_not_watched_excuses_only_what_it_could_hide(what: str, counted: int, mark: Mark) -> None:
    assert judge(CUTS, Truth(failed=10), Answer(FAILED, (cut(counted),), frozenset({what})))[Check.COUNT] == mark


@pytest.mark.parametrize("finding, mark", [
    (cut(1), RIGHT), (cut(1, code="ConnectionsRefused"), WRONG), (cut(1, container="proxy"), WRONG),
    (cut(1, warns=False), WRONG),
])
def test_a_cause_needs_its_code_its_container_and_a_warning(finding: Finding, mark: Mark) -> None:
    assert judge(CUTS, Truth(failed=1), Answer(FAILED, (finding,)))[Check.CAUSE] == mark


@pytest.mark.parametrize("waits, mark", [
    (["Peer", "Child"], RIGHT), (["Peer"], WRONG), (["Peer", "Child", "Timer"], WRONG), ([""], WRONG),
])
def test_every_wait_must_be_named_and_no_other(waits: list[str], mark: Mark) -> None:
    answer = Answer(FAILED, tuple(Finding("KilledAtDeadline", wait=wait) for wait in waits))
    assert judge(HANGS, Truth(overran=True), answer)[Check.CAUSE] == mark


def test_late_requests_of_a_clean_stop_must_give_a_sleep() -> None:
    case = replace(CLEAN, cause=RootCause(None, needs_sleep=True))
    assert [judge(case, Truth(), Answer(PASSED, measured_sleep=each))[Check.CAUSE] for each in (True, False)] == [
        RIGHT, WRONG]


def test_an_unlisted_miss_fails_and_so_does_a_listed_one_that_passes() -> None:
    marks = {Check.VERIFY: RIGHT, Check.COUNT: NOT_WATCHED}
    assert surprises(marks, {Check.COUNT}) == []
    assert surprises(marks, set()) == ["count is not watched, and is not a known miss"]
    assert surprises(marks, {Check.COUNT, Check.VERIFY}) == ["verify is a known miss, and now passes"]


def test_no_known_miss_excuses_a_wrong_verify() -> None:
    assert surprises({Check.VERIFY: NOT_WATCHED}, {Check.VERIFY}) == []
    assert surprises({Check.VERIFY: WRONG}, {Check.VERIFY}) == ["verify is wrong, which no known miss excuses"]


def test_the_score_keeps_not_watched_apart_and_leaves_out_broken_cases() -> None:
    results = [Result(CUTS, marks=dict.fromkeys(Check, WRONG) | {Check.COUNT: NOT_WATCHED}),
               Result(HANGS, marks={Check.VERIFY: RIGHT, Check.CAUSE: RIGHT, Check.FIX: RIGHT}),
               Result(CLEAN, marks={Check.VERIFY: RIGHT}), Result(CLEAN, problems=("broken",))]
    assert [" ".join(line.split()) for line in report.score(results).splitlines()] == [
        "Harmful stops that passed verify 1 of 2", "Clean stops that failed verify 0 of 1",
        "Counts within 5% of the truth 0 of 1 not watched: 1", "Right causes and waits 1 of 2",
        "Fixes that ended the failure 1 of 2", "Not watched: cuts"]
