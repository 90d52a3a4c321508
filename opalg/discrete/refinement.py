"""The one loop that refines until the answer stops changing."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, SupportsFloat, TypeVar

from opalg.algebra.operators import Operator
from opalg.arrays import as_positive
from opalg.caching import cached_property
from opalg.discrete.backend import Backend, choose_backend
from opalg.discrete.change import Change
from opalg.discrete.course import ROUNDING, Course
from opalg.discrete.lowering import Lowering
from opalg.discrete.partitions import not_by_rows
from opalg.discrete.survey import Survey
from opalg.errors import ConvergenceError, LimitError
from opalg.progress import progress
from opalg.spaces import L2

Answer = TypeVar("Answer")
Result = TypeVar("Result")

EXACT_TOL = 1e-10
NOISY_TOL = 1e-4
_MAX_ROUNDS = 60
_MOST_WITH_NO_MATRIX = 20_000


class Problem(ABC, Generic[Answer, Result]):
    """Something to compute in any basis.

    `operators` are the fused expressions that it lowers, the main one first.
    """

    operators: tuple[Operator, ...]
    default_tol = EXACT_TOL
    least_size = 0
    most_size = 3200
    most_seams = 4000
    reduces_readings = False
    """Whether it sees readings through the block reduction alone, so that Dask may hold them."""
    patience = 0
    """Below this size the default tolerance is pursued even where noise dwarfs the change."""

    @abstractmethod
    def compute(self, lowering: Lowering, previous: Answer | None) -> Answer:
        """The answer in these bases. `previous`, from coarser ones, is only a hint."""

    def check(self, lowering: Lowering, fine: Answer) -> Answer:
        """The answer in coarser bases, against which to hold the `fine` one."""
        return self.compute(lowering, None)

    @abstractmethod
    def compare(self, coarse: Answer, fine: Answer, lowering: Lowering) -> Change:
        """The change between two answers; `lowering` made the finer."""

    @abstractmethod
    def finish(self, answer: Answer, lowering: Lowering, error: SupportsFloat) -> Result:
        """What the user gets."""


@dataclass(frozen=True)
class _Attempt:
    lowering: Lowering
    answer: Any


def refine(
    problem: Problem[Answer, Result], backend: Backend | str | None, tol: float | None
) -> Result:
    """Solve `problem` to the relative `tol`, or raise `ConvergenceError`."""
    tol = None if tol is None else as_positive(tol, "tol")
    try:
        return _refined(problem, choose_backend(backend, problem.operators), tol)
    except RecursionError:
        raise LimitError(
            "the brackets of the expression are nested too deeply to compute; evaluate it in stages"
        ) from None


def resume(
    problem: Problem[Answer, Result], lowering: Lowering, tol: float | None
) -> Result | None:
    """Solve in the bases where a problem with the same operator settled, if this one does too."""
    with lowering.taken_up_again():
        fine = problem.compute(lowering, None)
        coarse = problem.check(lowering.coarser, fine) if lowering.coarser else None
        error: SupportsFloat = max(ROUNDING, lowering.inexactness)
        if coarse is not None:
            course = Course(lowering.survey.tol, {})
            course.record(problem.compare(coarse, fine, lowering))
            if not course.has_settled(tol is None and lowering.resolution >= problem.patience):
                return None
            error = max(course.error, lowering.inexactness)
        elif lowering.bases:
            error = _DeferredError(problem, _Attempt(lowering, fine), tol)
        return problem.finish(fine, lowering, error)


def _refined(problem: Problem[Answer, Result], backend: Backend, tol: float | None) -> Result:
    survey = Survey(problem.operators, tol or problem.default_tol, tol is not None)
    if survey.is_partitioned and not problem.reduces_readings:
        raise not_by_rows("this calculation")
    if backend.size and survey.meshes:
        lowering = Lowering(backend, 0, survey, survey.plain)
        attempt = _Attempt(lowering, problem.compute(lowering, None))
        error: SupportsFloat = _DeferredError(problem, attempt, tol)
        failure = None
    else:
        attempt, error, failure = _converge(problem, backend, survey, lenient=tol is None)
    result = problem.finish(attempt.answer, attempt.lowering, error)
    attempt.lowering.forget()
    if failure:
        raise ConvergenceError(
            f"the answer did not settle to tol = {survey.tol:g}: {failure}, and it still changes "
            f"by {error:.1e}. Give kinks as breaks of the space, or ask for a larger tol; an "
            "answer that is not square-integrable never settles. The best so far is in .best",
            result,
        )
    return result


def _converge(
    problem: Problem[Any, Any], backend: Backend, survey: Survey, lenient: bool
) -> tuple[_Attempt, float, str | None]:
    """The last attempt, its estimated error, and why it fell short if it did."""

    def attempt(lowering: Lowering, previous: _Attempt | None) -> _Attempt:
        if previous:
            previous.lowering.forget()
        return _Attempt(lowering, problem.compute(lowering, previous and previous.answer))

    def lowest(meshes: Mapping[L2, L2], size: int) -> Lowering:
        lowering = Lowering(backend, 0, survey, meshes)
        while 0 < lowering.resolution < size:
            lowering = Lowering(backend, lowering.level + 1, survey, meshes)
        return lowering

    most_size = max(problem.most_size, _MOST_WITH_NO_MATRIX * backend.is_matrix_free)
    if problem.least_size > most_size and survey.meshes:
        raise LimitError(f"this needs more than the limit of {most_size} basis functions")
    coarse = attempt(lowest(survey.meshes, problem.least_size), None)
    if not survey.meshes:
        return coarse, max(ROUNDING, coarse.lowering.inexactness), None
    course = Course(survey.tol, survey.usable_seams(problem.most_seams))
    best = coarse
    try:
        for _ in progress((n for n in range(_MAX_ROUNDS)), "levels"):
            meshes = coarse.lowering.meshes
            lowering = Lowering(backend, coarse.lowering.level + 1, survey, meshes)
            if lowering.resolution > most_size:
                raise LimitError(f"the limit is {most_size} basis functions")
            lowering.coarser, coarse.lowering.coarser = coarse.lowering, None
            best = fine = attempt(lowering, coarse)
            change = problem.compare(coarse.answer, fine.answer, lowering)
            course.record(change)
            if course.has_settled(lenient and lowering.resolution >= problem.patience):
                return fine, max(course.error, lowering.inexactness), None
            if course.is_diverging():
                return fine, course.error, "it diverges in one place or in a tail"
            if course.has_stalled():
                return fine, course.error, "rounding has taken over"
            if breaks := course.next_breaks(coarse.lowering, lowering):
                meshes = {s: mesh.with_breaks(breaks.get(s, [])) for s, mesh in meshes.items()}
                fine = attempt(lowest(meshes, coarse.lowering.resolution), fine)
            coarse = fine
    except LimitError as limit:
        return best, course.error, str(limit)
    return best, course.error, f"it was refined {_MAX_ROUNDS} times"


@dataclass(frozen=True)
class _DeferredError:
    """The error at a fixed size: the distance to the refined answer, found when first read."""

    problem: Problem[Any, Any]
    attempt: _Attempt
    tol: float | None

    def __float__(self) -> float:
        return self._value

    @cached_property
    def _value(self) -> float:
        backend, survey = self.attempt.lowering.backend, self.attempt.lowering.survey
        exact, error, _ = _converge(self.problem, backend.refining(), survey, self.tol is None)
        change = self.problem.compare(self.attempt.answer, exact.answer, exact.lowering)
        return float(max(change.error, error))
