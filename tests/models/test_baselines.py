"""The papers' models and labels, against independent truths."""

import itertools

import numpy as np
import pytest
import torch
from conftest import ALARM, TALKER, render, simulation
from sklearn.linear_model import LogisticRegression

from casa.conventions import AZIMUTHS, angle_between
from casa.engine.scheduler import Scheduler
from casa.engine.session import Session
from casa.errors import CasaError
from casa.hypotheses import Tracks
from casa.knowledge import Neck, Setup
from casa.knowledge_sources.thesis.confusion import solve
from casa.knowledge_sources.thesis.detectors import StreamLassoDetector
from casa.knowledge_sources.thesis.rotation import best_turn
from casa.launch.api import Listener
from casa.launch.assembly.preset import load_preset
from casa.models.data.corpus import Data
from casa.models.data.labels import block_labels, find_events
from casa.models.data.mixtures import draw_mixture
from casa.models.evaluation.events import choose_onset_rule, likeliest_onset, score_events
from casa.models.evaluation.measures import MEASURES
from casa.models.networks.frames import Ldnn, Tcn
from casa.models.networks.linear import ElasticNet
from casa.models.networks.perceptron import Perceptron
from casa.models.networks.scaling import Whiten
from casa.models.networks.shapes import FrameShape, PerceptronShape
from casa.models.training.optimiser import Optimiser, schedule
from casa.models.training.pipeline import Pipeline
from casa.models.training.recipe import load_recipe
from casa.records import Scene


def peaks_at(*azimuths):
    return sum((angle_between(AZIMUTHS, each) < 1) / len(azimuths) for each in azimuths)


