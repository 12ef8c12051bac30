"""Seeded expressions on every type of integer, which keep within 64 bits and shift by less than that."""

import random

import numpy as np

TYPES = {"flag": "bool", "u8": "uint8", "i8": "int8", "i16": "int16", "u16": "uint16"}
TYPES |= {"i32": "int32", "u32": "uint32", "i64": "int64"}
_WIDE_BITS = 40  # of the values in 64 bits
_BITS = {name: min(8 * np.dtype(kind).itemsize, _WIDE_BITS) for name, kind in TYPES.items()}
_PARAMETERS = (
    "flag: Bool_1D, u8: UInt8_1D, i8: Int8_1D, i16: Int16_1D, u16: UInt16_1D, "
    "i32: Int32_1D, u32: UInt32_1D, i64: Int64_1D, out: Int64_2D"
)


def expression(rng: random.Random, depth: int) -> tuple[str, int]:
    """Return its text, and the bits of its greatest size."""
    if depth == 0:
        if rng.random() < 0.15:
            number = rng.choice([1, 2, 3, 7, -5, 255, 4096, 65537, -(2**31), 2**31, 2**33 + 1])
            return f"({number})", abs(number).bit_length()
        name = rng.choice(list(TYPES))
        return f"{name}[{rng.choice(['i', 'i + 1'])}]", _BITS[name]
    (a, m), (b, n), (c, _) = (expression(rng, rng.choice([0, depth - 1, depth - 1])) for _ in range(3))
    both, kind, count = max(m, n), rng.choice([*TYPES][1:]), rng.choice([1, 5, 15, 31, 40])
    choices = [
        *((f"({a} {sign} {b})", both + 1) for sign in "+-&|^"),
        *((f"({a} {sign} {b})", 1) for sign in ("<", ">=", "==")),
        *((f"{pick}({a}, {b})", both) for pick in ("min", "max")),
        (f"({a} * {b})", m + n),
        (f"({a} // {b})", m),
        (f"({a} % {b})", n),
        (f"({a} << {count})", m + count),
        (f"({a} >> {count})", m),
        (f"({a} << ({b} & 15))", m + 15),
        (f"({a} >> ({b} & 63))", m),
        (f"(-{a})", m),
        (f"abs({a})", m),
        (f"({a} if {c} else {b})", both),
        (f"(not {a})", 1),
        *[(f"np.{TYPES[kind]}({a})", m if kind == "i64" else _BITS[kind])] * 3,
    ]
    return rng.choice([choice for choice in choices if choice[1] < 62])


def kernel_of(expressions: list[str]) -> str:
    """Return an entry that fills a row of `out` with each expression."""
    lines = "".join(f"        out[{row}, i] = {text}\n" for row, text in enumerate(expressions))
    return f"@entry\ndef compute({_PARAMETERS}) -> None:\n    for i in range(out.shape[1]):\n{lines}"


def operands(seed: int, count: int) -> list[np.ndarray]:
    """Return `count` + 1 values of each type. Half are at the ends of its range, or near 0."""
    rng, arrays = np.random.default_rng(seed), []
    for name, kind in TYPES.items():
        highest = 1 if kind == "bool" else min(np.iinfo(kind).max, 2 ** _BITS[name] - 1)
        lowest = -highest - 1 if kind.startswith("int") else 0
        special = rng.choice([lowest, highest, 0, 1, max(lowest, -1), min(highest, 2)], count + 1)
        usual = rng.integers(lowest, highest + 1, count + 1)
        arrays.append(np.where(rng.random(count + 1) < 0.5, special, usual).astype(kind))
    return arrays
