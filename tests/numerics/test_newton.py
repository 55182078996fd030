import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize

from skcbs._numerics.newton import Point, Stop, maximize


def rosenbrock(params, second):
    return Point(-optimize.rosen(params), -optimize.rosen_der(params), optimize.rosen_hess(params) if second else None)


@pytest.mark.parametrize("start", [[-1.2, 1.0], [0.0, 3.0]], ids=["curved valley", "indefinite Hessian"])
@pytest.mark.parametrize("inverse", [None, np.eye(2)], ids=["exact", "quasi-Newton start"])
def test_finds_the_maximum_of_a_function_that_is_not_concave(start, inverse):
    optimum = maximize(rosenbrock, np.array(start), Stop(1e-8, 200), inverse=inverse)
    assert optimum.converged
    assert_allclose(optimum.params, [1, 1], atol=1e-9)


def test_the_path_does_not_depend_on_the_units_of_the_parameters():
    scale = np.array([1e-9, 1e7])

    def rescaled(params, second):
        value, gradient, hessian, _ = rosenbrock(params * scale, True)
        return Point(value, gradient * scale, hessian * scale * scale[:, None])

    start = np.array([-1.2, 1.0])
    plain, other = maximize(rosenbrock, start, Stop(1e-8, 200)), maximize(rescaled, start / scale, Stop(1e-8, 200))
    assert other.n_iter == plain.n_iter
    assert_allclose(other.params * scale, plain.params)


def test_parameters_that_are_not_free_stay_put():
    optimum = maximize(rosenbrock, np.array([3.0, 0.0]), Stop(1e-8, 50), free=np.array([False, True]))
    assert_allclose(optimum.params, [3, 9])


def test_running_out_of_iterations_is_reported():
    assert not maximize(rosenbrock, np.array([-1.2, 1.0]), Stop(1e-8, 3)).converged
