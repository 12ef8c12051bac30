"""What a sensor's calibration does not cover, and what is done in its place."""

from isp.sensor.description import Sensor, Triple

# Of R/G or B/G, from the nearest calibrated grey: well beyond how far a Pi searches across its curve.
OUTSIDE_CALIBRATION = 0.25

NO_MATRIX = "The sensor has no colour matrix, so the light is not refined. Give one with --sensor."
NOIR = (
    "The tuning is for a NoIR camera, to which foliage is not green, so the light is not refined. "
    'If the camera has an infrared filter, add "noir": false to the tuning\'s rpi.awb.'
)
DROWNED = (
    "Noise drowns this frame, so the refinement and the estimator have mostly faded to gray-world. "
    "Give the sensor more light."
)
ODD_LIGHT = (
    "The light is outside the tuning's calibration, so the matrix and shading of the nearest calibrated "
    "light are used. Without an infrared filter, give the _noir tuning file. For a coloured lamp or a scene "
    "of one colour, give --awb manual:r=…,b=…."
)


def why_unrefined(sensor: Sensor) -> str | None:
    """None when memory colours hold for this sensor."""
    if not sensor.ccm:
        return NO_MATRIX
    return NOIR if sensor.tuning and sensor.tuning.noir else None


def odd_light(sensor: Sensor, light: Triple) -> str | None:
    """A warning for a light (r, 1, b) far from every calibrated one."""
    nearest = sensor.tuning and sensor.tuning.nearest(light[0], light[2])
    return ODD_LIGHT if nearest and nearest.distance > OUTSIDE_CALIBRATION else None
