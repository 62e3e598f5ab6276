"""What the detector and the second look share: their targets, and the loss on them."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from casa.conventions import Array
from casa.engine.blackboard import Page
from casa.hypotheses import Cues, Masks, Spectra, Tracks
from casa.models.data.augmentation import SYNTHETIC_ENTRIES
from casa.models.data.corpus import Corpus
from casa.models.data.kinds import ODDS_AND_ENDS, find_kinds, kind_index
from casa.models.data.mixtures import Mixture
from casa.models.training.aids import Aids
from casa.models.training.recipe import DetectorRecipe
from casa.models.training.targets import detector_targets
from casa.models.training.tasks.task import Example, Task, half
from casa.models.training.teacher import Teacher

CUT_OFF = 0.06
"""The share of scenes that stop dead, background and all, as a file's padded last block does."""
_SURE_YES, _SURE_NO = 0.97, 0.001
"""Targets stop short of 1 and 0, because a few of the corpus's labels are wrong."""
_KIND_SMOOTHING = 0.08


class IdentificationTask(Task):
    """A row is one block of one stream; each block's first row is the whole mixture, with the id 0."""

    recipe: DetectorRecipe
    reads = (Spectra, Cues, Tracks, Masks)

    def __init__(self, recipe: DetectorRecipe, corpus: Corpus, aids: Aids) -> None:
        super().__init__(recipe, corpus, aids)
        self.classes = corpus.classes(recipe.classes)
        synthetic = [entry for entry in SYNTHETIC_ENTRIES if entry.label in corpus.by_label]
        self.kinds = find_kinds(corpus.entries, synthetic if recipe.mixtures.augment else [], self.classes)
        self.teacher = Teacher(aids.teacher, recipe.teacher_weight)

    def targets(self, mixture: Mixture, pages: list[Page], ids: list[list[int]]) -> Example:
        """For the streams `ids` of each page: `rows` [n, 2] of block and id, and each row's three targets.

        `classes` [n, classes] is 1, 0 or NaN (not judged). `kinds` [n, kinds] counts the sources of each kind that a
        row holds. `taught` [n, TAGS] is the teacher's answer where it holds exactly one source, and else 0.
        """
        answers = self.teacher.answers(mixture)
        is_kind = np.eye(len(self.kinds))[
            [kind_index(self.kinds, self.classes, sound.entry) for sound in mixture.sounds]
        ]
        rows, classes, kinds, taught = [], [], [], []
        for block, (page, streams) in enumerate(zip(pages, ids, strict=True)):
            targets, held = detector_targets(mixture, page, streams, self.classes)
            held_alone = held & (held.sum(axis=1, keepdims=True) == 1)
            rows += [(block, each) for each in [0, *streams]]
            classes.append(targets)
            kinds.append(held @ is_kind)
            taught.append(held_alone @ answers[:, block])
        return {
            "rows": np.array(rows),
            "classes": np.concatenate(classes).astype(np.float32),
            "kinds": np.concatenate(kinds).astype(np.uint8),
            "taught": half(np.concatenate(taught)),
        }

    def class_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        """[n]: the binary cross-entropy, summed over the classes that are judged."""
        smoothed = targets.nan_to_num() * _SURE_YES + _SURE_NO
        judged = ~targets.isnan()
        return functional.binary_cross_entropy_with_logits(logits.float(), smoothed, judged, reduction="none").sum(1)

    def kind_loss(self, logits: Tensor, counts: Tensor) -> Tensor:
        """[n]: the cross-entropy with the kinds' shares. A row that holds nothing goes with the odds and ends."""
        odds_and_ends = torch.eye(len(self.kinds))[self.kinds.index(ODDS_AND_ENDS)]
        counts = torch.where(counts.any(dim=1, keepdim=True), counts, odds_and_ends)
        shares = counts / counts.sum(dim=1, keepdim=True)
        return functional.cross_entropy(logits.float(), shares, reduction="none", label_smoothing=_KIND_SMOOTHING)

    def kind_accuracy(self, logits: Array, counts: Array) -> float:
        """The mean over the kinds of how often each is the likeliest, in rows that hold it alone."""
        alone = (counts > 0).sum(axis=1) == 1
        true, said = counts[alone].argmax(axis=1), logits[alone].argmax(axis=1)
        return round(float(np.mean([(said[true == kind] == kind).mean() for kind in np.unique(true)])), 4)


def maybe_cut_off(mixture: Mixture, rng: np.random.Generator) -> None:
    """Now and then, silence the ears from some moment of the last block on."""
    if rng.random() < CUT_OFF:
        samples_a_block = mixture.ears.shape[1] // mixture.activity_db.shape[1]
        kept = rng.integers(samples_a_block)
        mixture.ears[:, kept - samples_a_block :] = 0
        if kept < samples_a_block // 4:  # too little is left to tell what it was
            mixture.activity_db[:, -1] = -100
