"""Translates the Python kernels to C99. It reads their source and imports none of them, nor NumPy."""
