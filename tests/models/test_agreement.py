import math

import numpy as np
import pytest

from casa.errors import CasaError
from casa.models.evaluation.agreement import Rules, score_annotation, score_by_class
from casa.models.evaluation.annotations import Annotation, Place, Span, read_annotation
from casa.models.evaluation.class_maps import load_class_map
from casa.models.evaluation.measures import MEASURES, OF_PLACES, OF_RECORDINGS, OF_SPANS

NAMES = ["alarm", "dog", "knock"]


def figures(tally, names):
    return [(MEASURES | OF_RECORDINGS)[name](tally) for name in names]


def random_spans(rng):
    """A truth, and an answer that misses, invents, misnames and mistimes events."""
    onsets = rng.uniform(1, 60, 40).round(1)
    true = [Span(onset, onset + rng.uniform(0.1, 3), str(rng.choice(NAMES))) for onset in onsets.tolist()]
    said = [Span(onset, onset + 1, str(rng.choice(NAMES))) for onset in rng.uniform(0, 70, 8).tolist()]
    for onset, offset, name in true[5:]:
        onset += rng.choice([0, 0.2, -0.5, rng.uniform(-0.7, 0.7)])
        offset = max(onset + 0.05, offset + rng.normal(0, 0.3))
        said.append(Span(onset, offset, name if rng.random() < 0.8 else str(rng.choice(NAMES))))
    return sorted(true), sorted(said)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("rules", [Rules(), Rules(segment=0.3, collar=0.2, offsets=0.2)])
def test_segments_and_events_agree_with_sed_eval(sed_eval, seed, rules):
    spans = random_spans(np.random.default_rng(seed))
    lists = [[{"onset": onset, "offset": offset, "event_label": name} for onset, offset, name in own] for own in spans]
    offsets = {"evaluate_offset": rules.offsets is not None, "percentage_of_length": rules.offsets or 0.5}
    segments = sed_eval.sound_event.SegmentBasedMetrics(NAMES, time_resolution=rules.segment).evaluate(*lists)
    events = sed_eval.sound_event.EventBasedMetrics(NAMES, t_collar=rules.collar, **offsets).evaluate(*lists)
    for name, tally in score_by_class(*map(Annotation, spans), rules).items():
        parts = [each.results_overall_metrics() for each in (segments, events)]
        if name:
            parts = [each.results_class_wise_metrics()[name] for each in (segments, events)]
        expected = [part[measure][measure] for part in parts for measure in ("f_measure", "error_rate")]
        assert figures(tally, OF_SPANS) == pytest.approx(expected), name


def placed(*rows, **more):
    return Annotation([], [Place(frame, name, 0, *direction) for frame, name, *direction in rows], **more)


def test_dcases_measures_by_hand():
    """Frame 0 pairs the dogs crosswise, with errors of 10 and 20 across the seam. Frame 1 has a dog 30° off, a missed
    one and a false knock. Frame 2 has a right knock and a second one, and frame 3 a missed knock."""
    true = placed((0, "dog", 0), (0, "dog", 170), (1, "dog", 0), (1, "dog", 170), (2, "knock", 90), (3, "knock", 90))
    said = placed((0, "dog", -170), (0, "dog", 10), (1, "dog", 30), (1, "knock", 0), (2, "knock", 86), (2, "knock", 0))
    tallies = score_by_class(true, said, Rules())
    dog_f = 2 / (2 + 1 + 0.5 * (0 + 1))  # TP / (TP + spatial FP + (other FP + FN) / 2)
    knock_f = 1 / (1 + 0 + 0.5 * (2 + 1))
    assert figures(tallies["dog"], OF_PLACES) == pytest.approx([dog_f, 1 / 4, 60 / 3, 3 / 4])
    assert figures(tallies["knock"], OF_PLACES) == pytest.approx([knock_f, 3 / 2, 4, 1 / 2])
    errors = 0 + 2 + 1 + 1  # for each frame, the larger of FN and FP
    assert figures(tallies[None], OF_PLACES) == pytest.approx([(dog_f + knock_f) / 2, errors / 6, 12, 5 / 8])


@pytest.mark.parametrize(
    ("angles", "folded", "error"),
    [(None, False, math.degrees(math.acos(-1 / 8))), ("azimuth", False, 120), ("lateral", False, 0), (None, True, 0)],
)
def test_angles(angles, folded, error):
    true, said = placed((0, "dog", 30, 0), is_folded=folded), placed((0, "dog", 150, math.degrees(math.acos(1 / 4))))
    tally = score_annotation(true, said, Rules(angles=angles))
    assert figures(tally, ["localization_error"]) == pytest.approx([error], abs=1e-3)


def test_events_are_joined_on_request():
    barks, whole = Annotation([Span(1, 1.2, "dog"), Span(2, 2.2, "dog")]), Annotation([Span(1, 2.5, "dog")])
    scores = [figures(score_annotation(barks, whole, Rules(join=join)), ["event_f"]) for join in (None, 1)]
    assert scores == [[2 / 3], [1]]


