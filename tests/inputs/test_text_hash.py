"""The hash of fixed-width text saves sorting, and must never merge two texts."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skcbs._inputs import text_hash
from skcbs._inputs.labels import encode

N_ROWS = 40_000


@pytest.mark.parametrize("n_bits", [1, 6, 22])
def test_texts_that_share_a_slot_keep_their_own_codes(n_bits, monkeypatch):
    monkeypatch.setattr(text_hash, "_MOST_BITS", n_bits)
    words = ["", "ab", "ba", "abc", "ß", "\U0001f600", *(f"town {k}" for k in range(500))]
    text = np.random.default_rng(0).choice(words, N_ROWS)
    levels, codes = encode(text, "cells")
    expected_levels, expected_codes = np.unique(text, return_inverse=True)
    assert_array_equal(levels, expected_levels)
    assert_array_equal(codes, expected_codes)


def test_few_rows_are_left_to_sort():
    text = np.random.default_rng(0).choice([f"town {k}" for k in range(200)], N_ROWS)
    rows = text_hash.stand_ins(text)
    assert_array_equal(text[rows], text)
    assert len(np.unique(rows)) < N_ROWS / 20
