"""The suite's options, its `bench` fixture, and the way from pytest's outcomes to the results folder."""

import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

import pytest

from firmware_sim.loop.frame_loop import with_loaded_files
from hil_tests.bench import Bench, Setup
from hil_tests.light_box import LightBox
from hil_tests.limits import Limits, load_limits
from hil_tests.pipeline_options import add_options, pipeline_facts, settings_of
from hil_tests.results import CHECKS, Results
from hil_tests.scenes import SCENES
from isp import __version__
from isp.calibration.chart_colours import EDITIONS
from isp.calibration.chart_finder import as_corners
from isp.errors import IspError
from isp.frame import Frame
from isp.options import guard_inputs
from isp.pipeline import Pipeline
from isp.report.qualification import FORMAT_VERSION, Check, Outcome
from isp.report.tables import in_full, setting
from isp.sensor.description import as_sensor, show_levels
from isp.sources.camera.fake import FAKE_MARK
from isp.studies.profiling.machine import describe_machine

_SETUP, _RESULTS = pytest.StashKey[Setup](), pytest.StashKey[Results]()
_IS_REHEARSAL = pytest.StashKey[bool]()


def pytest_addoption(parser: pytest.Parser) -> None:
    option = parser.getgroup("hil", "checks of a camera rig").addoption
    option("--camera", default="pi", metavar="INPUT", help="pi (the default), fake, or a recording")
    option("--scene", choices=list(SCENES), help="what is in front of the lens")
    option("--sensor", metavar="FILE", help="a sensor file or a tuning file, over the camera's own")
    option("--limits", metavar="FILE.toml", help="the limits that differ from the defaults")
    option("--results", default="hil-results", metavar="DIR", help="for the report and kept frames")
    option("--add", action="store_true", help="add to the results in that folder, as after a change of scene")
    option("--waive", action="append", default=[], choices=CHECKS, metavar="CHECK", help="it need not run")
    option("--light-command", metavar="COMMAND", help="sets the light box to the lamp named by {lamp}")
    option("--lamps", default="D65,A", metavar="FIRST,SECOND", help="that command's names for two lamps")
    option("--chart", default="classic", choices=list(EDITIONS), help="the ColorChecker's edition")
    option("--corners", metavar="x,y,...", help="of its patches, clockwise from dark skin; else it is sought")
    add_options(parser.getgroup("pipeline", "the pipeline under test, as for isp run").addoption)


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    option = config.option
    if option.help or option.collectonly:
        return
    if getattr(option, "numprocesses", None):
        raise pytest.UsageError("the checks share one camera, so they cannot run in parallel. Leave -n out.")
    try:
        pipeline = Pipeline.of(settings := settings_of(option))
        config.stash[_SETUP] = setup = Setup(
            option.camera,
            as_sensor(option.sensor),
            option.scene,
            load_limits(option.limits),
            with_loaded_files(settings, pipeline),
            LightBox.of(option.light_command, option.lamps),
            option.chart,
            as_corners(option.corners) if option.corners else None,
        )
        with closing(Bench(setup)) as bench:  # a camera that does not open is one error, and not one a check
            frame = next(bench.frames(1))
        config.stash[_IS_REHEARSAL] = FAKE_MARK in frame.metadata
        rig = _rig_facts(setup, frame) | pipeline_facts(settings, pipeline)
        guard = guard_inputs(option.camera, vars(settings) | {"sensor": [option.sensor, option.limits]})
        results = Results(Path(option.results), option.xmlpath, guard, rig, option.add)
    except IspError as error:
        raise pytest.UsageError(str(error)) from None
    config.stash[_RESULTS], option.xmlpath = results, str(results.junit)
    if option.tbstyle == "auto":  # the closing list has each failure's cause
        option.tbstyle, option.reportchars = "no", "E"


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    places = {f"test_{name}": place for place, name in enumerate(CHECKS)}
    items.sort(key=lambda item: places.get(item.name, len(places)))


