"""A program that was written against a release must keep working, so no released name may disappear."""

from pathlib import Path

import pytest

import surface

RELEASES = sorted((Path(__file__).parent / "surface").glob("v*.txt"))


def test_the_first_release_is_stored() -> None:
    assert RELEASES[0].name == "v1.txt"


@pytest.mark.parametrize("release", RELEASES, ids=[path.stem for path in RELEASES])
def test_every_released_name_still_exists(release: Path) -> None:
    missing = surface.parse(release.read_text()) - surface.current()
    assert not missing, f"these public names have disappeared:\n{surface.formatted(missing)}"


def test_the_manual_explains_every_cause() -> None:
    manual = (surface.REPO / "docs/causes.md").read_text()
    assert [name for group, name in surface.current() if group == "cause codes" and f"`{name}`" not in manual] == []
