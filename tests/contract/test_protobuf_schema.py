"""The controller lists Pods and Nodes as protobuf. It would miss a field that has no row in the schema."""

import re
from collections.abc import Iterator
from pathlib import Path

import pytest

REPO = Path(__file__).resolve().parents[2]
KUBE = REPO / "userspace/kube"

# The keys from an object down to a field. The items of a list have the list's path.
Keys = tuple[str, ...]
# A variable with any number of subscripts, as in `container["lifecycle"][name]`.
CHAIN = r'\b\w+(?:\[(?:"[^"]+"|\w+)\])*'
STEP = re.compile(rf"""(?=
    (?:View|auto)&?\ (?P<variable>\w+)\ [=:]\s+(?:statusNamed\([^,]*,\s+)?(?P<value>{CHAIN})
  | (?<![\w.])(?P<list>{CHAIN})\.items\(\),\s*\[&?\]\(View\ (?P<item>\w+)\)
  | (?<![\w.])(?P<function>[\w<>]+)\((?P<arguments>(?:[^()]|\(\))*)\)
  | (?<![\w.])(?P<read>{CHAIN})
)""", re.VERBOSE)


def schema_paths(table: str, path: Keys = ()) -> Iterator[Keys]:
    """A map has the member "*"."""
    (rows,) = re.findall(rf"Field {table}\[\]{{(.*?)}};", (KUBE / "protobuf_schema.h").read_text(), re.DOTALL)
    for name, kind, members in re.findall(r'{\d+, "(\w*)"(?:, (\w+))?(?:, (\w+))?}', rows):
        below = (*path, name) if name else path
        yield below
        if members:
            yield from schema_paths(members, below)
        elif kind.endswith("Map"):
            yield *below, "*"


class Parser:
    """Follows the JSON views of a source file through its variables and functions, and notes what they read."""

    def __init__(self, source: str, entry: str) -> None:
        found = re.findall(r"^\w[^\n(;]* (\w+)\(([^)]*)\) {(.*?)}$(?=\n\n)", source, re.DOTALL | re.MULTILINE)
        self.functions = {name: (re.findall(r"(\w+)(?:,|$)", parameters), body) for name, parameters, body in found}
        self.paths: set[Keys] = set()
        self.call(entry, [()])

    def call(self, function: str, arguments: list[Keys | None]) -> None:
        parameters, body = self.functions[function]
        scope = dict(zip(parameters, arguments))
        followed = set()
        for step in STEP.finditer(body):
            if step["variable"]:
                scope[step["variable"]] = self.read(step["value"], scope)
            elif step["item"]:
                scope[step["item"]] = self.read(step["list"], scope)
            elif step["function"] in self.functions:
                self.call(step["function"], [self.read(each.strip(), scope) for each in step["arguments"].split(",")])
            elif step["function"] == "decode<Meta>":
                self.paths |= {(*(self.read(step["arguments"], scope) or ()), key) for key in meta_keys()}
            if (chain := step["list"] or step["read"]) and self.read(chain, scope) is not None:
                followed |= set(range(step.start(), step.start() + len(chain)))
        lost = [each[0] for each in re.finditer(r'\w*\["[^"]+"\]', body) if each.start() not in followed]
        assert not lost, f"this test cannot tell what {function} reads here"

    def read(self, expression: str, scope: dict[str, Keys | None]) -> Keys | None:
        """Returns the path of a view, or a text as a path of one key. Returns None for any other expression."""
        if expression.startswith('"'):
            return (expression.strip('"'),)
        variable, *subscripts = re.split(r"\]?\[", re.sub(r"\.\w+\(\)$", "", expression).removesuffix("]"))
        path = scope.get(variable)
        for subscript in subscripts if path is not None else []:
            path = (*(path or ()), *(self.read(subscript, scope) or ("*",)))
            self.paths.add(path)
        return path


def meta_keys() -> list[str]:
    (fields,) = re.findall(r"^struct Meta .*? fields\((.*?)^};", (REPO / "include/ebb/api/meta.h").read_text(),
                           re.DOTALL | re.MULTILINE)
    listed = "".join(re.findall(r"EBB_FIELDS\((.*?)\)", fields, re.DOTALL))
    return [*re.findall(r'field\("(\w+)"', fields), *re.findall(r"\w+", listed)]


def without_a_row(source: str, kind: str) -> set[str]:
    rows = set(schema_paths(f"k{kind}"))
    return {".".join(path) for path in Parser(source, f"parse{kind}").paths if not {path, (*path[:-1], "*")} & rows}


@pytest.mark.parametrize("file, kind", [("pod.cpp", "Pod"), ("core.cpp", "Node")])
def test_each_field_that_is_read_has_a_row(file: str, kind: str) -> None:
    assert without_a_row((KUBE / file).read_text(), kind) == set()


def test_every_function_that_reads_a_pod_is_followed() -> None:
    source = (KUBE / "pod.cpp").read_text()
    assert set(re.findall(r'\["([^"]+)"]', source)) <= {path[-1] for path in Parser(source, "parsePod").paths}


@pytest.mark.parametrize("file, kind, read, instead, missing", [
    ("core.cpp", "Node", 'taint["key"]', 'taint["value"]', {"spec.taints.value"}),
    ("pod.cpp", "Pod", 'gate["name"]', 'gate["key"]', {"spec.schedulingGates.key"}),
    ("pod.cpp", "Pod", '"postStart"', '"name"', {"spec.containers.lifecycle.name"}),
])
def test_a_row_of_that_name_elsewhere_does_not_count(file: str, kind: str, read: str, instead: str,
                                                     missing: set[str]) -> None:
    assert missing <= without_a_row((KUBE / file).read_text().replace(read, instead), kind)
