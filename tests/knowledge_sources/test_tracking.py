"""The stages after the localizer, on made-up evidence."""

import numpy as np
import pytest

from casa.conventions import AZIMUTHS, angle_between, mirror, wrap
from casa.engine.scheduler import Scheduler
from casa.hypotheses import Block, DirectionEvidence, Tracks
from casa.knowledge import KnowledgeSource, Setup
from casa.knowledge_sources.control.spreading import lateral_spread
from casa.knowledge_sources.localization.peaks import find_peaks
from casa.knowledge_sources.localization.source_count import SourceCounter
from casa.knowledge_sources.tracking.tracker import Tracker


def bump(azimuth):
    mass = np.exp(-0.5 * (angle_between(AZIMUTHS, azimuth) / 3) ** 2)
    return mass / mass.sum()


def track(world_azimuths, yaws=None, doubt=0.0, indices=None):
    """The tracks after each block, whose list of sources is heard with that share of its mass at the mirror.

    A source is an azimuth, or an azimuth and a mass.
    """
    yaws = np.zeros(len(world_azimuths)) if yaws is None else yaws

    class Evidence(KnowledgeSource):
        gives = (DirectionEvidence,)

        def run(self, board):
            heard = [each if isinstance(each, tuple) else (each, 1) for each in next(self.options)]
            mass = np.zeros(72)
            for world_azimuth, size in heard:
                azimuth = world_azimuth - board.block.head_yaw
                mass += size * ((1 - doubt) * bump(azimuth) + doubt * bump(mirror(azimuth)))
            yield DirectionEvidence(mass, np.eye(5)[len(heard)], find_peaks(mass))

    setup = Setup()
    scheduler = Scheduler(
        {"evidence": Evidence(setup, iter(world_azimuths)), "count": SourceCounter(setup), "tracker": Tracker(setup)}
    )
    blocks = (
        Block(index, np.zeros(0), np.full(33, yaw))
        for index, yaw in zip(indices or range(len(yaws)), yaws, strict=True)
    )
    return [scheduler.process(block)[Tracks].tracks for block in blocks]


@pytest.mark.parametrize("azimuths", [[12.0], [-178.0], [-61, 33, 128], [20, 160]])
def test_peaks_are_found_between_the_grid_points(azimuths):
    peaks = find_peaks(sum(map(bump, azimuths)))
    np.testing.assert_allclose(sorted(peak.azimuth for peak in peaks), azimuths, atol=1)


def test_a_peak_split_with_its_mirror_is_one_doubtful_source():
    (peak,) = find_peaks(0.7 * bump(140) + 0.3 * bump(40))
    assert (peak.azimuth, peak.mass, peak.mirror_probability) == pytest.approx((140, 1, 0.3), abs=0.02)


def test_an_id_lasts_through_a_pause_but_not_for_ever():
    tracks = track([[30]] * 4 + [[]] * 10 + [[33]] + [[]] * 20 + [[30]])
    assert [(each.id, each.active) for each in tracks[13] + tracks[14]] == [(1, False), (1, True)]
    assert tracks[-2] == () and tracks[-1][0].id == 2


def test_tracks_stay_through_a_gap():
    assert [tracks[0].id for tracks in track([[30]] * 4, indices=[0, 1, 2, 9])] == [1] * 4


@pytest.mark.parametrize("gap", [2, 6, 12])
def test_a_moving_source_is_predicted_across_the_whole_gap(gap):
    indices = [*range(8), 8 + gap, 9 + gap]
    tracks = track([[-70 + 6 * index] for index in indices], indices=indices)
    (last,) = tracks[-1]
    assert (last.id, last.speed) == (1, pytest.approx(12, abs=1.5))


@pytest.mark.parametrize("speed", [30, -30, 8])
@pytest.mark.parametrize("start", [0, 100, -170])
def test_a_moving_source_keeps_its_id_all_the_way_round(start, speed):
    path = wrap(start + speed * np.arange(40) / 2)
    tracks = track([[each] for each in path])
    assert {each.id for block in tracks for each in block} == {1}
    assert max(angle_between(block[0].world_azimuth, true) for block, true in zip(tracks, path, strict=True)) < 10


def test_ids_survive_a_crossing_in_which_the_sources_merge():
    tracks = track([[each, -each] if abs(each) > 6 else [0] for each in np.arange(-40, 41, 4)])
    assert {each.id: round(each.world_azimuth, -1) for each in tracks[0]} == {
        each.id: -round(each.world_azimuth, -1) for each in tracks[-1]
    }


@pytest.mark.parametrize("azimuth", [30, 150, -160])
def test_a_turn_alone_resolves_front_and_back_for_good(azimuth):
    tracks = track([[azimuth]] * 40, np.r_[0, 0, -20, np.full(37, -40)], doubt=0.5)
    assert tracks[1][0].mirror_probability == pytest.approx(0.5)
    assert angle_between(tracks[-1][0].world_azimuth, azimuth) < 3 and tracks[-1][0].mirror_probability < 0.1


def test_mld_puts_the_nose_between_two_sources():
    noses = np.arange(-90.0, 91, 5)
    assert noses[lateral_spread(np.array([10.0, 70]), np.array([0.5, 0.5]), noses).argmax()] == 40


def active_ids(tracks):
    return {each.id for block in tracks for each in block if each.active}


def test_a_walker_who_turns_round_in_a_pause_keeps_her_id():
    there = [[angle] for angle in range(0, 50, 5)]
    tracks = track([*there, [], [], [], [25], [20], [15]])
    assert active_ids(tracks) == {1}
    assert tracks[-1][0].speed == pytest.approx(-10, abs=2)


def test_a_seated_talker_does_not_lose_her_id_to_the_neighbour_who_answers():
    tracks = track([[45]] * 10 + [[]] + [[20]] * 4 + [[45]])
    assert [active_ids(tracks[part]) for part in (slice(11), slice(11, 15), slice(15, 16))] == [{1}, {2}, {1}]


def test_a_faint_peak_where_a_walker_has_just_been_starts_no_source():
    walk = [[angle] for angle in range(-50, 0, 5)]
    assert active_ids(track([*walk, [0, (-20, 0.65)], [5]])) == {1}
    assert active_ids(track([*walk, [0, (-60, 0.65)], [5]])) == {1, 2}


def test_one_faint_peak_does_not_drag_a_source_away():
    (last,) = track([[30]] * 8 + [[(42, 0.5)]])[-1]
    assert last.active and last.world_azimuth == pytest.approx(30, abs=2)


@pytest.mark.parametrize("lag", [0.0, 0.7])
def test_ids_survive_a_crossing_in_which_the_localizer_holds_one_walker_back(lag):
    """As they near each other, one peak moves by only 1 - `lag` of its source's way; then the two merge."""
    heard = []
    for angle in np.arange(-48.0, 41, 4):
        held_back = angle - lag * max(0, angle + 24) * (angle < 0)
        heard.append([held_back, -angle] if abs(angle) > 8 else [-angle])
    tracks = track(heard)
    first, last = ({each.id: np.sign(each.world_azimuth) for each in tracks[index]} for index in (0, -1))
    assert last == {number: -side for number, side in first.items()}
