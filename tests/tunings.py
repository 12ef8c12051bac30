"""A small Raspberry Pi tuning, in the layout of version 1."""

WARM, COOL = [2, -0.5, -0.5, 0, 1, 0, 0, 0, 1], [1, 0, 0, 0, 1, 0, -0.5, 0, 1.5]
ALGORITHMS = {
    "rpi.black_level": {"black_level": 4096, "black_level_b": 3200},
    "rpi.awb": {
        "ct_curve": [3000, 0.9, 0.4, 7000, 0.5, 0.8],
        "modes": {"auto": {"lo": 2500, "hi": 8000}},
        "priors": [{"lux": 0, "prior": [2000, 0, 13000, 0]}],
    },
    "rpi.ccm": {"ccms": [{"ct": 3000, "ccm": WARM}, {"ct": 7000, "ccm": COOL}]},
    "rpi.contrast": {"gamma_curve": [0, 0, 16384, 49152, 65535, 65535]},
}
