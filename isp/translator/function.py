"""The statements of one kernel, for one set of argument types.

A variable belongs to the block that first assigns it. Where an inner block gives it a wider value, the
translation starts again with that type.
"""

import ast
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from isp.translator import values
from isp.translator.expressions import Expressions
from isp.translator.kinds import UINT32, Array, Kind, Refusal, Tuple, unify
from isp.translator.source import Symbol
from isp.translator.values import Value, cast, index, stored

if TYPE_CHECKING:
    from isp.translator.unit import Unit

NOTHING = Tuple(())
_WIDTH = 116
_C_WORDS = {"auto", "case", "char", "const", "default", "do", "double", "enum", "float", "long", "register"}
_C_WORDS |= {"restrict", "short", "signed", "static", "struct", "switch", "union", "unsigned", "void"}
_C_WORDS |= {"extern", "false", "goto", "inline", "sizeof", "true", "typedef", "volatile"}


class LocatedRefusal(Refusal):
    """A refusal whose message starts with its file and line."""


class _Widened(Exception):
    pass


def comment(text: str, indent: str = "") -> str:
    lines = text.replace("*/", "* /").replace("/*", "/ *").splitlines()
    return "\n".join(f"{indent}{' *' if i else '/*'} {line}".rstrip() for i, line in enumerate(lines)) + " */"


def wrapped(line: str, indent: str) -> str:
    options = {"initial_indent": indent, "subsequent_indent": indent + 8 * " "}
    return textwrap.fill(line, _WIDTH, break_long_words=False, break_on_hyphens=False, **options)  # type: ignore[arg-type]


