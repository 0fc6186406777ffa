# lab: --no-kubelet
"""The pages of `ebb why` and `ebb report` in Chromium. With EBB_KEEP_PICTURES set to a folder, screenshots go there."""

import itertools
import json
import os
import uuid
from pathlib import Path

import pytest

from harness import REPO, api, causes, ebb, install_crds, phases
from harness.browser import chromium
from harness.records import hashed

CAPTURES = REPO / "tests/unit/userspace/diagnosis/captures"
WIDTHS = [1440, 1024, 700]
FULL_NODE = 110
NAMESPACES = ["shop", "observability-production", "kube-system"]
HOSTILE = """"'></title></span><img src=x.png><script>document.title='ran'</script><link rel=stylesheet href=x.css>"""

LANES = """
const box = node => node.getBoundingClientRect();
[...document.querySelectorAll('.lane:not(.axis)')].map(lane => {
  const track = box(lane.querySelector('.track'));
  const name = lane.querySelector('.name');
  return {
    name: name.textContent, verdict: lane.lastElementChild.textContent,
    marked: getComputedStyle(name, '::before').content.includes('\u25b6'),
    bars: [...lane.querySelectorAll('.track i')].map(bar => ({
      colour: getComputedStyle(bar).backgroundColor, end: (box(bar).right - track.left) / track.width}))};
})"""
LEGEND = """Object.fromEntries([...document.querySelectorAll('.legend i')].map(
  swatch => [swatch.parentNode.textContent, getComputedStyle(swatch).backgroundColor]))"""
FLAWS = """
const flaws = [], pieces = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
while (texts.nextNode()) {
  const range = new Range(), text = texts.currentNode;
  range.selectNode(text);
  if (text.data.trim() && text.parentNode.checkVisibility())
    pieces.push(...[...range.getClientRects()].map(box => ({box, text})));
}
for (const bar of document.querySelectorAll('.track i'))
  pieces.push({box: bar.getBoundingClientRect(), text: bar.parentNode});
const shared = (a, b, from, to) => Math.min(a[to], b[to]) - Math.max(a[from], b[from]) > 2;
pieces.forEach((a, index) => {
  if (a.box.left < 0 || a.box.right > document.documentElement.clientWidth)
    flaws.push(`off the page: ${a.text.textContent}`);
  for (const b of pieces.slice(0, index))
    if (a.text != b.text && shared(a.box, b.box, 'left', 'right') && shared(a.box, b.box, 'top', 'bottom'))
      flaws.push(`overlap: ${a.text.textContent} / ${b.text.textContent}`);
});
for (const node of document.body.querySelectorAll('*'))
  if (getComputedStyle(node).overflow != 'visible' &&
      (node.scrollWidth > node.clientWidth || node.scrollHeight > node.clientHeight))
    flaws.push(`clipped: ${node.textContent}`);
flaws.slice(0, 5)"""


@pytest.fixture(scope="module")
def real_records():
    """What real agents made of every fault in the cause tests."""
    install_crds("crds")
    return [record for capture in sorted(CAPTURES.iterdir())
            for record in json.loads(ebb("replay", capture, "-o", "json"))]


@pytest.fixture(scope="module")
def tab():
    with chromium() as opened:
        yield opened


def show(tab, folder, subject, *flags, width=WIDTHS[0]):
    page = folder / "page.html"
    page.write_text(ebb("why", subject, "-o", "html", *flags))
    tab.open(page, width)
    return page


def key_of(record):
    return "{namespace}/{name}".format(**record["spec"]["pod"])


def store(kind, name, spec, status, subject):
    labels = {"ebbtrace.io/subject": hashed(subject), "ebbtrace.io/node": hashed(spec["node"]["name"])}
    return api.create({"apiVersion": "ebbtrace.io/v1alpha1", "kind": kind, "metadata": {"name": name, "labels": labels},
                       "spec": spec, "status": status})


def store_pod(status, namespace, name, node):
    pod = {"namespace": namespace, "name": name, "uid": str(uuid.uuid4())}
    return store("PodTeardown", pod["uid"], {"pod": pod, "node": {"name": node}}, status, f"{namespace}/{name}")


def store_drain(node, records):
    """The pods are evicted 50 ms apart."""
    pods = [{**record["spec"]["pod"], "startMs": 50 * turn, "endMs": 50 * turn + record["status"]["durationMs"]}
            for turn, record in enumerate(records)]
    last = max(pods, key=lambda pod: pod["endMs"])
    last["critical"] = True
    by_code = {}
    for record in sorted(records, key=lambda record: record["spec"]["pod"]["uid"] != last["uid"]):
        for cause in record["status"]["causes"]:
            shared = {**cause, "container": "", "costMs": 0 if by_code else cause["costMs"], "pods": []}
            by_code.setdefault((cause["code"], cause["severity"]), shared)["pods"].append(key_of(record))
    status = {"state": "Complete", "outcome": "Emptied", "startedAt": records[0]["status"]["startedAt"],
              "durationMs": last["endMs"], "phases": [{"name": "Drain", "durationMs": last["endMs"]}],
              "pods": pods, "causes": list(by_code.values())}
    return store("NodeTeardown", str(uuid.uuid4()), {"node": {"name": node}}, status, node)["status"]


@pytest.fixture(scope="module")
def full_node(real_records):
    """The status of its NodeTeardown, and its pods' records."""
    records = [store_pod(model["status"], NAMESPACES[turn % 3], f"{model['spec']['pod']['name']}-7d767d994d-{turn:05}",
                         "full") for turn, model in zip(range(FULL_NODE), itertools.cycle(real_records))]
    return store_drain("full", records), records


