import json

import numpy as np
import onnx
import pytest

from casa.errors import CasaError
from casa.knowledge import Setup
from casa.knowledge_sources.identification.detectors import MixtureDetector
from casa.knowledge_sources.identification.fusion import Recollection, class_rule, fused_logits
from casa.models import SHIPPED

WEIGHTS = {"mixture": [1.0, 0, 0.5], "classes": [0.5, 0, 1, -1], "streams": [1, 0, 0.25, 0, -1, 0.5]}


@pytest.mark.parametrize(
    ("logits", "expected"),
    [
        ([-2], [-1.5]),
        # The second stream's rival is ahead by 3, and the block takes the better stream.
        ([2, 4, 1], [1 + 5 - 1, 4 + 0.5 + 0.5, 1 + 0.5 - 3 + 0.5]),
        ([2, -4, -6], [1 - 3 - 1, -4 + 0.5 + 0.5, -6 + 0.5 + 0.5]),
    ],
)
def test_fused_scores_by_hand(logits, expected):
    terms = Recollection().terms(0, range(1, len(logits)), np.array(logits, float)[:, None])
    logits = fused_logits(terms, np.array(WEIGHTS["streams"]), np.array(WEIGHTS[class_rule(terms)]))
    np.testing.assert_allclose(logits[:, 0], expected)


def test_a_model_with_too_many_weights_is_refused(tmp_path):
    model = onnx.load(SHIPPED / "detector.onnx")
    (entry,) = (each for each in model.metadata_props if each.key == "casa")
    entry.value = json.dumps(json.loads(entry.value) | {"fusion": WEIGHTS | {"streams": [1] * 9}})
    onnx.save(model, path := tmp_path / "odd.onnx")
    with pytest.raises(CasaError, match="its metadata does not fit"):
        MixtureDetector(Setup(), MixtureDetector.Options(model=path))
