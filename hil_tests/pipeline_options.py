"""The pipeline under test. Its options are those of `isp run`, read by that command's own code."""

import hashlib
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any

import click

from isp.cli.options import demosaic_option, pipeline_options
from isp.options import option_names
from isp.pipeline import Pipeline
from isp.report.tables import setting
from isp.settings import Settings
from isp.studies.profiling import fingerprints

_OPTIONS = click.command()(pipeline_options()(demosaic_option(lambda **_: None)))


class _Collect(Action):
    """Keeps an option as it was typed."""

    def __call__(self, _: ArgumentParser, namespace: Namespace, value: Any, flag: str | None = None) -> None:
        namespace.pipeline_words = [*namespace.pipeline_words, flag if self.nargs == 0 else f"{flag}={value}"]


def add_options(add: Callable[..., None]) -> None:
    """Declare each option through pytest's `addoption`."""
    for option in _OPTIONS.params:
        assert isinstance(option, click.Option)
        form = {"nargs": 0} if option.is_flag else {"metavar": option.metavar}
        flags = *option.opts, *option.secondary_opts
        add(*flags, action=_Collect, dest="pipeline_words", default=[], help=option.help, **form)


def settings_of(given: Namespace) -> Settings:
    """Return the settings that pytest's options ask for."""
    return Settings(**_OPTIONS.make_context("hil_tests", list(given.pipeline_words)).params)


def pipeline_facts(settings: Settings, pipeline: Pipeline) -> dict[str, str]:
    """Return each option as text, and a hash that changes when a file that they name is edited."""
    names = {"skip": "none", "stages": "none"} | option_names(vars(settings))
    contents = fingerprints(settings.awb, pipeline.estimator, pipeline.model, settings.stages)
    table = pipeline.precision.floating, sorted(pipeline.precision.formats.items())
    facts = {str(option.name): setting(names[str(option.name)]) for option in _OPTIONS.params}
    return facts | {"fingerprint": hashlib.sha256(repr((contents, table)).encode()).hexdigest()[:12]}


def default_facts() -> dict[str, str]:
    """Return the facts of a run that is given no option."""
    settings = settings_of(Namespace(pipeline_words=[]))
    return pipeline_facts(settings, Pipeline.of(settings))
