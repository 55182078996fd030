import subprocess
import sys

import skcbs


def test_importing_loads_no_optional_package_and_little_of_scikit_learn():
    heavy = ["formulaic", "matplotlib", "polars", "duckdb", "dask", "sklearn.pipeline", "sklearn.linear_model"]
    code = "import sys; from skcbs import WESMLClassifier, ConditionalLogit, ChoiceBasedSampler; "
    code += f"print(*set({heavy}) & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


def test_every_public_name_can_be_reached():
    assert set(skcbs.__all__) < set(dir(skcbs))
    assert [getattr(skcbs, name).__name__.removeprefix("skcbs.") for name in dir(skcbs)] == dir(skcbs)
