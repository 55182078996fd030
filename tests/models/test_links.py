import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from skcbs._models.logit import Logit, Softmax
from skcbs._models.model import BINARY_LINKS

LINKS = [pytest.param(link, 1, id=name) for name, link in BINARY_LINKS.items()] + [(Softmax(), 4)]


def draw(height):
    rng = np.random.default_rng(height)
    return rng.normal(0, 1.5, (height, 200)), rng.integers(max(height, 2), size=200)


def slope(function, index, k, step=1e-5):
    nudge = step * np.eye(len(index))[k][:, None]
    return (function(index + nudge) - function(index - nudge)) / (2 * step)


@pytest.mark.parametrize(("link", "height"), LINKS)
def test_derivatives_agree_with_differences(link, height):
    index, outcome = draw(height)
    terms = link.observed(index, outcome, True)
    for k in range(height):
        assert_allclose(terms.score[k], slope(lambda at: link.observed(at, outcome, False).log_p, index, k), 1e-6, 1e-9)
        assert_allclose(
            -np.asarray(terms.information)[k],
            slope(lambda at: link.observed(at, outcome, False).score, index, k),
            1e-6,
            1e-9,
        )


@pytest.mark.parametrize(("link", "height"), LINKS)
def test_probabilities_sum_to_one_and_agree_with_the_likelihood(link, height):
    index, outcome = draw(height)
    assert_allclose(link.proba(index).sum(axis=0), 1)
    assert_allclose(
        np.log(link.proba(index))[outcome, np.arange(200)], link.observed(index, outcome, False).log_p, atol=1e-14
    )
    assert_allclose(link.log_proba(index), link.every_class(index).log_p)


@pytest.mark.parametrize(("link", "height"), LINKS)
@pytest.mark.parametrize("rare", [0, 1])
def test_index_of_inverts_the_link(link, height, rare):
    shares = np.full(max(height, 2), (1 - 1e-12) / (max(height, 2) - 1))
    shares[rare] = 1e-12
    assert_allclose(link.proba(link.index_of(shares)[:, None])[:, 0], shares, rtol=1e-9)


@pytest.mark.parametrize(("link", "height"), [(Logit(), 1), (Softmax(), 4)])
def test_skew_is_the_gradient_of_the_information(link, height):
    index, outcome = draw(height)
    root = np.random.default_rng(0).normal(size=(height, height, 200))
    variance = np.einsum("jam,kam->jkm", root, root)

    def trace(at):
        return np.einsum("jkm,jkm->m", variance, link.observed(at, outcome, True).information)

    assert_allclose(link.skew(index, variance), [slope(trace, index, k) for k in range(height)], atol=1e-8)


def test_probit_is_exact_far_into_the_tails():
    index = np.array([-1e6, -1e3, -40, -35.1, -34.9, -10, 10, 30])
    terms = BINARY_LINKS["probit"].observed(index[None], np.ones(8, dtype=int), True)
    assert_allclose(terms.log_p, special.log_ndtr(index), rtol=1e-12)
    assert_allclose(terms.score[0], np.sqrt(2 / np.pi) / special.erfcx(-index / np.sqrt(2)), rtol=1e-11)
    assert_allclose(terms.information[0, 0, :5], 1 - index[:5] ** -2 + 6 * index[:5] ** -4, rtol=1e-7)


def test_cloglog_is_exact_far_into_the_tails():
    index = np.array([-2000, -300, -40, 4, 6.0])
    terms = BINARY_LINKS["cloglog"].observed(index[None], np.ones(5, dtype=int), True)
    assert_allclose(terms.log_p, [*index[:3], *-np.exp(-np.exp(index[3:]))], rtol=1e-12)
    assert_allclose(terms.information[0, 0, 1:3], np.exp(index[1:3]) / 2, rtol=1e-12)


@pytest.mark.parametrize(("link", "index"), [(Logit(), [[-40.0, 2000]]), (Softmax(), [[0.0, 0], [-40, 2000]])])
def test_logits_are_exact_far_into_the_tails(link, index):
    terms = link.observed(np.array(index), np.zeros(2, dtype=int), True)
    assert_allclose(terms.log_p, [-np.exp(-40), -2000], rtol=1e-12)
    assert_allclose(terms.score[-1], [-np.exp(-40), -1], rtol=1e-12)
    assert_allclose(terms.information[0, 0][0], np.exp(-40), rtol=1e-12)
