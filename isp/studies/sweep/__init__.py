"""How few bits suffice: what `isp precision` does."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, Unpack

from isp.errors import IspError
from isp.frame import Frame
from isp.io.files import PathLike
from isp.options import (
    OneOrMore,
    as_list,
    evenly_spaced,
    guard_inputs,
    option_names,
    split_options,
)
from isp.parallel import Progress, RowSink
from isp.pipeline import Pipeline
from isp.precision import SIGNALS, Precision
from isp.settings import CommonOptions, LightFunction, Settings
from isp.sources.inputs import Item, expand, is_dataset
from isp.sources.reader import Reader, ReadOptions
from isp.studies.evaluation import choose_split
from isp.studies.profiling.worst_case import inventory, total_bytes
from isp.studies.sweep.budget import Choice, Width, narrowest_table
from isp.studies.sweep.built_in import built_in_scenes, why_unusable
from isp.studies.sweep.trials import Trial, run_trials

SHRINKS = ("fraction", "range")
# Rare flips of a detection make most of a mean error, so whole tables are judged on more frames.
_SEARCH_FACTOR = 10
_WIDER_BITS = 2
_TABLES_IN_A_PASS = 64  # rows come out after each pass, and each reads the frames again


@dataclass(frozen=True, eq=False)
class Sweep:
    dataset: str
    split: str
    built_in: int  # scenes added to too few frames; each figure but the check's is the worse set's
    settings: dict[str, Any]
    base: Precision
    baseline: Trial  # of the table as it is
    widths: list[Width]  # by signal, the widest first
    idle: list[str]  # the signals that have no bit to lose, or whose bits change nothing here
    refused: list[str]  # a line for each width that could overflow an accumulator
    choice: Choice | None
    problems: list[str]  # a line for each frame that could not be read
    min_psnr: float
    warnings: list[str]

    def by_signal(self) -> dict[str, list[Width]]:
        return _by_signal(self.widths)

    def failures(self) -> list[str]:
        return [*self.problems, *(self.choice.failures() if self.choice else [])]

    def rows(self) -> list[dict[str, Any]]:
        """A row for each signal and width, for `write_csv`."""
        return [width.as_dict() for width in self.widths]

    def as_dict(self) -> dict[str, Any]:
        return {
            "dataset": self.dataset,
            "split": self.split,
            "built_in": self.built_in,
            "settings": self.settings,
            "baseline": asdict(self.baseline),
            "widths": self.rows(),
            "idle": self.idle,
            "refused": self.refused,
            "budget": self.choice.as_dict() if self.choice else None,
            "failures": self.failures(),
        }


class SweepOptions(ReadOptions, CommonOptions, total=False):
    """The keywords of `isp.read` and `Pipeline` that `sweep` does not name itself."""

    awb: str | LightFunction
    backend: str
    staged: bool


def sweep(
    dataset: PathLike,
    output: PathLike | None = None,
    *,
    budget: float | None = None,
    min_psnr: float = 40,
    signals: OneOrMore[str] = (),
    shrink: str = "fraction",
    step: int = 2,
    frames: int = 200,
    split: str | None = None,
    precision: Precision | PathLike = "fixed",
    jobs: int | None = None,
    cluster: str | None = None,
    progress: Progress | None = None,
    on_rows: RowSink | None = None,
    **options: Unpack[SweepOptions],
) -> Sweep:
    """Narrow each signal in turn, and measure the results against `float`.

    Parameters
    ----------
    dataset
        A dataset, a folder or a file. No measured light is needed.
    budget, min_psnr, output
        Also find a narrow table with a mean error of at most `budget` degrees and previews of at least
        `min_psnr` dB. It is checked on all the test rows, and written to `output` if it passes.
    signals
        By default, all.
    shrink, step
        Whether bits go from the "fraction" or from the "range", and how many at a time.
    frames, split
        How many rows to take, evenly spaced, and from where: by default "train" if there is one.
    on_rows
        Gets the rows of a few signals at a time, as they are done.
    **options
        The others of `isp.read` and `Pipeline`.
    """
    _check_arguments(output, budget, min_psnr, shrink, step, frames)
    guard_inputs(dataset, {**options, "precision": precision}).claim(output)
    (reader, settings), base = split_options(options), Precision.load(precision)
    if base.floating:
        raise IspError(f"{base.name}: a float table has no widths. Give fixed or a TOML table.")
    split, pool = _items(dataset, split, "train", reader)
    first = _first_frame(pool)
    items = evenly_spaced(pool, frames)
    named = list(dict.fromkeys(signal.lower() for signal in as_list(signals)))
    base.with_rows(**{signal: {} for signal in named})
    settings = replace(settings, precision=base)
    pipeline = Pipeline.of(settings)  # a wrong option is no refused width
    warnings = pipeline.unmeasured_stages(first, picture=True)
    added = [] if budget is None else built_in_scenes(len(pool), first.sensor)
    if added and (warning := why_unusable(added[0], pipeline)):
        added, warnings = [], [*warnings, warning]
    tables, refused = _tables(base, named or list(base.formats), shrink, step, settings)
    trials = partial(
        run_trials, settings=settings, jobs=jobs, cluster=cluster, progress=progress, added=added
    )

    # A signal that changes nothing at its narrowest is not used here. It is neither swept nor narrowed.
    narrowest = dict(tables)
    (baseline, *ends), problems = trials([base, *narrowest.values()], items, task="signals in use")
    swept = {signal: end for signal, end in zip(narrowest, ends, strict=True) if end != baseline}
    rest = {s: [t for signal, t in tables if signal == s and t is not narrowest[s]] for s in swept}
    widths: list[Width] = []
    for group in _passes(rest):
        due = [table for signal in group for table in rest[signal]]
        measured = iter(trials(due, items, task=f"sweep to {group[-1]}")[0] if due else ())
        done = []
        for signal in group:
            ladder = [Width(signal, base, baseline), Width(signal, narrowest[signal], swept[signal])]
            ladder += [Width(signal, table, next(measured)) for table in rest[signal]]
            done += sorted(ladder, key=lambda width: -width.bits)
        widths += done
        if on_rows:
            on_rows([width.as_dict() for width in done])
    if on_rows and not widths:
        on_rows([])

    choice = None
    if budget is not None:
        # Narrowing a signal that the folded front end never stores saves nothing, and loses its speed.
        free = {
            signal: ladder
            for signal, ladder in _by_signal(widths).items()
            if named or not SIGNALS[signal].fused
        }
        measure = partial(trials, items=evenly_spaced(pool, _SEARCH_FACTOR * frames), task="search")
        before = _packed_bytes(first, settings, base)
        acceptable = partial(_is_no_larger, before, first, settings)
        table, fitted = narrowest_table(base, free, budget, min_psnr, acceptable, lambda due: measure(due)[0])
        check_split, check_items = _items(dataset, None, "test", reader)
        (checked,), unread = trials([table], check_items, task="check", added=())
        problems = list(dict.fromkeys([*problems, *unread]))
        after = _packed_bytes(first, settings, table)
        choice = Choice(budget, min_psnr, table, fitted, check_split, checked, before, after)
        if output and not choice.failures():
            table.save(output)
    shown = option_names(options) | {"precision": base.name, "shrink": shrink}
    idle = [signal for signal in named or base.formats if signal not in swept]
    return Sweep(
        str(dataset),
        split,
        len(added),
        shown,
        base,
        baseline,
        widths,
        idle,
        refused,
        choice,
        problems,
        min_psnr,
        warnings,
    )


def _check_arguments(
    output: PathLike | None, budget: float | None, min_psnr: float, shrink: str, step: int, frames: int
) -> None:
    if output and budget is None:
        raise IspError(f"{output}: only a budget gives a table to write. Add --budget DEG.")
    if (budget is not None and not 0 < budget < math.inf) or not math.isfinite(min_psnr):
        raise IspError(f"a budget of {budget} degrees at {min_psnr} dB. Give finite numbers above 0.")
    if shrink not in SHRINKS:
        raise IspError(f"cannot shrink the {shrink!r}. Use {' or '.join(SHRINKS)}.")
    if min(step, frames) < 1:
        raise IspError(f"{frames} frames in steps of {step} bits. Give 1 or more of each.")


def _items(source: PathLike, split: str | None, usual: str, reader: Reader) -> tuple[str, Sequence[Item]]:
    items = expand(source, **vars(reader))
    if is_dataset(Path(source)):
        name, rows = choose_split(source, split, usual)
        paths = {row.path for row in rows}
        return name, [item for item in items if item.path in paths]
    if split not in (None, "all"):
        raise IspError(f"{source}: only a dataset has splits. Leave --split out.")
    return "all", items


def _first_frame(items: Sequence[Item]) -> Frame:
    for item in items[:-1]:
        with suppress(IspError):
            return item.read()
    return items[-1].read()


def _by_signal(widths: list[Width]) -> dict[str, list[Width]]:
    return {signal: list(ladder) for signal, ladder in groupby(widths, lambda width: width.signal)}


def _passes(tables: dict[str, list[Precision]]) -> Iterator[list[str]]:
    """Yield the signals in groups that have enough tables to be worth a reading of the frames."""
    group: list[str] = []
    for signal in tables:
        group.append(signal)
        if sum(len(tables[member]) for member in group) >= _TABLES_IN_A_PASS:
            yield group
            group = []
    if group:
        yield group


def _tables(
    base: Precision, signals: list[str], shrink: str, step: int, settings: Settings
) -> tuple[list[tuple[str, Precision]], list[str]]:
    """Return each signal's tables, the widest first, and a line for each width that cannot run.

    One table is wider than `base`, to show whether that signal limits it.
    """
    tables, refused = [], []
    for signal in signals:
        form = base.formats[signal]
        spare = form.fraction if shrink == "fraction" else form.bits - form.fraction
        wider = min(form.bits + _WIDER_BITS, SIGNALS[signal].most_bits)
        narrower = range((form.bits - 1) // step * step, max(form.bits - spare, 2) - 1, -step)
        for bits in [wider, *narrower] if wider > form.bits else narrower:
            row = {"bits": bits, "fraction": form.fraction - (form.bits - bits) * (shrink == "fraction")}
            try:
                table = base.with_rows(**{signal: row})
                Pipeline.of(replace(settings, precision=table))
                tables.append((signal, table))
            except IspError as error:
                refused.append(f"{signal} at {bits} bits: {str(error).removeprefix(f'{base.name}: ')}")
    return tables, refused


def _packed_bytes(frame: Frame, settings: Settings, table: Precision) -> dict[str, int]:
    return total_bytes(inventory(frame, replace(settings, precision=table)))


def _is_no_larger(limits: dict[str, int], frame: Frame, settings: Settings, table: Precision) -> bool:
    try:
        sizes = _packed_bytes(frame, settings, table)
    except IspError:  # it could overflow one of this model's accumulators
        return False
    return all(sizes[kind] <= limit for kind, limit in limits.items())
