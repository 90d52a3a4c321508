"""The backends that ship with opalg. They register through entry points, like any other."""
