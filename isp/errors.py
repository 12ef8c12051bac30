"""The one exception for whatever a user can get wrong, and the usual ways to raise it."""

from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral, Real

NO_MEMORY = "too large for the free memory. Crop or bin it."


class IspError(Exception):
    """Bad input. The message is one line: the place, the cause and the way out."""


class StageError(IspError):
    """A user's stage has failed. That stops a whole command, where a bad frame is only reported."""


@contextmanager
def blame(place: object) -> Iterator[None]:
    """Make every input error in the block an IspError that starts with `place`."""
    try:
        yield
    except IspError as error:
        raise type(error)(f"{place}: {str(error).removeprefix(f'{place}: ')}") from None
    except OSError as error:
        raise IspError(f"{place}: cannot read it ({error.strerror or error}). Check the path.") from None
    except MemoryError:
        raise IspError(f"{place}: {NO_MEMORY}") from None


def in_range(value: object, lowest: float, highest: float, whole: bool = False) -> bool:
    """Whether `value` is a number from `lowest` to `highest`. NaN is in no range, and a bool is no number."""
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    return is_number and bool(lowest <= value <= highest)  # type: ignore[operator]


def describe_range(lowest: float, highest: float, whole: bool = False) -> str:
    """A range in the words of an error message.

    >>> describe_range(1, 100, whole=True)
    'a whole number from 1 to 100'
    """
    return f"{'a whole number' if whole else 'a number'} from {lowest:.10g} to {highest:.10g}"


def require_range(name: str, value: object, lowest: float, highest: float, whole: bool = False) -> None:
    """Raise an IspError that names the setting unless `value` is `in_range`."""
    if not in_range(value, lowest, highest, whole):
        raise IspError(f"{name} = {value!r}. Give {describe_range(lowest, highest, whole)}.")
