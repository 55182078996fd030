"""Time skcbs beside its peers: python benchmarks/speed [section ...]. Prints Markdown."""

import sys
import warnings

import around
import fits

SECTIONS = [
    fits.floor,
    fits.small,
    fits.large,
    fits.wide,
    fits.containers,
    fits.models,
    fits.cells,
    fits.scaling,
    fits.covariances,
    fits.population,
    around.drawing,
    around.predicting,
    around.scoring,
    around.effects,
    around.searching,
    around.importing,
]

warnings.simplefilter("ignore")  # the peers warn at every tolerance that they cannot reach
by_name = {section.__name__: section for section in SECTIONS}
for name in sys.argv[1:] or by_name:
    by_name[name]()
