"""A slice of benchmarks/coverage_effects.py. The limits are three standard errors of so few runs."""

import pytest


@pytest.fixture
def effects(import_benchmark):
    return import_benchmark("coverage_effects")


@pytest.mark.parametrize(("design", "estimator"), [("counts", "WESML"), ("sampler", "Offsets")])
def test_intervals_cover_the_truth(design, estimator, effects):
    assert effects.coverage(design, estimator, "logit", runs=80).min() >= 0.875


def test_the_specification_test_keeps_its_size_under_uneven_influence(effects):
    assert 0.01 <= effects.rejections("shares, 5 strong features", "Offsets", "logit", square=0.0, runs=250) <= 0.09


def test_the_specification_test_finds_a_missing_square(effects):
    assert effects.rejections("counts", "Offsets", "logit", square=0.2, runs=20) >= 0.85


def test_the_specification_test_keeps_its_size_with_ten_clusters(effects):
    assert effects.rejections("shares, clusters", "Offsets", "logit", square=0.0, runs=80, n_clusters=10) <= 0.125
