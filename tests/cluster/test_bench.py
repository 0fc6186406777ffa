# lab: none
"""The benchmarks run, and their table says what was measured. No figure is asserted."""

import json
import sys

import pytest

from harness import REPO, run

sys.path.insert(0, str(REPO / "tests"))
from bench import table  # noqa: E402
from bench.rows import Row, at_most, times_peer  # noqa: E402

BENCH = REPO / "tests/bench/bench"


def cells(row):
    last_line = table.render({"name": "one", "seconds": 1, "load": 0, "rows": [row.to_json()]}).splitlines()[-1]
    return [cell.strip() for cell in last_line.split("|")[1:-1]]


def test_a_row_is_judged_by_its_medians():
    assert cells(Row("RSS", "MiB", [20, 90, 25], "peer", [100], times_peer(1 / 4))) == [
        "RSS", "25 MiB (20 to 90)", "peer", "100 MiB", "1/4", "1/4", "met"]
    assert cells(Row("RSS", "MiB", [26], "peer", [100], times_peer(1 / 4)))[-1] == "MISSED"


def test_a_tail_is_not_hidden_by_the_median():
    samples = [1] * 98 + [30, 40]
    assert cells(Row("Wait", "ms", samples, target=at_most(25), statistic="p99")) == [
        "Wait, p99", "30 ms (1 to 40)", "", "", "", "25 ms", "MISSED"]


def test_a_row_without_samples_is_an_error_and_not_a_pass():
    with pytest.raises(AssertionError, match="nothing was measured"):
        Row("Lost", "", [], target=at_most(0), statistic="max").to_json()


def test_an_unknown_benchmark_is_refused_with_the_known_ones():
    refused = run(BENCH, "bfp", check=False)
    assert refused.returncode == 2 and "there is no benchmark 'bfp'; choose from bpf, " in refused.stderr


@pytest.mark.full
@pytest.mark.parametrize("names", [[], ["largest"]], ids=["default", "largest"])
def test_they_run_at_a_tiny_size(names):
    run(REPO / "tools/packages", "bench", timeout=600)
    benchmarks = json.loads(run(BENCH, "--quick", "-o", "json", *names, timeout=1500).stdout)["benchmarks"]
    assert benchmarks
    for benchmark in benchmarks:
        assert benchmark["finished"] and any("target" in row for row in benchmark["rows"]), benchmark
