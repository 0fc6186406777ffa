import shlex
import subprocess

from .waiting import PATIENCE


def run(*command, check=True, timeout=120, **options):
    """Returns the finished process, with its output as text."""
    __tracebackhide__ = True
    command = [str(word) for word in command]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=timeout * PATIENCE,
                          **options)
    if check and done.returncode != 0:
        raise AssertionError(f"{shlex.join(command)} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return done


def kubectl(*arguments, **options):
    return run("kubectl", *arguments, **options).stdout


def helm(*arguments, **options):
    return run("helm", *arguments, **options).stdout


def ebb(*arguments, **options):
    return run("ebb", *arguments, **options).stdout
