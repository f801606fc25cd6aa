"""A YAML file as a tree in which every value knows its line.

Scalars are text, so that an id like `007` or `no` keeps its spelling. A node answers questions that
do not fit its shape with nothing, so that references can be checked in a file with other faults.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml
from yaml.composer import Composer
from yaml.cyaml import CParser  # type: ignore[attr-defined]
from yaml.reader import ReaderError
from yaml.resolver import BaseResolver

from colonygate.config.problems import Problem, Report
from colonygate.protocol import jsontext

MAX_DEPTH = 64
MAX_ALIASED = 100_000
REFERENCE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
_SECRET_KEYS = frozenset({"hmacSecret", "apiKeySha256", "token", "bearer", "auth", "store"})
_URL_SECRETS = re.compile(r"(?<=//).*(?=@)|(?<=\?).*=.*", re.DOTALL)
_LOOK_ALIKES = re.compile("[\uff1a\uff0c\u3000\u00a0\u201c\u201d]")
_TAG = "tag:yaml.org,2002:"
_PLAIN = {
    "null": r"~|null|Null|NULL|",
    "merge": r"<<",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "float": r"-?(0|[1-9][0-9]{0,999})(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?",
}
_TAGS = frozenset(_TAG + name for name in (*_PLAIN, "str", "seq", "map"))


@dataclass(slots=True)
class Node:
    """`written` is a scalar before `${NAME}` is read. `literal` marks a number or a boolean."""

    file: str
    line: int
    value: "str | list[Node] | dict[str, Node] | None" = None
    written: str = ""
    secret: bool = False
    literal: bool = False

    @property
    def at(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else ""

    @property
    def unresolved(self) -> bool:
        return self.value == self.written and bool(REFERENCE.search(self.written))

    @property
    def shown(self) -> str:
        """The value, as far as a message may repeat it."""
        if not isinstance(self.value, str):
            return "the value"
        if "PRIVATE KEY" in self.written or (self.secret and not REFERENCE.fullmatch(self.written)):
            return "the value (not shown)"
        text = without_url_secrets(self.written)
        return f"'{text[:80]}...'" if len(text) > 80 else f"'{text}'"

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, key: str | int) -> "Node":
        if isinstance(self.value, dict) and isinstance(key, str) and key in self.value:
            return self.value[key]
        if isinstance(self.value, list) and isinstance(key, int):
            return self.value[key]
        # One value may stand for a list of one.
        return self if key == 0 else Node(self.file, self.line)

    def __iter__(self) -> Iterator["Node"]:
        return iter(self.value if isinstance(self.value, list) else [self] if self.text else ())

    def entries(self) -> dict[str, "Node"]:
        return self.value if isinstance(self.value, dict) else {}

    def texts(self) -> list[str]:
        return [item.text for item in self if item.text]

    def problem(self, message: str, fix: str) -> Problem:
        return Problem(self.file, self.line, message, fix)

    def plain(self, typed: bool = False) -> Any:
        """With `typed`, an unquoted scalar that JSON would take for a number or boolean is one."""
        if isinstance(self.value, dict):
            return {key: node.plain(typed) for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.plain(typed) for node in self.value]
        return (
            jsontext.decode(self.text.lower().encode(), 1) if typed and self.literal else self.value
        )

    def scalars(self) -> Iterator["Node"]:
        if isinstance(self.value, str):
            yield self
        elif self.value:
            for node in self.value.values() if isinstance(self.value, dict) else self.value:
                yield from node.scalars()


def without_url_secrets(text: str) -> str:
    return _URL_SECRETS.sub("...", text[:4096])


def parse(file: str, source: bytes, report: Report) -> Node | None:
    """None if the file cannot be read as YAML at all."""
    try:
        root = _Composer(source).get_single_node()
        if root is None:
            return Node(file, 1)
        builder = _Builder(file, len(source) + MAX_ALIASED, report)
        return builder.build(root, _line(root), 0, False)
    except _Unreadable as fault:
        problem = Problem(file, *fault.args)
    except ReaderError as error:
        line = source.count(b"\n", 0, error.position) + 1
        problem = Problem(file, line, f"not UTF-8 text ({error.reason})", "save it as UTF-8")
    except yaml.MarkedYAMLError as error:
        problem = _syntax(file, source, error)
    report.errors.append(problem)
    return None


def expand(root: Node, report: Report, required: bool) -> None:
    """Reads each `${NAME}`. A value that names an unset variable stays as written."""
    for node in root.scalars():
        if "${" not in node.written:
            continue
        unset = [name for name in REFERENCE.findall(node.written) if not os.environ.get(name)]
        report.unset.update(unset)
        if "${" in REFERENCE.sub("", node.written):
            fix = "write ${NAME}, with letters, digits and _ alone; there are no defaults"
            report.errors.append(node.problem(f"{node.shown} has a malformed ${{...}}", fix))
        elif not unset:
            node.value = REFERENCE.sub(lambda match: os.environ[match[1]], node.written)
        elif required:
            report.errors += (
                node.problem(f"the variable {name} is unset or empty", f"export {name}=...")
                for name in unset
            )


class _Unreadable(Exception):
    """Holds a line, a message and a fix."""


class _Composer(Composer, CParser, BaseResolver):
    """libyaml parses. Its own composer would overflow the C stack on deep nesting."""

    def __init__(self, source: bytes) -> None:
        CParser.__init__(self, source)
        Composer.__init__(self)
        BaseResolver.__init__(self)
        self._depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise _too_deep(_line(parent))
        node = super().compose_node(parent, index)
        self._depth -= 1
        return node


for _name, _pattern in _PLAIN.items():
    _Composer.add_implicit_resolver(_TAG + _name, re.compile(f"(?:{_pattern})\\Z"), None)


class _Builder:
    def __init__(self, file: str, budget: int, report: Report) -> None:
        self._file = file
        self._budget = budget
        self._report = report

    def build(self, source: yaml.Node, line: int, depth: int, secret: bool) -> Node:
        scalar = isinstance(source, yaml.ScalarNode)
        self._budget -= 1 + (len(source.value) // 16 if scalar else 0)
        if self._budget < 0:
            message = f"aliases expand to more than {MAX_ALIASED:,} values"
            raise _Unreadable(line, message, "use fewer aliases within aliases")
        if depth > MAX_DEPTH:
            raise _too_deep(line)
        if source.tag not in _TAGS:
            raise _Unreadable(line, "YAML tags are not read", "quote a value that starts with !")
        node = Node(self._file, line, secret=secret)
        if isinstance(source, yaml.MappingNode):
            node.value = self._mapping(source, depth + 1, secret)
        elif not scalar:
            node.value = [self.build(item, _line(item), depth + 1, secret) for item in source.value]
        elif (kind := source.tag.removeprefix(_TAG)) != "null":
            node.value = node.written = source.value
            node.literal = kind in ("bool", "float") and bool(re.fullmatch(_PLAIN[kind], node.text))
        return node

    def _mapping(self, source: yaml.MappingNode, depth: int, secret: bool) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for key, value in source.value:
            line = _line(key)
            if not isinstance(key, yaml.ScalarNode):
                fix = 'quote a value that starts with {, as in "${NAME}" or "{{ name }}"'
                raise _Unreadable(line, "a key is a list or a mapping", fix)
            node = self.build(value, line, depth, secret or key.value in _SECRET_KEYS)
            if key.tag == _TAG + "merge":
                for part in node.value if isinstance(node.value, list) else [node]:
                    if not isinstance(part.value, dict):
                        raise _Unreadable(line, "<< merges mappings only", "write <<: *anchor")
                    for name, inherited in part.value.items():
                        merged.setdefault(name, inherited)
            elif key.value in own:
                message = f"the key '{key.value[:80]}' is repeated"
                fix = f"join it with the one on line {own[key.value].line}"
                self._report.errors.append(node.problem(message, fix))
            else:
                own[key.value] = node
        return merged | own


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def _too_deep(line: int) -> _Unreadable:
    fix = "flatten it, and let no alias lie within its own anchor"
    return _Unreadable(line, f"nested more than {MAX_DEPTH} deep", fix)


def _syntax(file: str, source: bytes, error: yaml.MarkedYAMLError) -> Problem:
    """PyYAML quotes an alias or an anchor, which may be a secret that starts with * or &."""
    line = error.problem_mark.line + 1 if error.problem_mark else 0
    said = ", ".join(part for part in (error.context, error.problem) if part)
    said = re.sub(r"(alias|anchor) '.*?'", r"\1", said)
    # A key that was not recognized as one is noticed on the line after it.
    near = [each.decode(errors="replace") for each in source.splitlines()[max(line - 2, 0) : line]]
    text = near[-1] if near else ""
    if "nesting depth" in said:
        return Problem(file, *_too_deep(line).args)
    if "single document" in said:
        fix = "remove the second ---, and keep one document in a file"
    elif "\t" in text:
        fix = "indent with spaces, not tabs"
    elif text.startswith("```"):
        fix = "remove the Markdown fence"
    elif any(_LOOK_ALIKES.search(each.partition("#")[0]) for each in near):
        fix = "use ASCII colons, commas, quotes and spaces, not full-width or typographic ones"
    elif "${" in text:
        fix = 'within [...] or {...}, quote a variable: "${NAME}"'
    elif "escape" in said:
        fix = "put a pattern in single quotes, where a backslash is itself"
    else:
        start = error.context_mark.line + 1 if error.context_mark else line
        fix = f"check the indentation, quotes and brackets from line {start} on"
    return Problem(file, line, f"not valid YAML ({said})", fix)
