"""Plots that show how α was chosen."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from opalg.arrays import Array
from opalg.errors import DataError
from opalg.plotting import axes
from opalg.regularize.families import Family
from opalg.regularize.rules import Discrepancy, LCurve, Rule

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw(
    kind: str, family: Family, rule: Rule, alpha: float, ax: Axes | None, style: dict[str, Any]
) -> Axes:
    """One of `PLOTS`, with `alpha` marked."""
    ax = axes(ax)
    PLOTS[kind](ax, family, rule, alpha, ({"marker": "."} if family.is_discrete else {}) | style)
    ax.legend()
    return ax


def _lcurve(ax: Axes, family: Family, rule: Rule, alpha: float, style: dict[str, Any]) -> None:
    fits, chosen = family.at(LCurve().candidates(family)), family.at(np.array([alpha]))
    ax.loglog(fits.residual_norm, fits.solution_norm, **style)
    ax.plot(chosen.residual_norm, chosen.solution_norm, "o", color="C3", label=f"α = {alpha:.3g}")
    ax.set(xlabel="norm of the residual", ylabel="norm of the solution")


def _criterion(ax: Axes, family: Family, rule: Rule, alpha: float, style: dict[str, Any]) -> None:
    if not family.problem.has_traces:
        raise DataError("the criterion is not known, as alpha was given and there is no matrix")
    alphas = rule.candidates(family)
    alphas = alphas[alphas <= max(100 * family.problem.spectrum[0], alpha)]
    values: Array = rule.criterion(family.at(alphas))
    ax.semilogx(alphas, values, **style)
    if (values > 0).all() and values.max() > 30 * values.min():
        ax.set_yscale("log")
    if isinstance(rule, Discrepancy):
        ax.axhline(rule.factor, color="gray", linewidth=0.8)
    ax.axvline(alpha, color="C3", label=f"α = {alpha:.3g}")
    ax.set_xlabel("α")
    ax.set_ylabel(f"criterion of {type(rule).__name__}", parse_math=False)


def _picard(ax: Axes, family: Family, rule: Rule, alpha: float, style: dict[str, Any]) -> None:
    problem = family.problem
    seen = problem.projections != 0
    values, data = np.sqrt(problem.spectrum[seen]), np.abs(problem.projections[seen])
    index = np.arange(1, len(values) + 1)
    for series, label in (
        (values, "singular value"),
        (data, "data"),
        (data / values, "their ratio"),
    ):
        ax.semilogy(index, series, **({"marker": ".", "label": label} | style))
    ax.axvline((values**2 >= alpha).sum() + 0.5, color="C3", label=f"α = {alpha:.3g}")
    ax.set(xlabel="number of the singular vector", ylabel="size")


PLOTS = {"lcurve": _lcurve, "criterion": _criterion, "picard": _picard}
