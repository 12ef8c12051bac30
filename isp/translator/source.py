"""What the names in the kernels' modules stand for, found from their text alone."""

import ast
import io
import tokenize
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from isp.translator.kinds import BOOL, INT32, INT64, INTEGERS, Array, Kind, Refusal, Tuple

PACKAGES = ("isp", "firmware_sim")
_SCALARS = {"int": INT64, "Number": INT64, "bool": BOOL}


@dataclass(frozen=True)
class Symbol:
    """A function, a class or an assignment at the top of a module."""

    module: "Module"
    name: str
    node: ast.stmt

    @property
    def full_name(self) -> str:
        return f"{self.module.name}.{self.name}"

    @property
    def decorator(self) -> str:
        """`kernel`, `entry`, `twinned`, `primitive` or `intrinsic` for a function that kernels may call."""
        marks = self.node.decorator_list if isinstance(self.node, ast.FunctionDef) else []
        return ast.unparse(getattr(marks[0], "func", marks[0])) if marks else ""

    def constant(self) -> Any:
        """Return the value of an assignment."""
        if not isinstance(self.node, ast.Assign):
            raise Refusal(f"{self.name} is no constant")
        names = {n.id for n in ast.walk(self.node.value) if isinstance(n, ast.Name)} - {"range", "len", "sum"}
        values = {name: self.module.find(name).constant() for name in names}
        exec(compile(ast.Module([self.node], []), str(self.module.path), "exec"), values)
        return values[self.name]


class Module:
    def __init__(self, sources: "Sources", name: str, path: Path) -> None:
        self.sources, self.name, self.path = sources, name, path
        self.text = path.read_text("utf-8")
        self.symbols: dict[str, Symbol] = {}
        self._imports: dict[str, tuple[str, str]] = {}
        for node in ast.parse(self.text).body:
            if isinstance(node, ast.ImportFrom) and str(node.module).partition(".")[0] in PACKAGES:
                self._imports |= {
                    each.asname or each.name: (str(node.module), each.name) for each in node.names
                }
            elif isinstance(node, ast.FunctionDef | ast.ClassDef):
                self.symbols[node.name] = Symbol(self, node.name, node)
            elif isinstance(node, ast.Assign):
                names = (n.id for target in node.targets for n in ast.walk(target) if isinstance(n, ast.Name))
                self.symbols |= {name: Symbol(self, name, node) for name in names}

    @cached_property
    def comments(self) -> dict[int, str]:
        """By line."""
        tokens = tokenize.generate_tokens(io.StringIO(self.text).readline)
        return {
            token.start[0]: token.string[1:].strip() for token in tokens if token.type == tokenize.COMMENT
        }

    def find(self, name: str) -> Symbol:
        if name in self._imports:
            module, name = self._imports[name]
            return self.sources.module(module).find(name)
        if name not in self.symbols:
            raise Refusal(
                f"{name} is no constant, kernel or variable of this block. Assign it before the block"
            )
        return self.symbols[name]

    def kind_of(self, annotation: ast.expr | None) -> Kind:
        """Return what a parameter's annotation stands for."""
        match annotation:
            case ast.Name(name) if name in _SCALARS:
                return _SCALARS[name]
            case ast.Name(name):
                symbol = self.find(name)
                if isinstance(symbol.node, ast.ClassDef):
                    return symbol.module.class_kind(symbol.node)
                return symbol.module.kind_of(getattr(symbol.node, "value", None))
            case ast.Subscript(
                ast.Name("Annotated"), ast.Tuple([_, ast.Constant(str(name)), ast.Constant(int(rank))])
            ):
                return Array(INTEGERS[name], rank)
            case ast.Subscript(ast.Name("tuple"), ast.Tuple(items)):
                return Tuple(tuple(map(self.kind_of, items)))
        raise Refusal(
            "an entry's parameter needs a type of isp.fixed.arrays, int, bool, or a tuple or record"
        )

    def class_kind(self, node: ast.ClassDef) -> Tuple:
        """Return the kind of a `NamedTuple` or a `Record`. An `int` in a record has 32 bits."""
        is_record = ast.unparse(node.bases[0]) == "Record"
        members = [member for member in node.body if isinstance(member, ast.AnnAssign)]
        kinds = [
            INT32
            if is_record and ast.unparse(member.annotation) == "int"
            else self.kind_of(member.annotation)
            for member in members
        ]
        fields = tuple(ast.unparse(member.target) for member in members)
        summary = (ast.get_docstring(node) or "").partition("\n")[0]
        return Tuple(tuple(kinds), node.name.lstrip("_"), fields, is_record, summary)


class Sources:
    """The packages under a folder. `modules` holds those that have been read."""

    def __init__(self, root: Path = Path(__file__).parents[2]) -> None:
        self.root, self.modules = root, dict[str, Module]()

    def module(self, name: str) -> Module:
        if name not in self.modules:
            self.modules[name] = Module(self, name, self.root.joinpath(*name.split(".")).with_suffix(".py"))
        return self.modules[name]

    def symbol(self, full_name: str) -> Symbol:
        module, _, name = full_name.rpartition(".")
        return self.module(module).find(name)

    def marked(self, *decorators: str) -> list[Symbol]:
        """Return every function with one of these decorators."""
        found = []
        for path in sorted(path for package in PACKAGES for path in (self.root / package).rglob("*.py")):
            if any(f"\n@{decorator}\n" in path.read_text("utf-8") for decorator in decorators):
                module = self.module(".".join(path.relative_to(self.root).with_suffix("").parts))
                found += [symbol for symbol in module.symbols.values() if symbol.decorator in decorators]
        return found
