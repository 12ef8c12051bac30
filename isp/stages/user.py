"""The user's own Python functions: loading them, and running one as a stage."""

import re
import sys
import traceback
from collections.abc import Callable
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from isp.context import FrameContext, Mode
from isp.errors import IspError, StageError
from isp.fixed.formats import INTEGER
from isp.stage import Chain, Output, Setup, Stage
from isp.stages.geometry import red_site

_CONTRACT = "Make it take (image, frame) and return floats"


class UserStage(Stage):
    """Runs a function on floats from 0 to 1, in place of a built-in stage or after one.

    Noise takes some values below 0. The function gets them as 0, and what they lacked is taken off its result
    again, or the noise would bias the light.
    """

    def __init__(
        self, setup: Setup, name: str, function: Callable[..., Any], label: str, anchor: type[Stage]
    ) -> None:
        """`anchor` is the built-in stage that `name` refers to, and messages call the function `label`."""
        super().__init__(setup)
        assert anchor.reads and anchor.writes
        self.name, self.function, self.label = name, function, f"{name}={label}"
        self.replaced = anchor(setup) if name == anchor.name else None
        self.source, self.target = anchor.reads if self.replaced else anchor.writes, anchor.writes
        self.output_form = anchor.output_form
        self._chain = Chain(filter(None, [self.replaced]))

    def configure(self, mode: Mode) -> None:
        self._chain.configure(mode)

    def run(self, context: FrameContext) -> Output:
        if (self.source.domain, self.target.domain) == ("bayer", "linear") and not context.mode.layout.order:
            context.warnings.append(f"The frame is RGB already, so {self.label} did not run.")
            return None
        codes, black, white = self.source.codes(context, self.precision)
        signed = np.subtract(codes, black, dtype=np.float32, order="C")
        signed /= np.subtract(white, black, dtype=np.float32)
        image, cut_off = signed.clip(0, 1), np.minimum(signed, 0)
        if self.replaced:
            self.replaced.stand_aside(context)
        codes, black, white = self.target.codes(context, self.precision)
        try:
            result = call(self.function, self.label, f"{_CONTRACT}.", image, context.frame)
            result = self._checked(result, codes.shape)
        except IspError as error:
            raise StageError(f"{context.frame.name}: {error}") from error.__cause__
        if self.target.domain != "display" and cut_off.any():
            result = result + (
                cut_off if cut_off.shape == result.shape else _channel_means(cut_off, context.mode)
            )
        return self._store(
            result * np.subtract(white, black, dtype=np.float32) + black, codes, white, context
        )

    def _checked(self, result: Any, shape: tuple[int, ...]) -> np.ndarray:
        if not isinstance(result, np.ndarray):
            problem = "nothing" if result is None else f"a {type(result).__name__}"
        elif result.shape != shape:
            problem = f"the shape {result.shape}"
        elif result.dtype.kind != "f":
            problem = f"{result.dtype} values"
        elif np.isnan(result).any():
            problem = "NaN"
        else:
            return result.astype(np.float32, copy=False) if result.itemsize < 4 else result
        raise IspError(f"{self.label}: it returned {problem}. {_CONTRACT} from 0 to 1, of the shape {shape}.")

    def _store(
        self, values: np.ndarray, codes: np.ndarray, white: ArrayLike, context: FrameContext
    ) -> Output:
        """Round half up and saturate. What the function took past the white level counts as clipped."""
        form, precision = self.output_form, self.precision
        if form == "demosaic" and not context.mode.layout.order:
            form = "pixel"
        lowest, highest = (
            (0, white) if form == INTEGER else (precision.lowest(str(form)), precision.highest(str(form)))
        )
        if codes.dtype.kind != "f":
            values = np.floor(values + 0.5)
        beyond = values > np.add(white, 0 if precision.floating else 0.5)
        held = values.clip(lowest, np.minimum(highest, white))
        if beyond.any():
            self.target.invalidate(context, np.max(beyond.reshape(*codes.shape[:2], -1), axis=2))
        codes[...] = held
        is_planar = codes.ndim == 3 and self.target.domain != "display"
        return np.moveaxis(codes, -1, 0) if is_planar else codes, int(
            np.count_nonzero(beyond | (values < lowest))
        )


def _channel_means(image: np.ndarray, mode: Mode) -> np.ndarray:
    """Return the means of R, G and B of a mosaic or of an RGB image."""
    if image.ndim == 3:
        return image.mean(axis=(0, 1))
    red = red_site(str(mode.layout.order))
    r, gr, gb, b = (image[(red ^ site) // 2 :: 2, (red ^ site) % 2 :: 2].mean() for site in range(4))
    return np.array([r, (gr + gb) / 2, b])


def resolve(function: Callable[..., Any] | str) -> tuple[Callable[..., Any], str] | None:
    """Return a function, given as itself or as `file.py:name`, and its name; None for anything else."""
    if callable(function):
        return function, getattr(function, "__name__", type(function).__name__)
    named = re.fullmatch(r"(.+\.py)(?::(.*))?", function) if isinstance(function, str) else None
    return (load_function(named[1], named[2] or ""), function) if named else None


def call(function: Callable[..., Any], label: str, way_out: str, *arguments: Any) -> Any:
    """Call a user's function. Whatever it raises becomes one line that names it."""
    try:
        return function(*arguments)
    except (Exception, SystemExit) as error:
        file = getattr(getattr(function, "__code__", None), "co_filename", None)
        raise IspError(f"{label}: {_describe(error, file)}. {way_out}") from error


def load_function(file: str, name: str) -> Callable[..., Any]:
    """Run a Python file, which may import its neighbours, and take a function from it."""
    path = Path(file).expanduser().absolute()
    spec = spec_from_file_location(f"_isp_awb_{path.stem}", path)
    if not (path.is_file() and spec and spec.loader):
        raise IspError(f"{file}: no such Python file. Check the path.")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    module = sys.modules[spec.name] = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise IspError(f"{file}: {_describe(error, str(path))}. Correct it so that it imports.") from error
    if not callable(function := getattr(module, name, None)):
        own = [key for key, value in vars(module).items() if getattr(value, "__module__", None) == spec.name]
        way_out = f"Write {file}:NAME with one of {', '.join(own)}" if own else "Define one in it"
        raise IspError(f"{file}: no function is called {name!r}. {way_out}.")
    return function


def _describe(error: BaseException, file: str | None) -> str:
    """An exception on one line, with the last line of `file` that it passed through."""
    lines = [entry.lineno for entry in traceback.extract_tb(error.__traceback__) if entry.filename == file]
    place = f" at line {lines[-1]}" if lines else ""
    return f"{type(error).__name__}{place} ({' '.join(str(error).split()) or 'no message'})"
