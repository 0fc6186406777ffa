"""The corpus keeps its own rules."""

import subprocess
from collections import Counter

import pytest

from ..corpus import CASES, QUICK
from ..folders import REPO
from ..misses import MISSES


def run(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([str(REPO / "run"), "accuracy", *arguments], capture_output=True, text=True)


def test_it_is_large_and_a_third_of_it_is_clean() -> None:
    assert len(CASES) >= 60
    assert 3 * sum(not case.loss for case in CASES.values()) >= len(CASES)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.loss])
def test_a_twin_differs_from_its_harmful_case_only_in_the_workload(name: str) -> None:
    case, twin = CASES[name], CASES[f"{name}-repaired"]
    assert twin.workload != case.workload and not twin.loss
    assert (twin.load, twin.stop, twin.lag, twin.ingress) == (case.load, case.stop, case.lag, case.ingress)


def test_each_known_miss_is_of_a_case_and_has_one_reason() -> None:
    listed = Counter((name, check) for miss in MISSES for name, checks in miss.checks.items() for check in checks)
    assert {name for name, _ in listed} | set(QUICK) <= set(CASES)
    assert [each for each, times in listed.items() if times > 1] == []


def test_the_manual_has_each_known_miss() -> None:
    page = (REPO / "docs/accuracy.md").read_text()
    assert [miss.reason for miss in MISSES if f"| {miss.reason} |" not in page] == []


def test_the_list_has_one_line_for_each_case() -> None:
    assert [line.split()[0] for line in run("--list").stdout.splitlines()] == list(CASES)


def test_an_unknown_case_is_an_error() -> None:
    done = run("--list", "nothing")
    assert done.returncode == 2 and "no case named nothing" in done.stderr