def assert_drawn(lane, legend, status, start, total):
    seen = [phase for phase in status["phases"] if phase["durationMs"]]
    ends = [(start + end) / total for end in itertools.accumulate(phase["durationMs"] for phase in seen)]
    assert [bar["colour"] for bar in lane["bars"]] == [legend[phase["name"]] for phase in seen]
    assert [bar["end"] for bar in lane["bars"]] == pytest.approx(ends, abs=0.005)


def assert_tells_causes_and_fixes(tab, expected):
    sections = tab.evaluate("[...document.querySelectorAll('section')].map(section => section.innerText)")
    assert len(sections) == len(expected) > 0
    for text, cause in zip(sections, expected):
        assert all(cause[part] in text for part in ("code", "detail", "fix"))


def assert_readable(tab, name):
    if folder := os.environ.get("EBB_KEEP_PICTURES"):
        Path(folder, f"{name}.png").write_bytes(tab.screenshot())
    assert tab.evaluate(FLAWS) == []


def test_each_of_110_pods_has_a_lane_coloured_by_phase_and_the_critical_one_leads(tab, full_node, tmp_path):
    status, records = full_node
    page = show(tab, tmp_path, "node/full")
    legend = tab.evaluate(LEGEND)
    assert len(set(legend.values())) == len(legend)
    _, *lanes = tab.evaluate(LANES)
    assert sorted(lane["name"] for lane in lanes) == sorted(map(key_of, records))
    for departure, record in zip(status["pods"], records):
        (lane,) = (lane for lane in lanes if lane["name"] == key_of(record))
        assert_drawn(lane, legend, record["status"], departure["startMs"], status["durationMs"])
        warnings = [cause["code"] for cause in record["status"]["causes"] if cause["severity"] == "Warning"]
        assert lane["verdict"] == next(iter(warnings), "")
        assert lane["marked"] == departure.get("critical", False) == (lane is lanes[0])
    assert_tells_causes_and_fixes(tab, status["causes"])
    assert tab.requests() == [page.as_uri()]


@pytest.mark.parametrize("width", WIDTHS)
def test_nothing_of_a_full_node_overlaps_or_is_cut_off(tab, full_node, tmp_path, width):
    show(tab, tmp_path, "node/full", width=width)
    assert_readable(tab, f"node-{width}")


def test_a_pod_has_a_lane_for_each_phase_and_its_stack(tab, full_node, tmp_path):
    record = next(each for each in full_node[1] if "BlockedInKernel" in causes(each))
    status, pod = record["status"], record["spec"]["pod"]
    page = show(tab, tmp_path, f"pod/{pod['name']}", "-n", pod["namespace"])
    whole, *lanes = tab.evaluate(LANES)
    assert_drawn(whole, tab.evaluate(LEGEND), status, 0, status["durationMs"])
    assert [lane["name"] for lane in lanes] == list(phases(record))
    assert_tells_causes_and_fixes(tab, status["causes"])
    assert "vfs_write" in tab.evaluate("document.body.innerText")
    assert_readable(tab, "pod")
    assert tab.requests() == [page.as_uri()]


@pytest.mark.parametrize("kind", ["node", "pod"])
def test_hostile_names_stay_text(tab, real_records, tmp_path, kind):
    """A process chooses its own name, and whoever holds an agent's token chooses all the rest."""
    name = HOSTILE.replace("/", "") + kind + "w" * 150
    cause = {"code": "Finalizer", "severity": "Warning", "costMs": 1, "stack": [HOSTILE],
             **dict.fromkeys(["container", "detail", "fix", "culprit"], HOSTILE)}
    store_drain(name, [store_pod({**real_records[0]["status"], "causes": [cause]}, HOSTILE, name, name)])
    page = show(tab, tmp_path, f"{kind}/{name}", "-n", HOSTILE)
    assert tab.evaluate("document.querySelectorAll('img, script, link').length") == 0
    assert name in tab.evaluate("document.title")
    assert f"{HOSTILE}/{name}" in [lane["name"] for lane in tab.evaluate(LANES)]
    assert_tells_causes_and_fixes(tab, [cause])
    assert_readable(tab, f"hostile-{kind}")
    assert tab.requests() == [page.as_uri()]


@pytest.mark.parametrize("scheme, width", [("light", WIDTHS[0]), ("dark", WIDTHS[1])])
def test_the_report_is_readable_and_names_stay_text(tab, full_node, tmp_path, scheme, width):
    name = HOSTILE.replace("/", "") + scheme
    cause = {"code": "Finalizer", "severity": "Warning", "costMs": 10**6, "fix": HOSTILE}
    store_drain(name, [store_pod({**full_node[1][0]["status"], "causes": [cause]}, HOSTILE, name, name)])
    page = tmp_path / "report.html"
    page.write_text(ebb("report", "--since=2020-01-01", "-o", "html"))
    tab.open(page, width, scheme=scheme)
    assert tab.evaluate("document.querySelectorAll('img, script, link').length") == 0
    assert name in tab.evaluate("document.body.innerText") and tab.requests() == [page.as_uri()]
    paper, ink = (tab.evaluate(f"+getComputedStyle(document.body).{key}.match(/[0-9]+/)")
                  for key in ("backgroundColor", "color"))
    assert (ink - paper if scheme == "dark" else paper - ink) > 150
    assert "gradient" in tab.evaluate("getComputedStyle(document.querySelector('td i.bad')).backgroundImage")
    assert_readable(tab, f"report-{scheme}")
    assert "<" not in ebb("report", "--since=2020-01-01")
