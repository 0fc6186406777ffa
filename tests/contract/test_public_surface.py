"""A program that was written against a release must keep working, so no released name may disappear."""

import json
import re
from pathlib import Path

import pytest

import surface

RELEASES = sorted((Path(__file__).parent / "surface").glob("*.txt"))
SINCE_V1 = [path for path in RELEASES if path.stem != "v1"]
FORMATS = surface.REPO / "tests/formats"


def test_each_release_has_its_names_and_its_stored_files() -> None:
    assert RELEASES
    assert {path.stem for path in RELEASES} == {path.name for path in FORMATS.iterdir() if path.is_dir()}


# The NodeTeardown of v1 lacks the container of a cause, and a released file never changes.
@pytest.mark.parametrize("release", SINCE_V1, ids=[path.stem for path in SINCE_V1])
def test_the_stored_records_set_every_field_of_their_release(release: Path) -> None:
    fields = {(kind[1], name.partition("=")[0].removesuffix("[]")) for group, name in surface.parse(release.read_text())
              if (kind := re.fullmatch(r"fields of (\w+)\.\w+\.ebbtrace\.io", group))}
    stored = {(kind, path) for kind in {kind for kind, _ in fields}
              for path in surface.json_paths(json.loads((FORMATS / release.stem / f"{kind.lower()}.json").read_text()))}
    assert fields and fields - stored == set()


@pytest.mark.parametrize("release", RELEASES, ids=[path.stem for path in RELEASES])
def test_every_released_name_still_exists(release: Path) -> None:
    missing = surface.parse(release.read_text()) - surface.current()
    assert not missing, f"these public names have disappeared:\n{surface.formatted(missing)}"


def test_the_manual_explains_every_cause() -> None:
    manual = (surface.REPO / "docs/causes.md").read_text()
    assert [name for group, name in surface.current() if group == "cause codes" and f"`{name}`" not in manual] == []