@pytest.mark.parametrize(("true", "turn"), [(30, 20), (150, 20), (-120, -15), (170, -20)])
def test_the_solver_keeps_the_direction_that_stays_put(true, turn):
    now = true - turn
    solved = solve(peaks_at(true, 180 - true), peaks_at(now, 180 - now), turn // 5)
    np.testing.assert_allclose(solved, peaks_at(now), atol=1e-6)


def test_the_solver_leaves_a_still_head_in_doubt():
    np.testing.assert_allclose(solve(peaks_at(30, 150), peaks_at(30, 150), 0), peaks_at(30, 150), atol=1e-6)


@pytest.mark.parametrize(("azimuths", "turn"), [((60, 120), 90), ((-10, -90), -50), ((40,), 40)])
def test_mld_puts_the_nose_between_the_sources(azimuths, turn):
    assert best_turn(peaks_at(*azimuths)) == turn


def test_the_thesis_preset_hears_what_is_where():
    scenes = Listener(preset="thesis").push(render(6, TALKER, ALARM))
    for true in (40, -50):
        assert np.mean([any(abs(each.azimuth - true) <= 5 for each in scene.sources) for scene in scenes]) > 0.6
    alone = Listener(preset="thesis").push(render(6, TALKER))
    assert sum(any(each.label == "female_speech" for each in scene.sources) for scene in alone) >= 8
    assert sum("female_speech" in scene.detected for scene in alone) >= 8


def test_the_tcn_preset_tells_a_talker_from_an_alarm():
    talker, alarm = (Listener(preset="tcn").push(render(4, source))[-1].classes for source in (TALKER, ALARM))
    assert max(talker, key=talker.get) == "female_speech" and max(alarm, key=alarm.get) in ("alarm", "phone")


def test_the_thesis_preset_turns_to_a_talker_behind():
    world = simulation(10, TALKER | {"azimuth": 140}, robot={"limit": 180})
    session = Session(Scheduler(load_preset("thesis").build(Setup(neck=Neck(limit=180)))), [world])
    last = [session.step(arrival).page[Scene] for arrival in world.arrivals()][-6:]
    assert np.median([angle_between(scene.head_yaw, 140) for scene in last]) <= 20
    assert np.median([angle_between(scene.sources[0].world_azimuth, 140) for scene in last if scene.sources]) <= 5


def test_the_thesis_preset_bears_silence_and_refuses_a_bare_pair():
    assert not any(scene.count or scene.detected for scene in Listener(preset="thesis").push(np.zeros((32_000, 2))))
    with pytest.raises(CasaError, match="needs a head"):
        Listener(preset="thesis", mic_spacing=0.1)


def test_streams_from_true_directions_need_no_localizer(sounds):
    recipe = load_recipe("stream_lasso_published")
    pipeline = Pipeline(load_preset("thesis"), StreamLassoDetector.needs, recipe.true_directions)
    settings = recipe.mixtures.model_copy(update={"counts": [0, 0, 0, 1]})
    mixture = draw_mixture(Data(sounds).corpus("train"), settings, np.random.default_rng(0))
    heard = [track.world_azimuth for track in pipeline.listen(mixture)[-1][Tracks].tracks]
    assert angle_between(np.array(heard), mixture.azimuths[:, 0]).max() < 1e-3 and "localizer" not in pipeline.stages
    assert np.abs(mixture.ears - mixture.images.sum(axis=0)).max() == 0


def test_labels_follow_the_75_percent_rule():
    dry = np.zeros(300 * 160)
    for start, end in ((10, 60), (70, 110), (195, 203), (260, 270)):  # frames; the first pause is too short to count
        dry[start * 160 : end * 160] = 1
    assert find_events(dry).tolist() == [[10, 110], [195, 203], [260, 270]]
    np.testing.assert_array_equal(block_labels(find_events(dry), 7), [1, 1, np.nan, np.nan, np.nan, 1, 0])
    assert not len(find_events(0 * dry))


def test_the_lasso_finds_scikit_learns_optimum():
    rng, strength = np.random.default_rng(0), 0.02
    inputs = rng.standard_normal((600, 30)) + rng.standard_normal((600, 1))
    truth = inputs[:, :4] @ [2, -1, 1, -0.5] + rng.logistic(size=600) > 0
    theirs = LogisticRegression(C=1 / (600 * strength), l1_ratio=0.99, solver="saga", tol=1e-7, max_iter=5000)
    ours, rows, targets = ElasticNet(30, 1, [strength]), torch.tensor(inputs).float(), torch.tensor(truth).float()
    optimiser = Optimiser(ours, 0, muon=False)
    for step in range(1500):
        loss = torch.nn.functional.binary_cross_entropy_with_logits(ours(rows).flatten(), targets) + ours.penalty()
        optimiser.step(loss, 0.01 * schedule(step, 1500, 0.8))
    weights = ours.chosen([0])[1].weight.numpy(force=True)
    np.testing.assert_allclose(weights, theirs.fit(inputs, truth).coef_, atol=5e-3)
    np.testing.assert_array_equal(weights == 0, theirs.coef_ == 0)


@pytest.mark.parametrize(("budget", "depth"), list(itertools.product((12_000, 80_000, 120_000), (1, 2, 3, 4))))
def test_a_perceptron_is_as_wide_as_its_budget_allows(budget, depth):
    def size(width):
        """The paper's formula, for 9 frames of 32 bands and 3 classes."""
        return (depth - 1) * width**2 + (9 * 32 + 3 + depth) * width + 3

    network = Perceptron(PerceptronShape(budget=budget, depth=depth, frames=9), 3)
    width = network.layers[0].out_features
    assert sum(each.numel() for each in network.parameters()) == size(width) <= budget < size(width + 1)


def test_a_live_perceptron_sees_the_stacks_of_training():
    torch.manual_seed(0)
    network, levels = Perceptron(PerceptronShape(budget=12_000, frames=20), 3).eval(), torch.randn(48, 32)
    state, live = torch.zeros(network.state_shape), []
    for block in levels.split(16):
        _, logits, state = network(block, state)
        live.append(logits)
    torch.testing.assert_close(torch.cat(live), network.logits(network.stacks(levels[None]))[0])


@pytest.mark.parametrize(("kind", "context", "reach"), [(Tcn, 0.5, 61), (Tcn, 2, 253), (Ldnn, 0.5, 50), (Ldnn, 2, 200)])
def test_a_live_network_answers_from_its_context_alone(kind, context, reach):
    torch.manual_seed(0)
    network, frames = kind(FrameShape(width=16), context, 50, 3).eval(), torch.randn(1, 400, 160, requires_grad=True)
    state = torch.zeros(network.state_shape)
    for block in frames.split(50, dim=1):
        logits, state = network.step(block, state)
    torch.testing.assert_close(logits[0, -1], network(frames[:, -reach:])[0, -1], atol=1e-5, rtol=0)
    heard = torch.autograd.grad(logits[0, -1].sum(), frames)[0][0].any(dim=1)
    assert not heard[:-reach].any() and heard[-min(reach, 100) :].all()


def test_whitened_inputs_are_uncorrelated_and_a_constant_one_is_ignored():
    torch.manual_seed(0)
    rows = 5 + torch.randn(4_000, 4) + 2 * torch.randn(4_000, 1)
    rows[:, 3] = 1
    whiten = Whiten(4)
    whiten.fit(rows)
    torch.testing.assert_close(whiten(rows).T.cov(), torch.tensor([1.0, 1, 1, 0]).diag(), atol=0.02, rtol=0)


def test_the_error_rate_matches_sed_eval(sed_eval):
    rng, labels = np.random.default_rng(0), ["baby", "glass", "gun"]
    for _ in range(100):
        onsets = np.cumsum(rng.uniform(1.1, 3, rng.integers(1, 6)))
        true = [(str(rng.choice(labels)), onset) for onset in onsets]
        said = [(str(rng.choice(labels)), onset + rng.normal(0, 0.4)) for onset in rng.choice(onsets, rng.integers(8))]
        theirs = sed_eval.sound_event.EventBasedMetrics(labels, evaluate_offset=False, t_collar=0.5)
        theirs.evaluate(
            *([{"event_label": label, "onset": at, "offset": at + 1} for label, at in each] for each in (true, said))
        )
        expected = theirs.results_overall_metrics()["error_rate"]["error_rate"]
        assert MEASURES["event_error_rate"](score_events(true, said)) == pytest.approx(expected)


def test_the_likeliest_event_starts_where_its_detections_do():
    scores = np.array([0.6, 0.1, 0.1, 0.1, 0.5, 0.1, 0.9, 0.5])
    assert likeliest_onset(scores, scores > 0.4, 0.5, bridged=1) == 2
    assert likeliest_onset(scores, scores > 0.4, 0.5, bridged=0.4) == 3
    assert likeliest_onset(scores, scores > 0.95, 0.5, bridged=1) is None


def test_the_chosen_onset_rule_tells_events_from_surer_clicks():
    rng = np.random.default_rng(0)
    logits, starts = np.full((40, 160), -9.0), rng.integers(10, 100, 20)
    logits[:, 150:153] = 9
    for row, start in enumerate(starts):
        logits[row, start : start + 30] = 1.5
    onsets = np.r_[starts / 32, [np.nan] * 20]
    rule, error_rate = choose_onset_rule(logits, onsets)
    assert error_rate == 0 and all(rule.onset(each) is None for each in logits[20:])
    np.testing.assert_allclose([rule.onset(each) for each in logits[:20]], onsets[:20], atol=1 / 32)
