"""A file of C: some entries, with every kernel, type and constant that they reach."""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count

from isp.translator.function import NOTHING, Function, LocatedRefusal, comment, wrapped
from isp.translator.kinds import Array, Integer, Kind, Refusal, Tuple
from isp.translator.source import Sources, Symbol
from isp.translator.values import ATOM, Value, literal

ENTRIES = "entry", "twinned"
# Names are given last, when it is known what the file holds. Until then, code has a number in these marks.
_MARK = re.compile("«([0-9]+)·*»")
_CONSTANT, _TYPE, _FUNCTION = range(3)


@dataclass
class _Definition:
    section: int
    names: tuple[str, ...]  # it takes the first that is free
    text: str = ""
    prototype: str = ""  # of a twinned kernel's plain form


class Unit:
    """Translates on demand. Code that is made from its references goes through `text` for their names."""

    def __init__(self, sources: Sources | None = None) -> None:
        self.sources = sources or Sources()
        self._definitions: list[_Definition] = []
        self._references: dict[object, str] = {}
        self._functions: dict[tuple[str, tuple[Kind, ...]], Function] = {}
        self._open: set[str] = set()  # the kernels that are being translated

    def entry(self, full_name: str) -> Function:
        """Return the kernel `module.name`, for the types of its annotations."""
        return self.function(self.sources.symbol(full_name), ())

    def function(self, symbol: Symbol, kinds: tuple[Kind, ...]) -> Function:
        if symbol.decorator not in (*ENTRIES, "kernel", "primitive"):
            raise Refusal(f"{symbol.name} is no kernel")
        node = symbol.node
        assert isinstance(node, ast.FunctionDef)
        if symbol.decorator in ENTRIES:
            kinds = self._stated_kinds(symbol, node, kinds)
        if (symbol.full_name, kinds) not in self._functions:
            if symbol.full_name in self._open:
                raise Refusal(f"{symbol.name} calls itself. Write a loop")
            self._open.add(symbol.full_name)
            try:
                function = self._functions[symbol.full_name, kinds] = Function(self, symbol, kinds)
            finally:
                self._open.remove(symbol.full_name)
            function.reference, definition = self._define(function, _FUNCTION, *_names_of(symbol))
            self._write(function, definition, symbol)
        return self._functions[symbol.full_name, kinds]

    def _stated_kinds(
        self, symbol: Symbol, node: ast.FunctionDef, given: tuple[Kind, ...]
    ) -> tuple[Kind, ...]:
        try:
            stated = tuple(symbol.module.kind_of(argument.annotation) for argument in node.args.args)
        except Refusal as refusal:
            raise LocatedRefusal(f"{symbol.module.path}:{node.lineno}: {refusal}.") from None
        for argument, own, other in zip(node.args.args, stated, given, strict=False):
            if isinstance(own, Array) and own != other:
                raise Refusal(f"{symbol.name} takes {own.c_type} as {argument.arg}")
        return stated

    def _write(self, function: Function, definition: _Definition, symbol: Symbol) -> None:
        name, result = function.reference, self.c_type(function.result)
        parameters = ", ".join(map(self.declaration, function.parameters, function.names))
        place = f"{symbol.module.name.replace('.', '/')}.py: {symbol.name}"
        about = comment("\n\n".join(filter(None, [ast.get_docstring(function.node), f"From {place}."])))
        head = wrapped(f"KERNEL {result} {name}({parameters})", "")
        definition.text = f"{about}\n{head}\n{{\n{function.body}\n}}"
        if symbol.decorator == "twinned":
            plain, back = head.replace(name, f"{name}_plain"), "return " * (function.result != NOTHING)
            chooser = wrapped(f"ISP_INLINE {result} {name}({parameters})", "")
            definition.prototype, passed = f"{plain};", ", ".join(function.names)
            definition.text = (
                f"{about}\n{plain}\n{{\n{function.body}\n}}\n\n{chooser}\n{{\n#ifdef TWIN_OF_{name}\n"
                f"    {back}TWIN_OF_{name}({passed});\n#else\n    {back}{name}_plain({passed});\n#endif\n}}"
            )

    def constant(self, symbol: Symbol) -> Value:
        if not isinstance(number := symbol.constant(), int):
            raise Refusal(f"{symbol.name} is no integer")
        value = literal(number)
        if symbol.full_name not in self._references:
            reference, definition = self._define(
                symbol.full_name, _CONSTANT, *map(str.upper, _names_of(symbol))
            )
            definition.text = f"#define {reference} {value.inside(ATOM)}"
        return replace(value, code=self._references[symbol.full_name], binding=ATOM)

    def c_type(self, kind: Kind) -> str:
        if not isinstance(kind, Tuple):
            return kind.c_type
        if kind == NOTHING or kind.name.startswith("narrowed_"):  # kernel.h has those
            return kind.name or "void"
        if kind not in self._references:
            members = [self.declaration(item, kind.member(i)) for i, item in enumerate(kind.items)]
            parts = (
                item.name if isinstance(item, Integer) else getattr(item, "c_type", "tuple")
                for item in kind.items
            )
            name = kind.name or (
                "_".join(["tuple", *parts]) if len(members) < 4 else f"tuple_of_{len(members)}"
            )
            reference, definition = self._define(kind, _TYPE, name)
            about = f"{comment(kind.summary)}\n" * bool(kind.summary)
            definition.text = (
                f"{about}typedef struct {{\n{''.join(f'    {m};{chr(10)}' for m in members)}}} {reference};"
            )
        return self._references[kind]

    def declaration(self, kind: Kind, name: str) -> str:
        return f"{self.c_type(kind)} {'*' * (isinstance(kind, Tuple) and kind.is_record)}{name}"

    def initialiser(self, kind: Kind, words: Iterator[str]) -> str:
        """Return braces that fill a value from its words: an array's are its address and then its shape."""
        if isinstance(kind, Integer):
            return next(words)
        if isinstance(kind, Array):
            data = f"({kind.stored.c_type} *){next(words)}"
            return f"{{{data}, {{{', '.join(next(words) for _ in range(kind.rank))}}}}}"
        if kind.is_record:
            return f"({self.c_type(kind)} *){next(words)}"
        return f"{{{', '.join(self.initialiser(item, words) for item in kind.items)}}}"

    def call(self, function: Function, words: Iterator[str]) -> str:
        """Return a call of `function` on the words of all its arguments."""
        parts = [(kind, self.initialiser(kind, words)) for kind in function.parameters]
        arguments = (f"({self.c_type(kind)}){code}" if code[0] == "{" else code for kind, code in parts)
        return f"{function.reference}({', '.join(arguments)})"

    def text(self, code: Iterable[str]) -> str:
        """Return all that `code` refers to and every twinned kernel, and then `code` itself."""
        return "\n\n".join(['#include "kernel.h"', *self.parts("\n\n".join(code))]) + "\n"

    def parts(self, *own: str) -> list[str]:
        """Return that text in parts, for several files: the types, the kernels, and then each of `own`."""
        twinned = [self.function(symbol, ()).reference for symbol in self.sources.marked("twinned")]
        names: dict[int, str] = {}
        order: list[_Definition] = []

        def visit(text: str) -> None:
            for number in map(int, _MARK.findall(text)):
                if number not in names:
                    wanted = (definition := self._definitions[number]).names
                    choices = (f"{wanted[-1]}_{n}" for n in count(2))
                    free = [name for name in wanted if name not in names.values()]
                    names[number] = free[0] if free else next(n for n in choices if n not in names.values())
                    visit(definition.text)
                    order.append(definition)

        visit(" ".join([*twinned, *own]))  # the twins count on their names, so those are given first
        constants, types, functions = ([d.text for d in order if d.section == s] for s in range(3))
        prototypes = "\n".join(definition.prototype for definition in order if definition.prototype)
        kernels = ["\n".join(constants), prototypes, '#include "twins.h"', *functions]
        parts = "\n\n".join(types), "\n\n".join(kernels), *own
        return [_MARK.sub(lambda mark: names[int(mark[1])], part) for part in parts]

    def _define(self, key: object, section: int, *names: str) -> tuple[str, _Definition]:
        # The mark is as long as the name, so that lines are broken in the right places.
        reference = self._references[key] = f"«{len(self._definitions)}".ljust(len(names[0]) - 1, "·") + "»"
        self._definitions.append(_Definition(section, names))
        return reference, self._definitions[-1]


def _names_of(symbol: Symbol) -> tuple[str, ...]:
    """C has one name space, so a private name gets its module's before it, and a primitive the package's."""
    prefixed = f"{symbol.module.name.rpartition('.')[2]}_{symbol.name.lstrip('_')}"
    if symbol.decorator == "primitive":
        return (f"isp_{symbol.name}",)
    return (prefixed,) if symbol.name.startswith("_") else (symbol.name, prefixed)
