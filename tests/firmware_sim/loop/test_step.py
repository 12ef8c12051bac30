"""The step as one program, as firmware runs it."""

import subprocess
import sys

import numpy as np
import pytest

import isp
from firmware_sim import Control, FrameLoop, Target
from firmware_sim.loop.exposure.sensors import SensorExposure
from firmware_sim.loop.scalars import ONE
from firmware_sim.loop.shots import Scenario, Shot
from firmware_sim.loop.step import LoopStep
from isp.stage import Chain
from tests.backends import needs_c
from tests.photographs import scene, shoot

LOCKED = range(9, 11)


@pytest.mark.parametrize("backend", [pytest.param("c", marks=needs_c), "numba"])
@pytest.mark.parametrize(("name", "spread"), [("cut", True), ("exposure-step", False)])
def test_the_whole_list_in_one_run_decides_as_the_frame_loop_does(backend, name, spread):
    target = Target(control=Control(spread=spread))
    scenario = Scenario(name, Shot(shoot(scene("trees"))), isp.Pipeline(), 16, 5)
    loop = FrameLoop(target, controls=scenario.sensor)
    step = LoopStep(pipeline := isp.Pipeline(backend=backend), target, scenario.sensor.limits)
    chain, outcome, sent, send = Chain(step.stages), step.outcome, [], scenario.sensor.send
    scenario.sensor.send = lambda value, lands: (sent.append(value), send(value, lands))
    for index, read in enumerate(scenario):
        (loop.lock if index in LOCKED else loop.unlock)()
        record = loop.step(frame := read().frame)
        chain.configure(step.feed(frame, record.time))
        step.given.is_locked = index in LOCKED
        chain.execute()
        assert tuple(step.registers) == record.registers
        assert tuple(step.estimated / 4096) == record.result.gains
        assert outcome.digital_gain / ONE == record.digital_gain
        assert SensorExposure(outcome.next_time / ONE, outcome.next_gain / ONE) == sent[-1]
        np.testing.assert_array_equal(pipeline.work.picture, record.result.image)
    assert record.gains_from and (name == "cut" or len(set(sent)) > 2)


@needs_c
def test_every_call_has_c_and_the_loop_keeps_little(flat):
    scenario = Scenario("still", Shot(flat()), isp.Pipeline(), 1, 0)
    step = LoopStep(isp.Pipeline(), Target(control=Control(spread=True)), scenario.sensor.limits)
    mode = step.feed(flat(), 0)
    assert all(call.words for stage in step.stages for call in stage.calls_for(mode))
    own = step.allocations.values()
    assert sum(each.values.nbytes for each in own) < 60_000
    assert not any(each.values.any() for each in own if each.is_kept), "firmware starts them as zeros"


@needs_c
def test_a_simulation_in_c_does_not_import_numba():
    program = (
        "import sys; from firmware_sim import simulate;"
        "simulate('fake:mode=320x240', scenario='exposure-step', frames=4, lock_at=2);"
        "sys.exit('numba' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
