"""Hot loops in Numba, and the table that picks a backend."""
