"""The numba code of the backends. Only large jobs import it."""
