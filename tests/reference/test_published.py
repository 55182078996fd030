"""The examples against the published figures that they print."""

import runpy
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_travel_mode_gives_greenes_table_and_the_population_shares():
    example = runpy.run_path(str(EXAMPLES / "travel_mode.py"))
    uncorrected, weighted = example["fits"]["uncorrected"], example["fits"]["weighted"]
    assert_allclose(uncorrected.params_, [example["MLOGIT"][name] for name in uncorrected.param_names_], atol=5e-5)
    assert_allclose(example["predicted"]["weighted"], [example["SHARES"][mode] for mode in weighted.classes_])


def test_wilms_fits_agree_with_the_published_ones_within_the_noise_of_the_data():
    example = runpy.run_path(str(EXAMPLES / "wilms_two_phase.py"))
    estimates, errors, published = example["estimates"], example["errors"], example["published"]
    assert (np.abs(estimates["cohort"] - published["cohort"]) < 0.2 * errors["cohort"]).all()
    for name in ("weighted", "offsets", "Cosslett"):
        draw_error = np.sqrt(np.maximum(errors[name] ** 2 - errors["cohort"] ** 2, 0))
        assert (np.abs(estimates[name] - published["cohort"]) < 3 * draw_error + 0.2 * errors["cohort"]).all()
