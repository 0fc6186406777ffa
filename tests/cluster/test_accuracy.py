# lab: none
"""A few cases of the corpus, live. The others are replayed by tests/accuracy/tests."""

from harness import REPO, run


def test_the_quick_cases_get_their_known_marks():
    scored = run(REPO / "tests/accuracy/accuracy", "--quick", timeout=600).stdout
    print(scored)
    assert scored.endswith("4 passed, 0 failed\n")
