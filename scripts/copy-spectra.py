"""Write isp/calibration/reference_spectra.npz from colour-science.

python scripts/copy-spectra.py
"""

import numpy as np

from isp.calibration.colorimetry import colour, tabulated
from isp.calibration.reference_spectra import PATH

patches = colour.SDS_COLOURCHECKERS["BabelColor Average"].values()
np.savez_compressed(
    PATH,
    chart=np.vstack([tabulated(patch, None) for patch in patches]),
    samples=tabulated(colour.quality.cfi2017.load_TCS_CIE2017(colour.SpectralShape(380, 780, 5)), None),
    camera=tabulated(colour.MSDS_CAMERA_SENSITIVITIES["Nikon 5100 (NPL)"]),
    srgb_basis=tabulated(colour.recovery.MSDS_BASIS_FUNCTIONS_sRGB_MALLETT2019),
    **{f"light {name.upper()}": tabulated(light) for name, light in colour.SDS_ILLUMINANTS.items()},
)
