"""The expressions of one kernel."""

import ast
import builtins
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING

from isp.translator import values
from isp.translator.kinds import (
    BOOL,
    INT16,
    INT32,
    INT64,
    INTEGERS,
    UINT16,
    Array,
    Kind,
    Refusal,
    Tuple,
    unify,
)
from isp.translator.source import Module
from isp.translator.values import ATOM, CHOICE, OTHER, SUM, Value, cast, index, literal, stored

if TYPE_CHECKING:
    from isp.translator.unit import Unit

_COMPARISONS = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_CASTS = {f"np.{name}": kind for name, kind in INTEGERS.items()}
_CASTS |= {"bool": BOOL, "as16": INT16, "as32": INT32, "as64": INT64}


class Expressions:
    """`scopes` holds the variables of each open block.

    `changes` counts the calls that may write to memory.
    """

    def __init__(self, unit: "Unit", module: Module) -> None:
        self.unit, self.module, self.scopes, self.changes = unit, module, list[dict[str, Value]](), 0

    def variable(self, name: str) -> Value | None:
        return next((scope[name] for scope in reversed(self.scopes) if name in scope), None)

    def value(self, node: ast.expr, is_index: bool = False, is_cast: bool = False) -> Value:
        match node:
            case ast.Constant(int(number)):
                return literal(number)
            case ast.Name(name):
                return self.variable(name) or self.unit.constant(self.module.find(name))
            case ast.Tuple(items):
                return self.tuple_of([self.value(item) for item in items])
            case ast.BinOp(left, op, right):
                passed = is_index and isinstance(op, ast.Add | ast.Sub | ast.Mult)
                return values.binary(
                    op, self.value(left, passed), self.value(right, passed), is_index, is_cast
                )
            case ast.UnaryOp(ast.USub(), operand):
                return values.negated(self.value(operand))
            case ast.UnaryOp(ast.Not(), operand):
                return Value(f"!{self.condition(operand).inside(ATOM)}", BOOL, OTHER, 0, 1)
            case ast.Compare(left, ops, others) if all(type(op) in _COMPARISONS for op in ops):
                sides = [side.inside(SUM) for side in map(self.value, (left, *others)) if side.integer]
                tests = [f"{sides[i]} {_COMPARISONS[type(op)]} {sides[i + 1]}" for i, op in enumerate(ops)]
                return Value(" && ".join(tests), BOOL, OTHER if len(tests) == 1 else CHOICE, 0, 1)
            case ast.BoolOp(_, operands) if all(self._peek(operand).kind == BOOL for operand in operands):
                return self.condition(node)
            case ast.IfExp(test, first, second):
                return self._choice(self.condition(test), self.value(first), self.value(second))
            case ast.Attribute(owner, name):
                return self._attribute(self.value(owner), name)
            case ast.Subscript(owner, subscript):
                return self._subscript(self.value(owner), subscript)
            case ast.Call(ast.Attribute(owner, "view"), [element], []):
                return self._view(self.value(owner), ast.unparse(element))
            case ast.Call(function, arguments, []):
                return self._call(ast.unparse(function), arguments)
        raise Refusal(f"`{ast.unparse(node)}` is outside the subset")

    def _peek(self, node: ast.expr) -> Value:
        changes, value = self.changes, self.value(node)
        self.changes = changes
        return value

    def condition(self, node: ast.expr) -> Value:
        if not isinstance(node, ast.BoolOp):
            return cast(self.value(node), BOOL)
        operands = (self.condition(operand).inside(OTHER) for operand in node.values)
        return Value((" && " if isinstance(node.op, ast.And) else " || ").join(operands), BOOL, CHOICE, 0, 1)

    def tuple_of(self, items: list[Value], kind: Tuple | None = None) -> Value:
        kind = kind or Tuple(tuple(item.kind for item in items))
        items = [self.converted(item, own) for item, own in zip(items, kind.items, strict=True)]
        code = f"({self.unit.c_type(kind)}){{{', '.join(item.code for item in items)}}}"
        return Value(code, kind, items=tuple(items))

    def items_of(self, value: Value) -> list[Value]:
        if not isinstance(kind := value.kind, Tuple):
            raise Refusal("only a tuple can be unpacked")
        joint = "->" if kind.is_record else "."
        members = (f"{value.inside(ATOM)}{joint}{kind.member(i)}" for i in range(len(kind.items)))
        return list(value.items or map(stored, members, kind.items))

    def converted(self, value: Value, kind: Kind) -> Value:
        """Return `value` as a kind that holds it."""
        if isinstance(kind, Tuple) and value.kind != kind:
            return self.tuple_of(self.items_of(value), kind)
        return replace(value, kind=kind)

    def _choice(self, test: Value, first: Value, second: Value) -> Value:
        kind = unify([first.kind, second.kind])
        a, b = self.converted(first, kind), self.converted(second, kind)
        code = f"{test.inside(OTHER)} ? {a.inside(SUM)} : {b.inside(SUM)}"
        return Value(
            code, kind, CHOICE, min(a.lowest, b.lowest), max(a.highest, b.highest), a.is_wide or b.is_wide
        )

    def _attribute(self, owner: Value, name: str) -> Value:
        if isinstance(owner.kind, Tuple) and name in owner.kind.fields:
            return self.items_of(owner)[owner.kind.fields.index(name)]
        if isinstance(owner.kind, Array) and name == "shape":
            return self.tuple_of([index(f"{owner.inside(ATOM)}.shape[{i}]") for i in range(owner.kind.rank)])
        if isinstance(owner.kind, Array) and name == "size":
            return index(f"{self.flattened(owner).code}.shape[0]")
        raise Refusal(f".{name} is outside the subset")

    def _subscript(self, owner: Value, subscript: ast.expr) -> Value:
        if isinstance(owner.kind, Tuple):
            if not (place := self.value(subscript)).is_constant:
                raise Refusal("a tuple takes only a constant index")
            if not -len(items := self.items_of(owner)) <= place.lowest < len(items):
                raise Refusal(f"the tuple has {len(items)} items")
            return items[place.lowest]
        parts = subscript.elts if isinstance(subscript, ast.Tuple) else [subscript]
        if not isinstance(kind := owner.kind, Array) or len(parts) > kind.rank:
            raise Refusal("there are more indices than axes")
        array, last = owner.inside(ATOM), parts[-1]
        places = [
            self._place(part, array, axis)
            for axis, part in enumerate(parts)
            if not isinstance(part, ast.Slice)
        ]
        if len(places) == kind.rank == 4:
            array, kind = f"{kind.c_type}_row({array}, {places.pop(0)})", Array(kind.element, 3)
        if len(places) == kind.rank:
            flat = (
                f"{array}.data[{places[0]}]"
                if kind.rank == 1
                else f"AT{kind.rank}({array}, {', '.join(places)})"
            )
            return stored(flat, kind.element)
        if any(isinstance(part, ast.Slice) and (part is not last or part.step) for part in parts):
            raise Refusal("the view is not contiguous. Slice only after the other indices, and with no step")
        for place_code in places:
            array, kind = f"{kind.c_type}_row({array}, {place_code})", Array(kind.element, kind.rank - 1)
        whole = array
        if isinstance(last, ast.Slice) and last.upper:
            array = f"{kind.c_type}_until({array}, {self._place(last.upper, whole, 0)})"
        if isinstance(last, ast.Slice) and last.lower:
            array = f"{kind.c_type}_from({array}, {self._place(last.lower, whole, 0)})"
        return Value(array, kind)

    def _place(self, node: ast.expr, array: str, axis: int) -> str:
        """Only a constant may count from the end."""
        place = self.value(node, is_index=True)
        return (
            f"{array}.shape[{axis}] - {-place.lowest}" if place.integer and place.highest < 0 else place.code
        )

    def flattened(self, array: Value) -> Value:
        if not isinstance(kind := array.kind, Array):
            raise Refusal("only an array can be flattened")
        return array if kind.rank == 1 else Value(f"{kind.c_type}_flat({array.code})", Array(kind.element, 1))

    def _view(self, array: Value, element: str) -> Value:
        if not (isinstance(array.kind, Array) and element in _CASTS):
            raise Refusal("only an array has a view, as one of NumPy's integers")
        kind = Array(_CASTS[element], array.kind.rank)
        if kind.stored == array.kind.stored:
            return replace(array, kind=kind)
        if array.kind.c_type != "uint8_1d":
            raise Refusal("only a row of bytes can be viewed as a wider type")
        return Value(f"{kind.c_type}_of_bytes({array.code})", kind)

    def _call(self, name: str, nodes: list[ast.expr]) -> Value:
        if name in _CASTS and len(nodes) == 1:
            return cast(self.value(nodes[0], is_cast=not _CASTS[name].is_64_bits), _CASTS[name])
        arguments = [self.value(node) for node in nodes]
        match name, arguments:
            case "len", [Value(kind=Array()) as array]:
                return index(f"{array.inside(ATOM)}.shape[0]")
            case "min" | "max", [_, _, *_]:
                return reduce(lambda a, b: values.extreme(name, a, b), arguments)
            case "abs", [x]:
                return values.absolute(x)
            case "int", [x]:  # Numba widens only a flag
                return cast(x, INT64) if x.integer == BOOL else x
        if name.startswith("np.") or (hasattr(builtins, name) and name not in self.module.symbols):
            raise Refusal(f"this call of {name} is outside the subset")
        symbol = self.module.find(name)
        if isinstance(symbol.node, ast.ClassDef):
            named = symbol.module.class_kind(symbol.node)
            return self.tuple_of(arguments, replace(named, items=tuple(each.kind for each in arguments)))
        if symbol.decorator == "intrinsic":
            return self._intrinsic(symbol.name, arguments)
        function = self.unit.function(symbol, tuple(argument.kind for argument in arguments))
        self.changes += function.changes_memory
        passed = (
            self.converted(each, kind).code for each, kind in zip(arguments, function.parameters, strict=True)
        )
        return stored(f"{function.reference}({', '.join(passed)})", function.result)

    def _intrinsic(self, name: str, arguments: list[Value]) -> Value:
        """Those of `isp.fixed.arithmetic` whose form depends on their first argument. kernel.h has the C."""
        first, listed = arguments[0], ", ".join(argument.code for argument in arguments)
        match name, first.kind:
            case "like", Array(element, _):
                return cast(arguments[1], element)
            case "like", _:
                return cast(arguments[1], first.integer)
            case "flatten", _:
                return self.flattened(first)
            case "lookup", Array(element, 1):
                return stored(f"{first.inside(ATOM)}.data[{cast(arguments[1], UINT16).code}]", element)
            case "unit", _:
                return self.unit.constant(self.unit.sources.symbol("isp.fixed.arithmetic.SCALAR_ONE"))
            case "multiply_add", _:
                return stored(f"isp_multiply_add({listed})", INT32)
        kind = INT64 if first.integer.is_64_bits else INT32
        function = f"isp_{name}_{kind.name}"
        if name == "narrow":
            fields = f"narrowed_{kind.name}", ("value", "overflowed")
            return Value(
                f"{function}({first.code}, ISP_RULE({arguments[1].code}))", Tuple((kind, BOOL), *fields)
            )
        return stored(f"{function}({listed})", kind)
