import pytest

from ..corpus import CASES
from ..truth import Truth, overran


def test_the_ledgers_give_the_failures_and_the_lost_jobs() -> None:
    ledger = ["ready", "ok", "failed TimeoutError()", "begun", "finished", "failed Other()", "begun", "done"]
    assert Truth.of(ledger, False) == Truth(served=2, failed=2, lost=1, reason="TimeoutError()")


@pytest.mark.parametrize("name, truth, is_broken", [
    ("go-exits", Truth(served=9, failed=1), False),
    ("go-exits", Truth(served=9), True),
    ("go-exits", Truth(served=9, overran=True), True),
    ("go-exits-repaired", Truth(served=9), False),
    ("go-exits-repaired", Truth(served=9, failed=1), True),
    ("go-exits-repaired", Truth(served=9, lost=1), True),
    ("go-exits-repaired", Truth(served=9, overran=True), True),
    ("go-exits-repaired", Truth(), True),
])
def test_a_case_is_broken_unless_it_did_what_it_claims(name: str, truth: Truth, is_broken: bool) -> None:
    assert bool(truth.contradicts(CASES[name])) == is_broken


@pytest.mark.parametrize("seconds, expected", [(["01", "03"], False), (["01", "04"], True)])
def test_the_last_container_decides_whether_the_time_ran_out(seconds: list[str], expected: bool) -> None:
    statuses = [{"state": {"terminated": {"finishedAt": f"2026-01-01T00:00:{each}Z"}}} for each in seconds]
    assert overran(statuses, "2026-01-01T00:00:04Z") == expected


def test_a_new_kind_of_loss_or_many_more_failures_is_worse() -> None:
    before = Truth(failed=10)
    assert not any(after.is_worse_than(before) for after in (Truth(), Truth(failed=12)))
    assert all(after.is_worse_than(before) for after in (Truth(failed=20), Truth(lost=1), Truth(overran=True)))
