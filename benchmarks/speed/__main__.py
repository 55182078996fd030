"""Time skcbs beside its peers: python benchmarks/speed [section ...]. Prints Markdown."""

import sys
import warnings

import around
import fits
import many
import sets

SECTIONS = [
    fits.floor,
    fits.small,
    fits.large,
    fits.wide,
    many.ridge,
    many.classes,
    fits.containers,
    fits.models,
    fits.cells,
    fits.scaling,
    fits.covariances,
    fits.population,
    sets.matched_sets,
    sets.long_choices,
    sets.set_scaling,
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