class Function(Expressions):
    """`body` is the C between the braces, and `names` those of the parameters."""

    def __init__(self, unit: "Unit", symbol: Symbol, parameters: tuple[Kind, ...]) -> None:
        super().__init__(unit, symbol.module)
        assert isinstance(symbol.node, ast.FunctionDef)
        self.node, self.parameters, self.reference = symbol.node, parameters, ""
        self.result: Kind = NOTHING
        self.changes_memory = False
        self._wider: dict[ast.AST, Kind] = {}  # by the place that declares a variable
        self._read = {
            n.id for n in ast.walk(self.node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)
        }
        if len(self.node.args.args) != len(parameters):
            raise Refusal(f"{symbol.name} takes {len(self.node.args.args)} arguments, all by position")
        while not self._translate():
            pass

    def _translate(self) -> bool:
        self._lines, self._line, self.scopes = list[str](), self.node.lineno, [{}]
        self._declarers: dict[tuple[int, str], ast.AST] = {}
        self._taken = set(_C_WORDS)
        self.names = [self._fresh(argument.arg) for argument in self.node.args.args]
        for argument, name, kind in zip(self.node.args.args, self.names, self.parameters, strict=True):
            self.scopes[0][argument.arg], self._declarers[0, argument.arg] = stored(name, kind), argument
            if argument.arg not in self._read:
                self._emit(f"(void){name};")
            if argument in self._wider:
                self._declare(argument, argument.arg, stored(name, kind))
        try:
            self._statements(self.node.body[bool(ast.get_docstring(self.node)) :])
        except _Widened:
            return False
        self.body = "\n".join(self._lines)
        return True

    def _emit(self, line: str) -> None:
        self._lines.append(wrapped(line, len(self.scopes) * "    "))

    def _fresh(self, name: str) -> str:
        fresh = next(n for n in (name, *(f"{name}_{i}" for i in range(2, 99))) if n not in self._taken)
        self._taken.add(fresh)
        return fresh

    @contextmanager
    def _block(self, head: str) -> Iterator[None]:
        self._emit(f"{head} {{")
        self.scopes.append({})
        taken = set(self._taken)
        yield
        self._taken = taken
        self.scopes.pop()
        self._emit("}")

    def _statements(self, nodes: list[ast.stmt]) -> None:
        for node in nodes:
            last = node.lineno if hasattr(node, "body") else node.end_lineno or 0
            if said := [
                self.module.comments[n] for n in range(self._line, last + 1) if n in self.module.comments
            ]:
                self._lines.append(comment("\n".join(said), len(self.scopes) * "    "))
            self._line, self.changes = last + 1, 0
            with self._located(node):
                self._statement(node)
                if self.changes > 1 and not hasattr(node, "body"):
                    raise Refusal("C may make these calls in any order. Give each a statement of its own")
            self.changes_memory |= bool(self.changes)

    @contextmanager
    def _located(self, node: ast.stmt) -> Iterator[None]:
        try:
            yield
        except LocatedRefusal:
            raise
        except Refusal as refusal:
            raise LocatedRefusal(f"{self.module.path}:{node.lineno}: {refusal}.") from None

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign([first, *others], source):
                value = self.value(source)
                value = self._held(value) if others and not value.is_constant else value
                for target in (first, *others):
                    self._assign(target, value, source)
            case ast.AnnAssign(target, _, ast.expr() as source):
                self._assign(target, self.value(source), source)
            case ast.AugAssign(target, op, source):
                self._read.add(getattr(target, "id", ""))
                self._assign(target, values.binary(op, self.value(target), self.value(source)), source)
            case ast.Expr(ast.Call() as call):
                self._emit(f"{self.value(call).code};")
            case ast.Return(source):
                self._return(source)
            case ast.If():
                self._if(node, "if")
            case ast.While(test, body, []):
                with self._block(f"while ({self._test(test)})"):
                    self._statements(body)
            case ast.For(target, source, body, []):
                self._for(target, source, body)
            case ast.Continue() | ast.Break():
                self._emit(f"{type(node).__name__.lower()};")
            case _:
                raise Refusal(f"`{ast.unparse(node).splitlines()[0]}` is outside the subset")

    def _test(self, node: ast.expr) -> str:
        code = self.condition(node).code
        self.changes_memory |= bool(self.changes)
        return code

    def _if(self, node: ast.If, word: str) -> None:
        with self._block(f"{word} ({self._test(node.test)})"):
            self._statements(node.body)
        if node.orelse:
            self._lines.pop()
        if len(node.orelse) == 1 and isinstance(node.orelse[0], ast.If):
            with self._located(node.orelse[0]):
                self._if(node.orelse[0], "} else if")
        elif node.orelse:
            with self._block("} else"):
                self._statements(node.orelse)

    def _return(self, source: ast.expr | None) -> None:
        if source is None:
            return self._emit("return;")
        value, before = self.value(source), self.result
        self.result = value.kind if before == NOTHING else unify([before, value.kind])
        if before not in (NOTHING, self.result):
            raise _Widened
        self._emit(f"return {self.converted(value, self.result).code};")

    def _for(self, target: ast.expr, source: ast.expr, body: list[ast.stmt]) -> None:
        if any(self.variable(n.id) for n in ast.walk(target) if isinstance(n, ast.Name)):
            raise Refusal("the loop's variable has a value already. Use another name")
        match source, target:
            case ast.Call(ast.Name("range"), limits), ast.Name(name):
                return self._count(name, limits, body)
            case ast.Tuple(), _:
                items = self.items_of(self.value(source))
                kind, listed = items[0].kind, self._fresh("listed")
                if any(item.kind != kind for item in items):
                    raise Refusal("Numba loops only over a tuple of one type. Cast its items")
                codes = ", ".join(item.code for item in items)
                self._emit(f"const {self.unit.c_type(kind)} {listed}[] = {{{codes}}};")
                length, element = str(len(items)), listed
            case _:
                array = self._held(self.value(source))
                if not (isinstance(array.kind, Array) and array.kind.rank == 1):
                    raise Refusal("a loop runs over a range, a tuple that is written out, or a row")
                kind, length, element = array.kind.element, f"{array.code}.shape[0]", f"{array.code}.data"
        turn = self._fresh("turn")
        with self._block(f"for (isp_index {turn} = 0; {turn} < {length}; {turn}++)"):
            self._assign(target, stored(f"{element}[{turn}]", kind), source)
            self._statements(body)

    def _count(self, name: str, limits: list[ast.expr], body: list[ast.stmt]) -> None:
        """A step that is no constant must be above 0."""
        given = [self.value(limit, is_index=True) for limit in limits]
        start, stop, step = (
            [values.literal(0)] * (len(given) == 1) + given + [values.literal(1)] * (len(given) < 3)
        )
        self.changes_memory |= bool(self.changes)
        taken = set(self._taken)
        counter = self._fresh("turn" if name == "_" else name)
        head, end = f"{counter} = {start.code}", stop.inside(values.SUM)
        if not stop.is_constant:
            end = self._fresh(f"{counter}_end")
            head += f", {end} = {stop.code}"
        advance = {"1": f"{counter}++", "-1": f"{counter}--"}.get(step.code, f"{counter} += {step.code}")
        is_falling = step.highest < 0
        with self._block(f"for (isp_index {head}; {counter} {'>' if is_falling else '<'} {end}; {advance})"):
            lowest = max(stop.lowest + 1 if is_falling else start.lowest, -(2**31))
            self.scopes[-1][name] = index(counter, lowest)
            self._statements(body)
        self._taken = taken

    def _held(self, value: Value) -> Value:
        """Return `value` as it is now, in a variable."""
        if value.items:
            return self.tuple_of([self._held(item) for item in value.items])
        if value.is_constant:
            return value
        name = self._fresh("result")
        self._emit(f"{self.unit.declaration(value.kind, name)} = {value.code};")
        return stored(name, value.kind)

    def _assign(self, target: ast.expr, value: Value, source: ast.expr) -> None:
        if isinstance(target, ast.Tuple):
            if len(self.items_of(value)) != len(target.elts):
                raise Refusal(f"the tuple has {len(self.items_of(value))} items")
            if self._must_hold(target, value, source):
                value = self._held(value)
            for part, item in zip(target.elts, self.items_of(value), strict=True):
                self._assign(part, item, source)
        elif isinstance(target, ast.Name):
            self._assign_variable(target, value)
        else:
            place, self.changes_memory = self.value(target), True
            if isinstance(place.kind, Array):
                filler = cast(value, place.kind.element).code
                self._emit(f"{place.kind.stored.name}_1d_fill({self.flattened(place).code}, {filler});")
            else:
                self._store(place, cast(value, place.integer))

    def _must_hold(self, target: ast.Tuple, value: Value, source: ast.expr) -> bool:
        """Whether the first assignments of a tuple could change what later ones read, or repeat a call."""
        if not (isinstance(source, ast.Tuple) and len(source.elts) == len(target.elts)):
            return not isinstance(source, ast.Name | ast.Attribute) and not value.code.isidentifier()
        for i, part in enumerate(target.elts):
            later = [node for item in source.elts[i + 1 :] for node in ast.walk(item)]
            if isinstance(part, ast.Tuple) and any(
                isinstance(node, ast.Call) for node in ast.walk(source.elts[i])
            ):
                raise Refusal(
                    "a call's result is unpacked inside another tuple. Give it a statement of its own"
                )
            names = {node.id for node in ast.walk(part) if isinstance(node, ast.Name)}
            reads_memory = any(isinstance(node, ast.Subscript | ast.Attribute | ast.Call) for node in later)
            if (
                reads_memory
                if isinstance(part, ast.Subscript | ast.Attribute)
                else any(isinstance(node, ast.Name) and node.id in names for node in later)
            ):
                return True
        return False

    def _store(self, place: Value, value: Value) -> None:
        self._emit(
            f"{place.code.removeprefix('(int64_t)') if place.kind == UINT32 else place.code} = {value.code};"
        )

    def _assign_variable(self, target: ast.Name, value: Value) -> None:
        name = target.id
        if not (known := self.variable(name)):
            return self._declare(target, name, value)
        depth = max(i for i, scope in enumerate(self.scopes) if name in scope)
        if (depth, name) not in self._declarers or known.lowest != stored("", known.kind).lowest:
            raise Refusal(f"{name} counts a loop, and cannot be assigned")
        if depth == len(self.scopes) - 1 and value.kind != known.kind:
            return self._declare(target, name, value)  # as in Numba, the name has the new type from here on
        if (kind := unify([known.kind, value.kind])) != known.kind:
            self._wider[self._declarers[depth, name]] = kind
            raise _Widened
        self._store(known, self.converted(value, kind))

    def _declare(self, place: ast.AST, name: str, value: Value) -> None:
        if name == "_" or name not in self._read:
            return self._emit(f"(void){value.inside(values.PREFIX)};")
        kind, fresh = self._wider.get(place, value.kind), self._fresh(name)
        self._emit(f"{self.unit.declaration(kind, fresh)} = {self.converted(value, kind).code};")
        self.scopes[-1][name], self._declarers[len(self.scopes) - 1, name] = stored(fresh, kind), place
