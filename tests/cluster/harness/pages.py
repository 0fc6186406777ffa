"""Runs the commands in a page of the manual."""

import re

from .commands import run


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def transcript(page):
    """Each command in the page's `console` blocks, and what the page says that it prints."""
    text = "".join(blocks(page, "console"))
    return re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE)


def outputs_of(commands):
    """They run in one shell, which stops at the first failure."""
    script = "".join(f"{command}\nprintf '\\0'\n" for command in commands)
    return run("bash", "-euo", "pipefail", "-c", script).stdout.split("\0")[:-1]


def without_particulars(output):
    """Ids, pids and times differ from run to run. Whether they are zero does not, nor does a signal's number."""
    return re.sub(r'(?<!"signal": )\b(?:[0-9a-f]{12}|[1-9][0-9]*)\b', "N", output)
