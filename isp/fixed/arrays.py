"""The types of an entry's arrays, from which its C is made. Under `float`, those of signals hold floats.

Every array is contiguous, by rows. `Scalars` are those of `isp.fixed.arithmetic`.
"""

from typing import Annotated

import numpy as np

Bool_1D = Annotated[np.ndarray, "bool", 1]
Bool_2D = Annotated[np.ndarray, "bool", 2]
Bool_3D = Annotated[np.ndarray, "bool", 3]
UInt8_1D = Annotated[np.ndarray, "uint8", 1]
UInt8_2D = Annotated[np.ndarray, "uint8", 2]
Int8_1D = Annotated[np.ndarray, "int8", 1]
Int16_1D = Annotated[np.ndarray, "int16", 1]
Int16_2D = Annotated[np.ndarray, "int16", 2]
Int16_3D = Annotated[np.ndarray, "int16", 3]
Int16_4D = Annotated[np.ndarray, "int16", 4]
UInt16_1D = Annotated[np.ndarray, "uint16", 1]
UInt16_2D = Annotated[np.ndarray, "uint16", 2]
UInt16_3D = Annotated[np.ndarray, "uint16", 3]
Int32_1D = Annotated[np.ndarray, "int32", 1]
Int32_2D = Annotated[np.ndarray, "int32", 2]
Int32_3D = Annotated[np.ndarray, "int32", 3]
UInt32_1D = Annotated[np.ndarray, "uint32", 1]
UInt32_2D = Annotated[np.ndarray, "uint32", 2]
UInt32_3D = Annotated[np.ndarray, "uint32", 3]
UInt32_4D = Annotated[np.ndarray, "uint32", 4]
Int64_1D = Annotated[np.ndarray, "int64", 1]
Int64_2D = Annotated[np.ndarray, "int64", 2]
Int64_3D = Annotated[np.ndarray, "int64", 3]
Scalars = Int64_1D
Scalars_2D = Int64_2D
Scalars_3D = Int64_3D
