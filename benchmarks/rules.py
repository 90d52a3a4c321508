"""How much worse each rule for α does than the best α, with Tikhonov's scheme.

Usage: python benchmarks/rules.py [--readings N] [--seeds N] [--problems SET] [--default-only]
"""

import argparse

import numpy as np

import opalg as oa
from problems import CLASSIC, PRACTICE, UNSEEN

SETS = {"classic": CLASSIC, "practice": PRACTICE, "unseen": UNSEEN}
LEVELS = (0.001, 0.01, 0.1)
RULES = [oa.LeastError, oa.GCV, oa.RobustGCV, oa.Evidence, oa.Discrepancy, oa.LCurve]
RULES += [oa.QuasiOptimality, oa.ProjectedResiduals]


def discretized(problem, readings):
    """The matrix, the solution and the exact data, in a basis far finer than the noise."""
    kernel, (first, last), interval, solution = problem
    X, t = oa.L2(*interval), first + (last - first) * (np.arange(readings) + 0.5) / readings
    K = oa.integral(kernel, X, oa.Points(t))
    matrix = oa.discretize(K, oa.Spectral(size=480))
    return matrix.toarray(), matrix.domain_basis.project(solution), np.asarray(K @ solution)


def ratios(problem, readings, seeds, rule):
    """For each level of noise and seed: the error over the least; NaN where the rule raises."""
    matrix, truth, exact = discretized(problem, readings)
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    gains = values / (values**2 + values[0] ** 2 * np.logspace(-16, 2, 400)[:, None])
    along, found = right @ truth, []
    model = oa.matrix(matrix) @ oa.unknown(oa.Euclidean(len(truth)))
    for index, level in enumerate(LEVELS):
        std, result = level * np.sqrt(np.mean(exact**2)), None
        given = std if rule is oa.Discrepancy else None
        for seed in range(seeds):
            y = exact + np.random.default_rng([seed, index, 2027]).normal(0, std, readings)
            squares = ((gains * (y @ left) - along) ** 2).sum(axis=1)
            least = np.sqrt(squares.min() + max(truth @ truth - along @ along, 0))
            try:
                if result is None:
                    result = oa.solve(oa.Eq(model, y), oa.Tikhonov(rule()), noise_std=given)
                found.append(oa.norm(result.with_data(y).x - truth) / least)
            except oa.ConvergenceError:
                found.append(np.nan)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--readings", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--problems", choices=SETS, default="classic")
    parser.add_argument("--default-only", action="store_true")
    given = parser.parse_args()
    problems = SETS[given.problems].values()
    print("| Rule | Median | 95th percentile | Above 10 | No optimum |\n|---|---|---|---|---|")
    for rule in RULES[: 1 if given.default_only else None]:
        found = np.concatenate([ratios(own, given.readings, given.seeds, rule) for own in problems])
        median, high = np.nanpercentile(found, [50, 95])
        shares = f"{np.mean(found > 10):.2%} | {np.isnan(found).mean():.1%}"
        print(f"| `{rule.__name__}` | {median:.2f} | {high:.2f} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
