"""Batcher's odd-even merge sort, for any number of wires."""


class SortingNetwork:
    """Collects comparators, each of which leaves the smaller value on its first wire.

    Values stay on whichever wires suit the network, so each method returns its wires by rising value.
    """

    def __init__(self) -> None:
        self.comparators: list[tuple[int, int]] = []

    def sort(self, wires: list[int]) -> list[int]:
        middle = len(wires) // 2
        return self.merge(self.sort(wires[:middle]), self.sort(wires[middle:])) if middle else wires

    def merge(self, first: list[int], second: list[int]) -> list[int]:
        """Join two sorted runs."""
        if not first or not second:
            return first + second
        if len(first) == len(second) == 1:
            self.comparators.append((first[0], second[0]))
            return first + second
        evens, odds = self.merge(first[::2], second[::2]), self.merge(first[1::2], second[1::2])
        pairs = list(zip(odds, evens[1:], strict=False))
        self.comparators += pairs
        paired = [wire for pair in pairs for wire in pair]
        return [evens[0], *paired, *odds[len(pairs) :], *evens[len(pairs) + 1 :]]
