"""Each source folder is one library. It may include only the headers of the libraries that it links."""

import re
from pathlib import Path

import pytest

REPO = Path(__file__).resolve().parents[2]
ROOTS = [REPO / "include", REPO / "userspace", REPO / "controller"]

FOUNDATION = {"ebb_base", "ebb_api", "ebb_bpf_headers"}
CLIENT = FOUNDATION | {"ebb_kube"}
FEATURE = CLIENT | {"ebb_runtime"}

# The most that each library may link, directly or not. docs/architecture.md gives the reasons.
ALLOWED: dict[str, set[str]] = {
    "ebb_base": set(),
    "ebb_bpf_headers": set(),
    "ebb_api": {"ebb_base"},
    "ebb_diagnosis": FOUNDATION,
    "ebb_printers": FOUNDATION | {"ebb_diagnosis"},
    "ebb_kube": FOUNDATION,
    "ebb_tracer": FOUNDATION,
    "ebb_agent_usage": CLIENT | {"ebb_tracer", "ebb_colocation_model"},
    "ebb_agent": CLIENT | {"ebb_tracer", "ebb_diagnosis", "ebb_printers", "ebb_agent_usage", "ebb_colocation_model"},
    "ebb_cli": CLIENT | {"ebb_diagnosis", "ebb_printers", "ebb_colocation_model", "ebb_quota_model",
                         "ebb_cleanup_model", "ebb_cleanup_api"},
    "ebb_runtime": CLIENT,
    "ebb_otlp": FEATURE,
    "ebb_records": FEATURE | {"ebb_diagnosis", "ebb_otlp"},
    "ebb_colocation_model": CLIENT,
    "ebb_colocation": FEATURE | {"ebb_colocation_model"},
    "ebb_quota_model": CLIENT,
    "ebb_quota": FEATURE | {"ebb_quota_model"},
    "ebb_cleanup_model": CLIENT,
    "ebb_cleanup_api": CLIENT | {"ebb_cleanup_model"},
    "ebb_cleanup": FEATURE | {"ebb_cleanup_model", "ebb_cleanup_api"},
    "ebb_requeue": FEATURE,
}

DECLARATIONS = {file.parent: found for root in ROOTS for file in root.rglob("CMakeLists.txt")
                if (found := re.search(r"ebb_library\((\w+)(.*?)(?:PRIVATE|\))", file.read_text(), re.DOTALL))}
USES = {found[1]: set(re.findall(r"ebb_\w+", found[2])) for found in DECLARATIONS.values()}


def library_of(file: Path) -> str | None:
    return next((DECLARATIONS[folder][1] for folder in file.parents if folder in DECLARATIONS), None)


def linked_by(library: str) -> set[str]:
    return USES[library].union(*(linked_by(each) for each in USES[library]))


def sources_of(library: str) -> list[Path]:
    return [file for root in ROOTS for file in root.rglob("*")
            if file.suffix in (".h", ".cpp") and library_of(file) == library]


def test_every_library_has_a_row() -> None:
    assert USES.keys() == ALLOWED.keys()


@pytest.mark.parametrize("library", ALLOWED)
def test_a_library_links_only_what_its_row_allows(library: str) -> None:
    assert linked_by(library) <= ALLOWED[library]


@pytest.mark.parametrize("library", ALLOWED)
def test_a_library_includes_only_what_it_links(library: str) -> None:
    assert sources_of(library)
    for file in sources_of(library):
        for name in re.findall(r'^#include "(.+)"', file.read_text(), re.MULTILINE):
            for header in (root / name for root in [REPO, *ROOTS] if (root / name).exists()):
                assert library_of(header) in linked_by(library) | {library}, f"{file} includes {name}"


@pytest.mark.parametrize("library", [name for name in ALLOWED if name.endswith(("_model", "_diagnosis", "_printers"))])
def test_a_pure_library_has_no_client_and_no_system_clock(library: str) -> None:
    for file in sources_of(library):
        assert not re.search(r"\b(Client|systemClock|serverClock)\b", file.read_text()), file