def _rig_facts(setup: Setup, frame: Frame) -> dict[str, str]:
    machine = describe_machine()
    return {
        "camera": setup.rig_name,
        "frame": "{}x{} {}".format(*frame.size, frame.layout.name),
        "sensor": frame.sensor.name,
        "levels": f"black {show_levels(frame.black)}, white {show_levels(frame.white)}",
        "limits": _changed(setup.limits) or "the defaults",
        "machine": machine["board"] or "{cpu}, {architecture}".format(**machine),
        "release": __version__,
    }


def _changed(limits: Limits) -> str:
    return ", ".join(
        f"{table}.{key} = {in_full(limits[table][key])}"
        for table, defaults in load_limits().items()
        for key, default in defaults.items()
        if limits[table][key] != default
    )


@pytest.fixture(scope="session", autouse=True)
def _describe_the_run(pytestconfig: pytest.Config, record_testsuite_property: Callable[..., None]) -> None:
    stash = pytestconfig.stash
    run = {"scene": stash[_SETUP].scene or "not stated", "rehearsal": setting(stash[_IS_REHEARSAL])}
    for name, value in {"version": FORMAT_VERSION, **run, **stash[_RESULTS].rig}.items():
        record_testsuite_property(name, value)


@pytest.fixture
def bench(pytestconfig: pytest.Config) -> Iterator[Bench]:
    """Each check gets the camera newly opened, with none of the last one's controls."""
    with closing(Bench(pytestconfig.stash[_SETUP])) as made:
        yield made


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    try:
        return (yield)
    except IspError as error:
        problem = str(error)
    pytest.fail(problem, pytrace=False)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: Any, call: pytest.CallInfo) -> Generator[None, Any, pytest.TestReport]:
    report = yield
    if call.when == "call" and (bench := item.funcargs.get("bench")):
        results, name = item.config.stash[_RESULTS], item.name.removeprefix("test_")
        why = str(call.excinfo.value).removeprefix("not run: ") if call.excinfo else ""
        if call.excinfo and not call.excinfo.errisinstance((pytest.fail.Exception, pytest.skip.Exception)):
            why = f"{call.excinfo.exconly()}. Run it again with --tb=short to see where."
        kept = ""
        if report.failed and bench.kept:
            try:
                kept = str(results.keep(re.sub(r"\W+", "_", name).strip("_"), bench.kept))
            except IspError as error:
                why += f" The frames were not kept: {error}"
        verdict = "not run" if report.skipped else report.outcome
        purpose = " ".join((item.function.__doc__ or "").split())
        when = datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z")
        results.note(Check(name, verdict, why, purpose, bench.measurements, kept, when))
        item.user_properties += [(each.name, each.value) for each in bench.measurements]
        item.user_properties += [("kept frames", kept)] if kept else []
    return report


def _outcome(config: pytest.Config) -> Outcome:
    return Outcome(config.stash[_RESULTS].checks, config.stash[_IS_REHEARSAL], config.option.waive)


def pytest_sessionfinish(session: pytest.Session) -> None:
    if results := session.config.stash.get(_RESULTS, None):
        stopped = session.exitstatus == pytest.ExitCode.INTERRUPTED
        problems = ["The run was interrupted, so checks are missing."] if stopped else []
        results.write(_outcome(session.config), problems)
        if session.exitstatus != pytest.ExitCode.OK:
            return
        if any(check.verdict == "failed" for check in results.checks):  # in the run that this one adds to
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        elif not results.any_passed:
            session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if results := config.stash.get(_RESULTS, None):
        terminalreporter.section(_outcome(config).conclusion())
        for check in results.checks:
            kept = f" Its frames are in {check.kept}" if check.kept else ""
            terminalreporter.line(f"{check.verdict:8}{check.name:27}{check.why}{kept}".rstrip())
        terminalreporter.line(f"Wrote {results.report}")
