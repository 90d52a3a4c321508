"""An earlier posterior as the prior.

Its equations are stacked under the new ones, and its prior is taken up again. That is exact for
any prior, and subtracts no covariances.
"""

from dataclasses import replace

import numpy as np
import scipy

from opalg.algebra.equations import System, Unknown, unknown
from opalg.algebra.operators import Zero
from opalg.bayes.averaging import Mixture, mixture
from opalg.bayes.conditioned import condition
from opalg.bayes.laws import Gaussians
from opalg.bayes.priors import Flat, Gaussian
from opalg.bayes.result import Posterior
from opalg.bayes.statement import Statement
from opalg.bayes.variance import InverseGamma
from opalg.errors import DataError
from opalg.spaces import is_finite, require_match


def updated(statement: Statement) -> Posterior:
    """The posterior before any bounds, where any of the priors may itself be a posterior."""
    whole, evidence = statement, 0.0
    while found := [(x, own) for x, own in whole.priors.items() if isinstance(own, Posterior)]:
        x, earlier = found[0]
        require_match(earlier.space, x.space, f"take this posterior as the prior of {x!r}")
        if isinstance(earlier, Mixture):
            priors = (statement.priors | {x: member} for member in earlier.members)
            members = [updated(replace(statement, priors=own)) for own in priors]
            logs = np.log(earlier.weights) + [member.log_evidence for member in members]
            mixed = mixture(members, scipy.special.softmax(logs))
            return replace(mixed, log_evidence=float(scipy.special.logsumexp(logs)))
        if _can_stack(statement, earlier):
            whole = _stacked(whole, earlier)
            evidence += earlier.log_evidence + earlier._earlier_evidence
        else:
            whole = replace(whole, priors=whole.priors | {x: Gaussian(earlier.mean, earlier.cov)})
    result, system = condition(whole), statement.system
    return replace(
        result,
        _system=system,
        _shown=system.unknowns,
        _noises=result._noises[: len(system.rows)],
        log_evidence=result.log_evidence - evidence,
        _earlier_evidence=evidence,
    )


def _can_stack(statement: Statement, earlier: Posterior) -> bool:
    """If not, the earlier one enters as the Gaussian with its mean and covariance."""
    before, law = earlier._statement, earlier._law
    if statement.scheme or before.scheme or earlier._image or not earlier._is_conditional:
        return False
    if statement.variance and not before.variance:
        return False
    if statement.variance and statement.variance != InverseGamma.of(earlier.sigma2):
        raise DataError("the earlier posterior brings its own sigma2; leave that argument out")
    # A few values are passed on whole by their covariance, at a cost that no history adds to.
    (prior, *others), plain = before.priors.values(), isinstance(law, Gaussians)
    is_gaussian = (
        plain and isinstance(prior, Gaussian | Flat) and not (before.variance or before.bounds)
    )
    return not (is_gaussian and is_finite(earlier.space) and not others and len(before.noises) > 8)


def _stacked(statement: Statement, earlier: Posterior) -> Statement:
    before, system = earlier._statement, statement.system
    # Each new unknown whose prior is a part of this same posterior takes that part's place.
    names = {
        own._shown[0]: x
        for x, own in statement.priors.items()
        if isinstance(own, Posterior) and own._law is earlier._law and not own._image
    }
    names |= {x: _twin(x) for x in before.system.unknowns if x not in names}
    unknowns = tuple(dict.fromkeys([*system.unknowns, *names.values()]))
    old, rows = (
        replace(before.system, unknowns=tuple(map(names.__getitem__, before.system.unknowns))),
        [],
    )
    for own in (system, old):
        for row, y in zip(own.rows, own.data, strict=True):
            entries = dict(zip(own.unknowns, row, strict=True))
            rows.append(tuple(entries.get(x) or Zero(x.space, y.space) for x in unknowns))
    sides = system.data + old.data, system.observed + old.observed, system.offsets + old.offsets
    return replace(
        statement,
        system=System(unknowns, tuple(rows), *sides),
        priors=statement.priors | {names[x]: prior for x, prior in before.priors.items()},
        noises=statement.noises + before.noises,
        variance=before.variance,
        bounds={names[x]: limits for x, limits in before.bounds.items()} | statement.bounds,
    )


def _twin(x: Unknown) -> Unknown:
    """An unknown that the new equations do not share, even if they use the same object."""
    return unknown(x.space, complex if x.is_complex else float, name=x.name)
