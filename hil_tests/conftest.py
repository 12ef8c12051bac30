"""The suite's options, its `bench` fixture, and the way from pytest's outcomes to the results folder."""

import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pytest

from hil_tests.bench import Bench, Setup
from hil_tests.limits import load_limits
from hil_tests.results import Results
from hil_tests.scenes import SCENES
from isp.errors import IspError
from isp.report.qualification import FORMAT_VERSION, Check, tally, write_report
from isp.sensor import as_sensor
from isp.sources.inputs import files_of

_SETUP, _RESULTS = pytest.StashKey[Setup](), pytest.StashKey[Results]()
_FACTS = pytest.StashKey[dict[str, str]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    option = parser.getgroup("hil", "checks of a camera rig").addoption
    option("--camera", default="pi", metavar="INPUT", help="pi (the default), fake, or a recording")
    option("--scene", choices=list(SCENES), help="what is in front of the lens")
    option("--sensor", metavar="FILE", help="a sensor file or a tuning file, over the camera's own")
    option("--limits", metavar="FILE.toml", help="the limits that differ from the defaults")
    option(
        "--results", default="hil-results", metavar="DIR", help="for junit.xml, report.html and kept frames"
    )


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    option = config.option
    if option.help or option.collectonly:
        return
    if getattr(option, "numprocesses", None):
        raise pytest.UsageError("the checks share one camera, so they cannot run in parallel. Leave -n out.")
    try:
        setup = Setup(option.camera, as_sensor(option.sensor), option.scene, load_limits(option.limits))
        config.stash[_SETUP], config.stash[_FACTS] = setup, _first_look(setup)
        inputs = [*files_of(option.camera), *filter(None, [option.sensor, option.limits])]
        config.stash[_RESULTS] = results = Results(Path(option.results), option.xmlpath, inputs)
    except IspError as error:
        raise pytest.UsageError(str(error)) from None
    option.xmlpath = str(results.junit)


def _first_look(setup: Setup) -> dict[str, str]:
    """A camera that does not open is one error, and not a failure of every check."""
    with closing(Bench(setup)) as bench:
        frame = next(bench.frames(1))
    return {
        "camera": setup.source,
        "frame": "{}x{} {}".format(*frame.size, frame.layout.name),
        "sensor": frame.sensor.name,
        "scene": setup.scene or ("set up by each check" if setup.is_fake else "not stated"),
    }


@pytest.fixture(scope="session", autouse=True)
def _describe_the_run(pytestconfig: pytest.Config, record_testsuite_property: Callable[..., None]) -> None:
    for name, value in {"version": FORMAT_VERSION, **pytestconfig.stash[_FACTS]}.items():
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
        kept = ""
        if report.failed and bench.kept:
            try:
                kept = str(results.keep(re.sub(r"\W+", "_", name).strip("_"), bench.kept))
            except IspError as error:
                why += f" The frames were not kept: {error}"
        verdict = "not run" if report.skipped else report.outcome
        purpose = " ".join((item.function.__doc__ or "").split())
        results.checks.append(Check(name, purpose, verdict, why, bench.measurements, kept))
        item.user_properties += [(each.name, each.value) for each in bench.measurements]
        item.user_properties += [("kept frames", kept)] if kept else []
    return report


def pytest_sessionfinish(session: pytest.Session) -> None:
    if results := session.config.stash.get(_RESULTS, None):
        stopped = session.exitstatus == pytest.ExitCode.INTERRUPTED
        problems = ["The run was interrupted, so checks are missing."] if stopped else []
        write_report(results.report, session.config.stash[_FACTS], results.checks, problems)
        if session.exitstatus == pytest.ExitCode.OK and all(c.verdict != "passed" for c in results.checks):
            session.exitstatus = pytest.ExitCode.NO_TESTS_COLLECTED


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if results := config.stash.get(_RESULTS, None):
        terminalreporter.section(tally(results.checks))
        for check in results.checks:
            kept = f" Its frames are in {check.kept}" if check.kept else ""
            terminalreporter.line(f"{check.verdict:8}{check.name:27}{check.why}{kept}".rstrip())
        terminalreporter.line(f"Wrote {results.report}")
