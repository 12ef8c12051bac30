"""Fixed-point arithmetic, number formats, and the compilers and backends that run kernels."""
