"""A whole backend: one family of polynomials between each two breaks."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander

import opalg as oa


class Polynomials(oa.Basis):
    def __init__(self, space, order):
        self.space, self.order, self.size = space, order, order * (len(space.edges) - 1)
        nodes, weights = self.rule(density=2)
        triangle = np.linalg.qr(np.sqrt(weights)[:, None] * self.legendre(nodes), mode="r")
        self.to_orthonormal = np.linalg.inv(triangle)

    def legendre(self, points):
        u, edges = self.space.coordinate(points), self.edges
        cell = np.searchsorted(edges[1:-1], u)
        x = 2 * (u - edges[cell]) / np.diff(edges)[cell] - 1
        table = np.zeros((len(u), len(edges) - 1, self.order))
        table[np.arange(len(u)), cell] = legvander(x, self.order - 1)
        return table.reshape(len(u), -1)

    def at(self, points):
        return self.legendre(points) @ self.to_orthonormal

    def project(self, f, kinks=None):
        nodes, weights = self.rule(kinks, density=2)
        return self.at(nodes).T * weights @ f(nodes)


@dataclass(frozen=True)
class Legendre(oa.Backend):
    def basis(self, space, level):
        order = -(-self.size // (len(space.edges) - 1)) if self.size else 10
        return Polynomials(space, round(order * 1.5**level))

    def assemble(self, kernel, rows, columns):
        def row(t):  # split where the kernel has its kinks
            kinks = np.array([line.s_at(t) for line in kernel.lines if line.b])
            return columns.project(lambda s: kernel(t, s), kinks)

        def table(locations):
            return np.array([row(t) for t in locations])

        if isinstance(rows, oa.Basis):
            return rows.project(table)
        return rows.root_weights[:, None] * table(rows.locations)  # readings

    def cost(self, expression):
        return 10.0  # dearer than the built-in ones, so it is used only when asked for
