"""The limits that the fake camera can take: its own, or those of one of Raspberry Pi's cameras."""

from typing import NamedTuple


class SensorLimits(NamedTuple):
    gain: tuple[float, float]
    exposure: tuple[int, int]  # µs
    longest_frame: int  # µs


# As `camera_controls` lists them in one mode of each. The times vary with the mode and the kernel.
MODELS = {
    "fake": SensorLimits((1.0, 16.0), (20, 10**7), 10**7),
    "ov5647": SensorLimits((1.0, 1023 / 16), (130, 3_066_985), 3_067_365),
    "imx219": SensorLimits((1.0, 256 / 24), (75, 1_238_765), 1_238_841),
    "imx477": SensorLimits((1.0, 1024 / 46), (60, 674_181_621), 674_193_371),
    "imx708": SensorLimits((1024 / 912, 16.0), (26, 220_416_802), 220_535_845),
    # Its gain is libcamera's cap of 23.9 dB, and its longest frame is four lines over the exposure.
    "imx296": SensorLimits((1.0, 10 ** (239 / 200)), (29, 15_534_385), 15_534_444),
}
