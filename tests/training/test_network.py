import numpy as np
from autograd import value_and_grad

import isp
from isp.awb.refine import STEP_INPUTS, STEP_OUTPUTS, learned_step
from isp.training.network import UNITS, fit_step, loss


def test_the_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    data = rng.normal(0, 1, (400, STEP_INPUTS + 1)), rng.normal(0, 0.3, (400, 2))
    shapes = (UNITS, STEP_INPUTS + 1), (STEP_OUTPUTS, STEP_INPUTS + 1 + UNITS)
    layers, nudges = ([rng.normal(0, size, shape) for shape in shapes] for size in (0.2, 1e-7))
    before, gradients = value_and_grad(loss)(layers, *data)
    after = loss([layer + nudge for layer, nudge in zip(layers, nudges, strict=True)], *data)
    predicted = sum((gradient * nudge).sum() for gradient, nudge in zip(gradients, nudges, strict=True))
    np.testing.assert_allclose(after - before, predicted, rtol=1e-3)


def test_the_kernel_takes_the_step_that_was_taught():
    inputs = np.random.default_rng(0).normal(0.2, 0.3, (2000, STEP_INPUTS))
    wanted = 0.5 * inputs[:, :2] - 0.3 * inputs[:, 2:4] + [0.1, -0.05]
    step, table = fit_step(inputs, wanted, np.ones(2000), 0), isp.Precision()
    layers = [table.quantise(layer, "step", np.int64) for layer in (step.hidden, step.output)]
    taken = []
    for row in inputs[:100]:
        light, values = table.scalars([0, 0, 0]), table.scalars([*row, *[0] * (UNITS + STEP_OUTPUTS)])
        learned_step(table.scalars([1, 1, 1]), values, *layers, table.fraction("step"), light)
        taken.append(np.log2(light[::2] / light[1]))
    assert np.abs(taken - wanted[:100]).mean() < 0.01
