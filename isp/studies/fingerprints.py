"""What tells one estimator or model from another, however each was spelt and wherever its file lay."""

import hashlib
import inspect
import math
from collections.abc import Callable
from typing import Any

from isp.awb.estimators import Estimator, EstimatorSpec, parse_spec
from isp.awb.user_function import UserFunction
from isp.awb.weights import Weights
from isp.io.archive import digest
from isp.model import Model


def fingerprints(awb: EstimatorSpec, estimator: Estimator, model: Model) -> dict[str, str]:
    """Those of an estimator, which was made from `awb`, and of a model."""
    own = estimator.function if isinstance(estimator, UserFunction) else None
    return {"awb": _of_function(own) if own else built_in_fingerprint(str(awb)), "model": digest(model)}


def built_in_fingerprint(spec: str) -> str:
    """An estimator under its simplest name, with every parameter, and with a hash for a file of weights.

    >>> built_in_fingerprint("Shades_of_Grey:p=1"), built_in_fingerprint("gray-edge:sigma=2.0")
    ('gray-world', 'gray-edge:n=1,p=1,sigma=2')
    """
    name, arguments = parse_spec(spec) or (spec, {})
    if name == "gray-edge" and not (arguments["n"] or arguments["sigma"]):
        name, arguments = "shades-of-gray", {"p": arguments["p"]}
    if name == "shades-of-gray" and arguments["p"] in (1, math.inf):
        name, arguments = "gray-world" if arguments["p"] == 1 else "max-rgb", {}
    if "weights" in arguments:
        arguments["weights"] = digest(Weights.load(arguments["weights"]))
    listed = (
        f"{key}={value if isinstance(value, str) else f'{value:g}'}" for key, value in arguments.items()
    )
    return f"{name}:{','.join(listed)}".removesuffix(":")


def _of_function(function: Callable[..., Any]) -> str:
    """Its name, and a hash of its source where Python has that."""
    named = function if hasattr(function, "__name__") else type(function)
    try:
        source = inspect.getsource(named)
    except (OSError, TypeError):
        source = ""
    return f"{named.__name__}():{hashlib.sha256(source.encode()).hexdigest()}"
