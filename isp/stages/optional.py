"""The stages that can be switched off."""

from collections.abc import Iterable

from isp.errors import IspError

OPTIONAL_STAGES = ("shading", "matrix", "gamma")


def stages_to_skip(names: Iterable[str] | str) -> frozenset[str]:
    """From names, each of which may be several with commas between."""
    listed = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    skipped = frozenset(
        filter(None, (part.strip().lower() for part in ",".join(map(str, listed)).split(",")))
    )
    if unknown := sorted(skipped.difference(OPTIONAL_STAGES)):
        raise IspError(f"no optional stage is called {unknown[0]!r}. Skip {', '.join(OPTIONAL_STAGES)}.")
    return skipped