def read(tmp_path, text, **more):
    (tmp_path / "take.csv").write_text(text, "utf-8", newline="")
    return read_annotation([tmp_path / "take.csv"], **more)


@pytest.mark.parametrize(
    "text",
    [
        "3,1,0,30,0\n4,1,0,30,0\n",
        "3,1,0,30,0,250\r\n4,1,0,30,0,250\r\n\r\n",
        "frame,class,source,azimuth,distance,onscreen\n3,1,0,30,250,1\n4,1,0,30,250,0\n",
        "frame,class,azimuth,elevation\n3,1,30,0\n4,1,30,0\n",
        "3,1,0,0.8660254,0.5,0.0\n4,1,0,0.4330127,0.25,0.0\n",
        "3,1,0,0.8660254,0.5,0,2.5\n4,1,0,0.8660254,0.5,0,2.5\n",
        "sound_event_recording,start_time,end_time,ele,azi,dist\n1,0.3,0.5,0,30,2\n",
        "\ufeffTake 1, of 12.03.2024;;\n;;\nClass;Frame;Azimuth (deg);\n1;3;30,0;\n1,0;4;30;\n",
        "3, 1, 0, 30.0, 0\n4, 1, 0, 30.0, 0",
    ],
)
def test_each_years_table(tmp_path, text):
    annotation = read(tmp_path, text)
    assert annotation.spans == [(0.3, 0.5, "1")] and annotation.is_folded == ("onscreen" in text)
    assert annotation.places == [(frame, "1", 0, pytest.approx(30), 0) for frame in (3, 4)]


@pytest.mark.parametrize(
    "text",
    [
        "0.5\t1.25\tFemale speech\n\\\t100\t3000\n2\t3\tdog\n",
        "0,5\t1,25\tfemale_speech\n2,0\t3,0\tdog",
        "0.5 1.25 female speech\n2 3 dog\n",
        "0.5,1.25,female speech\n2,3,dog\n",
        "a.wav\tstreet\t0.5\t1.25\tfemale speech\tmixture\na.wav\tstreet\t2\t3\tdog\tmixture\n",
        "filename\tonset\toffset\tevent_label\na.wav\t0.5\t1.25\tFemale_speech\na.wav\t2\t3\tDog\n",
        "label,onset,offset,world_azimuth,source\nfemale_speech,0.5,1.25,40,1\ndog,2,3,,\n",
    ],
)
def test_labels(tmp_path, text):
    assert read(tmp_path, text) == Annotation([Span(0.5, 1.25, "female_speech"), Span(2, 3, "dog")])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "names no events"),
        ("\n,,\n# nothing\n", "names no events"),
        ("frame,class,source,azimuth,distance,onscreen\n", "names no events"),
        ("the dog barks\n", "line 1: needs onset"),
        ("0.5\t1.25\n", "line 1: needs onset"),
        ("1\tx\tdog\n2\t3\tdog\n", "line 1: needs onset"),
        ("n/a\t1\tdog\n2\t3\tdog\n", "line 1: needs onset"),
        ("#DIV/0!,1,0,30,0\n4,1,0,30,0\n", "line 1: needs onset"),
        ("1\t2\tdog\0\n", "control characters"),
        ("0,5,1,25,dog\n", "line 1: needs onset"),
        ("1\t2\tdog\n3\t3\tdog\n", "line 2: needs an onset and a later offset"),
        ("1\t2\tdog\n3\t4\t\n", "line 2: needs an onset, an offset and a label"),
        ("1\tinf\tdog\n", "offset must be a number from 0 to 86400"),
        ("onset (ms),offset (ms),label\n500,900,dog\n", "give seconds"),
        ("filename,onset,offset,label\na,1,2,dog\nb,1,2,dog\n", "several recordings"),
        ("3,1,30,0\n", "frames of 20 ms"),
        ("3,1,0,30,0\n4,1,0,30,5,0\n", "line 2: has 6 columns"),
        ("3.5,1,0,30,0\n", "whole number"),
        ("3,1,0,30,250,1\n", "elevation must be"),
    ],
)
def test_what_is_not_an_annotation_is_refused(tmp_path, text, message):
    with pytest.raises(CasaError, match=message):
        read(tmp_path, text)


def test_no_events_must_be_said_except_by_a_system(tmp_path):
    assert read(tmp_path, "No events\n") == read(tmp_path, "", may_be_empty=True) == Annotation([], [])


def test_class_maps(tmp_path):
    years = [[load_class_map(f"DCASE{year}").class_of(str(each)) for each in (4, 11)] for year in (2020, 2021, 2024)]
    assert years == [["engine", "male_speech"], ["scream", "piano"], ["laughter", "bell"]]
    (tmp_path / "map.toml").write_text('speech = 0\nPet = [1, "dog", "Cat"]')
    classes = load_class_map(tmp_path / "map.toml")
    sounds = [("male_speech", None), ("1", None), (None, "meow"), ("dog", "speech"), ("alarm", "siren")]
    assert [classes.class_of(*each) for each in sounds] == ["speech", "pet", "pet", "pet", None]
