"""The Numba backend: one member at a time on each thread, its weights in the L1 cache."""
