"""The one exception for whatever a user can get wrong, and the usual ways to raise it."""

from collections.abc import Iterator
from contextlib import contextmanager

NO_MEMORY = "too large for the free memory. Crop or bin it."


class IspError(Exception):
    """Bad input. The message is one line: the place, the cause and the way out."""


@contextmanager
def blame(place: object) -> Iterator[None]:
    """Make every input error in the block an IspError that starts with `place`."""
    try:
        yield
    except IspError as error:
        raise IspError(f"{place}: {str(error).removeprefix(f'{place}: ')}") from None
    except OSError as error:
        raise IspError(f"{place}: cannot read it ({error.strerror or error}). Check the path.") from None
    except MemoryError:
        raise IspError(f"{place}: {NO_MEMORY}") from None


def require_range(name: str, value: object, lowest: float, highest: float, whole: bool = False) -> None:
    is_number = isinstance(value, int if whole else int | float) and not isinstance(value, bool)
    if not (is_number and lowest <= value <= highest):  # type: ignore[operator]
        kind = "a whole number" if whole else "a number"
        raise IspError(f"{name} = {value!r}. Give {kind} from {lowest:.10g} to {highest:.10g}.")
