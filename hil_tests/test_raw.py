"""The raw stream is what it says it is."""

import numpy as np

from hil_tests.bench import Bench, least_gain
from hil_tests.scenes import RED, WHOLE, means
from isp.stages.unpack import samples_of


def test_format(bench: Bench) -> None:
    """The samples are lossless, and lie in the bits that the format names."""
    frame = next(bench.frames(1))
    layout, samples = frame.layout, samples_of(frame)
    if layout.packing == "pisp":
        bench.fail(f"the camera gives {layout.name}, which is lossy. Update libcamera and picamera2.")
    wrong_format = f"The samples are not {layout.name}."
    bench.at_least("largest sample", samples.max(), 1, "The buffer is empty. Check the cable.")
    bench.at_most("bits in use", int(samples.max()).bit_length(), layout.bits, wrong_format)
    if bench.is_live:
        padding = (1 << (layout.bits - bench.camera.bits)) - 1
        bench.at_most("samples with padding bits set", np.count_nonzero(samples & padding), 0, wrong_format)


def test_bayer_order(bench: Bench) -> None:
    """The two greens agree, and the red object is red."""
    bench.need("card")
    frame, limits = next(bench.lit_frames(1)), bench.limits["bayer_order"]
    if bench.setup.is_fake and frame.window.width < 1:
        bench.not_run("needs a mode of the fake that sees the card's corner")
    card, red = (np.maximum(levels, 1e-6) for levels in (means(frame), means(frame, RED)))
    advice = f"The order is not {frame.layout.order}, or the scene is not the card with its red corner."
    bench.share_at_most(
        "mismatch of the greens", abs(card[1] / card[2] - 1), limits["green_mismatch"], advice
    )
    ratio = (red[0] / red[3]) / (card[0] / card[3])
    bench.at_least("R/B of the red corner over the card's", ratio, limits["min_red_ratio"], advice)


def test_black_level(bench: Bench) -> None:
    """Capped pixels lie at the black level. The level that a camera reports is only its tuning file's."""
    bench.need("capped")
    limits = bench.limits["black_level"]
    if bench.is_live:
        # Automatic exposure would amplify any leak.
        bench.settle(ExposureTime=1000, AnalogueGain=least_gain(bench))
    errors = np.mean([means(frame, WHOLE) for frame in bench.frames(limits["frames"])], axis=0)
    black, white = np.array(bench.kept[-1].black), np.array(bench.kept[-1].white)
    levels = black + errors * (white - black)
    for name, level in zip(("R", "Gr", "Gb", "B"), levels, strict=True):
        bench.note(f"black of {name}, codes", level)
    advice = (
        f"The pixels are at {levels.mean():.1f}, and {black.mean():g} is in use. "
        "Check the cap, then give that as black_level in a --sensor file."
    )
    bench.share_at_most("black error, share of the range", np.abs(errors).max(), limits["error"], advice)
