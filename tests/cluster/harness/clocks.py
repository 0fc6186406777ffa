"""A wrong wall clock for one program, by libfaketime. Its boot clock stays true, as does the machine's."""

import json
import os
import time
from pathlib import Path

import pytest

from .commands import kubectl, run


class WrongClock:
    def __init__(self, folder, seconds):
        folder.mkdir(exist_ok=True)
        self._file = folder / "faketime"
        self.step_to(seconds)
        library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
        kubeconfig = folder / "kubeconfig"
        kubeconfig.write_text(_unverified(kubectl("config", "view", "--raw", "--flatten", "--output=json")))
        # A static program ignores LD_PRELOAD.
        dynamic = Path(os.environ["EBB_BIN"]).parent / "tests/dynamic"
        assert (dynamic / "ebb").exists()
        self.environment = {**os.environ, "KUBECONFIG": str(kubeconfig), "LD_PRELOAD": str(library),
                            "PATH": f"{dynamic}:{os.environ['PATH']}",
                            "FAKETIME_TIMESTAMP_FILE": str(self._file), "FAKETIME_NO_CACHE": "1",
                            "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
        assert int(run("date", "+%s", env=self.environment).stdout) == pytest.approx(time.time() + seconds, abs=60)

    def step_to(self, seconds):
        draft = self._file.with_suffix(".draft")
        draft.write_text(f"{seconds:+}")
        draft.rename(self._file)

    def govern(self, program):
        """Gives this clock to an Agent or Controller that is not yet running, and returns it."""
        program.authorize()
        program.kubeconfig.write_text(_unverified(program.kubeconfig.read_text()))
        program.environment = self.environment
        return program


def _unverified(kubeconfig):
    """By a clock that is behind, the lab's new certificates are not yet valid."""
    config = json.loads(kubeconfig)
    (entry,) = config["clusters"]
    entry["cluster"] = {"server": entry["cluster"]["server"], "insecure-skip-tls-verify": True}
    return json.dumps(config)
