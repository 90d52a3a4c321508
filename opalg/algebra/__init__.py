"""Immutable lazy expressions: operators, vectors and equations, and passes over them."""
