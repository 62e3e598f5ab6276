"""Learning what a tagger's features say about the kinds."""

import numpy as np

from casa.models.training.reading import fit_reading


def test_a_reading_learns_what_the_names_get_wrong_and_leaves_unmet_kinds_alone():
    rng = np.random.default_rng(0)
    kinds = rng.integers(2, size=400)
    features = rng.standard_normal((400, 5)) + 4 * np.eye(5)[kinds]
    by_name = np.tile([0.0, 1.0, -3.0], (400, 1))
    corrections = fit_reading(features[:200], by_name[:200], kinds[:200]).correction(features[200:])
    assert ((by_name[200:] + corrections).argmax(axis=1) == kinds[200:]).mean() > 0.97
    assert not corrections[:, 2].any()
