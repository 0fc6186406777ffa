"""Lists the public names of this checkout. Run it to print them in the format of surface/*.txt."""

import json
import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

REPO = Path(os.environ.get("EBB_SOURCE", Path(__file__).resolve().parents[2]))
BIN = Path(os.environ.get("EBB_BIN", REPO / "build/bin"))

# A group, such as "flags of ebb why", and one name in it.
Name = tuple[str, str]


def _output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def _command_line(program: str, *words: str) -> Iterator[Name]:
    command = " ".join([program, *words])
    options, _, subcommands = _output(BIN / program, *words, "--help").partition("\nSubcommands:\n")
    for flags, argument in re.findall(r"^  (-\S+) ?(\S*)", options, re.MULTILINE):
        yield from ((f"flags of {command}", flag) for flag in flags.split(","))
        choices = re.fullmatch(r"TEXT:\{(.*)\}.*|([a-z,]+)", argument)
        for choice in (choices[1] or choices[2]).split(",") if choices else []:
            yield f"values of {command} {flags.split(',')[-1]}", choice
    for subcommand in re.findall(r"^  (\w[\w-]*)", subcommands, re.MULTILINE):
        yield f"commands of {command}", subcommand
        yield from _command_line(program, *words, subcommand)


def _schema_fields(schema: Any, path: str = "") -> Iterator[str]:
    if path and "type" in schema:
        yield f"{path}={schema['type']}"
    yield from (f"{path}={value}" for value in schema.get("enum", []))
    for name, member in schema.get("properties", {}).items():
        yield from _schema_fields(member, f"{path}.{name}")
    if "items" in schema:
        yield from _schema_fields(schema["items"], f"{path}[]")


def json_paths(value: Any, path: str = "") -> Iterator[str]:
    """Yields the path of every field, as in ".status.causes[].code"."""
    if isinstance(value, dict):
        for name, member in value.items():
            yield f"{path}.{name}"
            yield from json_paths(member, f"{path}.{name}")
    elif isinstance(value, list):
        for item in value:
            yield from json_paths(item, f"{path}[]")


def _deployment() -> Iterator[Name]:
    for file in sorted(REPO.glob("deploy/*crds/*.yaml")):
        spec = yaml.safe_load(file.read_text())["spec"]
        for version in spec["versions"]:
            kind = f"{spec['names']['kind']}.{version['name']}.{spec['group']}"
            names = [spec["scope"], spec["names"]["plural"], *spec["names"].get("shortNames", [])]
            yield from ((f"names of {kind}", name) for name in names)
            yield from ((f"columns of {kind}", each["name"]) for each in version.get("additionalPrinterColumns", []))
            yield from ((f"fields of {kind}", each) for each in _schema_fields(version["schema"]["openAPIV3Schema"]))
    chart = REPO / "deploy/chart"
    yield from (("chart values", path) for path in json_paths(yaml.safe_load((chart / "values.yaml").read_text())))
    schema = json.loads((chart / "values.schema.json").read_text())
    yield from (("chart schema", each) for each in _schema_fields(schema))
    alerts = (REPO / "deploy/monitoring/alerts.yaml").read_text()
    yield from (("alerts", name) for name in re.findall(r"alert: (\w+)", alerts))


def _bpf() -> Iterator[Name]:
    types = json.loads(_output("bpftool", "--json", "btf", "dump", "file", BIN.parent / "bpf/ebb.bpf.o"))["types"]
    names = {each["id"]: each["name"] for each in types}
    for each in types:
        if each["name"] == ".maps":
            yield from (("BPF maps", names[variable["type_id"]]) for variable in each["vars"])
        elif each["name"].startswith("ebb_") and each["kind"] == "FUNC" and each["linkage"] == "global":
            yield "BPF functions", each["name"]
        elif each["name"].startswith("ebb_"):
            for member in each.get("members", each.get("values", [])):
                yield f"members of {each['name']}", member["name"]


def _metrics(source: str) -> Iterator[Name]:
    for constant, metric in re.findall(r'metrics::Metric (\w+)\{\s*"(\w+)"', source):
        for verb, labels in re.findall(rf"metrics::(count|set|observe)\(\s*{constant}\b,?\s*([^;]*);", source):
            yield f"metric {metric}", {"count": "counter", "set": "gauge", "observe": "histogram"}[verb]
            if variable := re.match(r"\w+", labels):
                labels = "".join(re.findall(rf"metrics::Labels {variable[0]}(\{{[^;]*);", source))
            yield from ((f"metric {metric}", f"{{{label}}}") for label in re.findall(r'\{"(\w+)",', labels))


def _source() -> Iterator[Name]:
    enums = {"Code": "cause codes", "PhaseName": "phases", "Outcome": "outcomes"}
    for folder in ("include", "userspace", "controller"):
        for file in sorted(path for path in (REPO / folder).rglob("*") if path.suffix in (".h", ".cpp")):
            source = re.sub(r"^\s*//.*", "", file.read_text(), flags=re.MULTILINE)
            yield from _metrics(source)
            for name, values in re.findall(r"^EBB_NAMED_ENUM\((\w+),([^)]*)\)", source, re.MULTILINE):
                yield from ((enums.get(name, "other JSON values"), value) for value in re.findall(r"\w+", values))
            for expression in re.findall(r"\.reason = [^,;]*[,;]|::reasonAt\([^}]*", source):
                yield from (("Event and explain reasons", each) for each in re.findall(r'"([A-Z]\w+)"', expression))
            yield from (("JSON keys", key) for key in re.findall(r'\bfield\("(\w+)", self\.', source))
            for members in re.findall(r"\bEBB_FIELDS\(([^)]*)\);", source):
                yield from (("JSON keys", key) for key in re.findall(r"\w+", members))
            yield from (("annotations and labels", key) for key in re.findall(r'"(ebbtrace\.io/[\w-]+)"', source))
            queue = r'(?:: Job|: Reconciler|: QueuedSink|queue_|WorkQueue \w+)[({]"([\w-]+)"'
            yield from (("queues", name) for name in re.findall(queue, source))


def current() -> set[Name]:
    programs = [name for program in ("ebb", "ebb-agent", "ebb-controller") for name in _command_line(program)]
    # A release's file separates the names with spaces.
    return {(group, name.replace(" ", "_")) for group, name in (*programs, *_deployment(), *_bpf(), *_source())}


def parse(text: str) -> set[Name]:
    lines = [line.partition(": ") for line in text.splitlines() if not line.startswith("#")]
    return {(group, name) for group, _, names in lines for name in names.split()}


def formatted(names: Iterable[Name]) -> str:
    groups = defaultdict(list)
    for group, name in sorted(names):
        groups[group].append(name)
    return "\n".join(f"{group}: {' '.join(members)}" for group, members in groups.items())


if __name__ == "__main__":
    print(formatted(current()))
