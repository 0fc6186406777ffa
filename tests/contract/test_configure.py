"""`cmake -B build` only looks for libraries. tests/cluster/test_system_libraries.py builds with Debian's."""

import os
import re
import subprocess
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["EBB_BIN"]).parent


def cmake(folder: Path, *options: str) -> list[str]:
    """Returns the command that configures `folder` with the libraries of the build under test."""
    prefix = re.findall(r"^CMAKE_PREFIX_PATH:.*", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE)
    return ["cmake", "-S", str(REPO), "-B", str(folder), *(f"-D{setting}" for setting in prefix), *options]


def test_configuring_uses_no_network_no_package_manager_and_no_script_of_the_project(tmp_path: Path) -> None:
    trace = tmp_path / "trace"
    subprocess.run(["strace", "--follow-forks", "--seccomp-bpf", "--trace=execve,socket", f"--output={trace}",
                    *cmake(tmp_path / "build", "-DEBB_TESTS=ON")], check=True)
    programs = {Path(path) for path in re.findall(r'execve\("([^"]+)"', trace.read_text())}
    assert {program.name for program in programs} & {"pkg-config", "pkgconf"}
    assert not [program for program in programs
                if program.name.startswith(("apt", "dpkg")) or program.is_relative_to(REPO / "tools")]
    assert "AF_INET" not in trace.read_text()


def test_one_error_names_every_missing_library_and_its_package(tmp_path: Path) -> None:
    done = subprocess.run(
        cmake(tmp_path, "-DCMAKE_DISABLE_FIND_PACKAGE_simdjson=ON", "-DPKG_CONFIG_USE_CMAKE_PREFIX_PATH=OFF"),
        env={**os.environ, "PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": ""}, capture_output=True, text=True)
    assert done.returncode != 0
    assert done.stderr.count("CMake Error") == 1
    assert "simdjson (on Debian: libsimdjson-dev)" in done.stderr
    assert "yaml-cpp (on Debian: libyaml-cpp-dev)" in done.stderr
    assert "spdlog" not in done.stderr
