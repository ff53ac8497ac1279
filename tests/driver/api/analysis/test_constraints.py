import itertools
import random

from gpubuild.api.analysis.dependence.constraints import ONE, is_unsolvable

VARIABLES, REACH = (1, 2, 3), 4
BOX = [{variable: sign, ONE: REACH} for variable in VARIABLES for sign in (1, -1)]


def has_solution(equations, inequalities):
    def value(row, point):
        return sum(n * point[variable] for variable, n in row.items())

    points = itertools.product([1], *[range(-REACH, REACH + 1)] * len(VARIABLES))
    return any(
        all(value(row, point) == 0 for row in equations)
        and all(value(row, point) >= 0 for row in inequalities)
        for point in points
    )


def test_it_never_denies_a_solution_and_refutes_nearly_all_else():
    rng = random.Random(1)

    def rows(most):
        drawn = ({v: rng.randint(-5, 5) for v in (ONE, *VARIABLES)} for _ in range(most))
        return [{v: n for v, n in row.items() if n} for row in drawn][: rng.randint(0, most)]

    empty = refuted = 0
    for _ in range(300):
        equations, inequalities = rows(2), rows(3)
        verdict = is_unsolvable(equations, inequalities + BOX)
        if has_solution(equations, inequalities):
            assert not verdict, (equations, inequalities)
        else:
            empty, refuted = empty + 1, refuted + verdict
    assert empty > 50 and refuted > 0.9 * empty


def test_equations_are_solved_in_integers():
    assert is_unsolvable([{1: 6, 2: 10, ONE: 1}], [])
    assert not is_unsolvable([{1: 6, 2: 10, 3: 15, ONE: 1}], [])
