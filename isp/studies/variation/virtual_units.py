"""Units on the virtual sensor: drawn from tolerances, or one for each camera's spectral sensitivities."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from isp.calibration.colorimetry import chart_reflectances
from isp.errors import IspError, blame
from isp.sources.spectra import holds_patches, read_sensitivities
from isp.sources.virtual import EXPOSURE, VirtualSensor
from isp.studies.variation.golden import measured_population
from isp.studies.variation.setups import Setup
from isp.studies.variation.tolerances import Draw, Tolerances
from isp.studies.variation.units import Capture, Population, Shot, Unit


def virtual_unit(camera: VirtualSensor, setups: list[Setup], seed: int, draw: Draw | None = None) -> Unit:
    """A shot has the same noise on every unit, so that units differ only by their tolerances."""
    lights = {light.name: light for _, light in setups}
    seen = {
        name: (camera.true_light(light), camera.response(chart_reflectances(), light) * EXPOSURE)
        for name, light in lights.items()
    }
    captures = {
        Shot(scene.name, light.name): Capture(
            partial(camera.expose, scene, light, seed=(seed, i)), *seen[light.name]
        )
        for i, (scene, light) in enumerate(setups)
    }
    return Unit(camera.name, camera.sensor, captures, draw or {}, np.array(camera.readout.shading))


@dataclass(frozen=True, eq=False)
class _Factory:
    golden: VirtualSensor
    tolerances: Tolerances
    setups: list[Setup]
    seed: int

    def __call__(self, item: int | Draw) -> Unit:
        """A unit by its number, or by its draws."""
        if isinstance(item, int):
            name, draw = f"unit {item}", self.tolerances.draw(self.seed, item)
        else:
            name, draw = "".join(item), item
        with blame(name):
            return virtual_unit(self.tolerances.apply(self.golden, draw, name), self.setups, self.seed, draw)


def drawn_units(
    tolerances: Tolerances, curves: np.ndarray, count: int, setups: list[Setup], seed: int
) -> Population:
    golden = VirtualSensor(curves, tolerances.readout, "nominal")
    return Population(
        f"{count} units drawn with seed {seed}",
        virtual_unit(golden, setups, seed),
        range(1, count + 1),
        _Factory(golden, tolerances, setups, seed),
        tolerances,
        tolerances.one_at_a_time(),
    )


def camera_models(files: list[Path], setups: list[Setup], seed: int) -> Population:
    units, notes, problems = [], [], []
    stems = Counter(file.stem for file in files)
    for file in files:
        try:
            with blame(file):
                name = file.stem if stems[file.stem] == 1 else str(file)
                curves = read_sensitivities(file)
                units.append(virtual_unit(VirtualSensor(curves, name=name), setups, seed))
        except IspError as error:
            if holds_patches(file):
                notes.append(f"{file}: left out, since it holds many patches and is no camera.")
            else:
                problems.append(str(error))
    return measured_population("camera models", units, notes, problems)
