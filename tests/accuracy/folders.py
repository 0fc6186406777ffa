"""Where the programs of the pods come from."""

import subprocess
from pathlib import Path

REPO = Path(__file__).parents[2]


def fetch(*what: str) -> Path:
    done = subprocess.run([str(REPO / "tools/fetch"), *what], stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        raise SystemExit(done.returncode)
    return Path(done.stdout.strip())


def program_folders(small: bool) -> dict[str, Path]:
    """Every container mounts these, which is much faster than importing them as an image."""
    root = fetch("servers") if small else fetch("accuracy", "root")
    return {**{f"/{name}": root / name for name in ("usr", "lib", "lib64")},
            **({} if small else {"/compiled": fetch("accuracy", "compiled")}),
            "/servers": REPO / "tests/servers", "/programs": REPO / "tests/accuracy/programs",
            "/client": REPO / "tests/accuracy/client"}
