import os

import pytest

from harness import Agent, Controller, chart, install_crds
from harness.programs import Program
from harness.proxy import Proxy

LOG_LINES_SHOWN = 60


@pytest.fixture(scope="session")
def crds():
    install_crds()


@pytest.fixture(scope="session")
def image(tmp_path_factory):
    """The archive that `./run image` would write, of the programs under test. EBB_IMAGE names one built ahead."""
    if "EBB_IMAGE" in os.environ:
        yield os.environ["EBB_IMAGE"]
        return
    archive = tmp_path_factory.mktemp("image") / "ebbtrace.tar"
    chart.build_image(archive)
    yield archive
    archive.unlink()


@pytest.fixture(scope="session")
def installable(image):
    """Puts the image on the node, for `chart.deploy` and `chart.installation`."""
    chart.import_image(image)


@pytest.fixture
def proxy():
    with Proxy() as running:
        yield running


@pytest.fixture
def without_tcache(monkeypatch):
    """glibc keeps up to 230 KiB of freed chunks for each thread. That cache fills slowly, and looks like a leak."""
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0")


@pytest.fixture(scope="module")
def agent(crds):
    """An agent process at its default settings, shared by the tests of a file."""
    with Agent() as running:
        yield running


@pytest.fixture(scope="module")
def controller(crds):
    """A controller process at its default settings, shared by the tests of a file."""
    with Controller() as running:
        yield running


def pytest_collection_modifyitems(config, items):
    if os.environ.get("EBB_FULL") != "1":
        for item in items:
            if item.get_closest_marker("full"):
                item.add_marker(pytest.mark.skip(reason="only under `./run test --full`"))


def pytest_runtest_logstart():
    Program.started = {program for program in Program.started if program.running}


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    may_skip = item.get_closest_marker("full") or item.get_closest_marker("outside")
    if report.skipped and os.environ.get("CI") == "true" and not may_skip:
        report.outcome = "failed"
        report.longrepr = f"CI may not skip a test: {report.longrepr}"
    if report.failed:
        for name, log in [*((program.name, program.log()) for program in Program.started), *chart.logs().items()]:
            report.sections.append((name, "\n".join(log.splitlines()[-LOG_LINES_SHOWN:])))
