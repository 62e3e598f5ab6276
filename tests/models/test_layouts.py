import shutil
from collections import Counter

import numpy as np
import pytest
import soundfile

from casa.errors import CasaError
from casa.models.data.corpus import Data
from casa.models.data.layouts import read_sounds
from casa.sim.library import read_events
from casa.storage.tables import read_spans


def clips(folder, *names, rate=16_000, seconds=0.05):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        noise = np.random.default_rng(list(name.encode())).uniform(0.1, 0.5, (int(rate * seconds), 2))
        soundfile.write(folder / name, noise, rate)


def splits(folder):
    return {entry.path.relative_to(folder).as_posix(): entry.split for entry in read_sounds(folder)}


def test_class_folders_are_split_by_source_and_stay_so(tmp_path):
    speakers = [
        f"{label}/speaker {who}/{take}.wav" for label in ("Yes", "No way") for who in range(30) for take in "ab"
    ]
    clips(tmp_path, *speakers, *(f"doorBell/{index}.FLAC" for index in range(100)))
    shutil.copytree(tmp_path / "doorBell", tmp_path / "doorBell" / ".trash")
    for index in range(20):
        shutil.copy(tmp_path / "doorBell" / f"{index}.FLAC", tmp_path / "doorBell" / f"{index} copy.flac")
    before = splits(tmp_path)
    assert Counter(entry.label for entry in read_sounds(tmp_path)) == {"yes": 60, "no_way": 60, "door_bell": 120}
    assert len({(name.split("/")[1], before[name]) for name in speakers}) == 30
    assert all(before[f"doorBell/{index}.FLAC"] == before[f"doorBell/{index} copy.flac"] for index in range(20))
    assert 0.55 < Counter(before.values())["train"] / len(before) < 0.85
    clips(tmp_path, *(f"doorBell/new{index}.wav" for index in range(20)))
    assert before.items() <= splits(tmp_path).items()


@pytest.mark.parametrize("seed", range(12))
def test_a_small_class_is_trained_validated_and_tested(tmp_path, seed):
    clips(tmp_path, *(f"{count}/{seed}-{index}.wav" for count in (1, 2, 3, 5) for index in range(count)))
    found = {count: {split for name, split in splits(tmp_path).items() if name[0] == count} for count in "1235"}
    assert found["1"] == {"train"} and found["2"] == {"train", "valid"}
    assert found["3"] == found["5"] == {"train", "valid", "test"}


def test_split_folders_are_obeyed_and_checked(tmp_path):
    clips(tmp_path, "Test/dog/a.wav", *(f"Train/dog/{index}.wav" for index in range(9)))
    found = splits(tmp_path)
    assert found.pop("Test/dog/a.wav") == "test" and set(found.values()) == {"train", "valid"}
    shutil.copy(tmp_path / "Test/dog/a.wav", tmp_path / "Train/dog/b.wav")
    with pytest.raises(CasaError, match="a copy of it, is also in the split"):
        read_sounds(tmp_path)


def test_esc50(tmp_path):
    rows = [("1-7-A-0.wav", 1, "dog", 7), ("4-8-A-20.wav", 4, "crying_baby", 8), ("5-9-A-0.wav", 5, "dog", 9)]
    rows.append(("5-7-A-20.wav", 5, "crying_baby", 7))
    clips(tmp_path / "audio", *(row[0] for row in rows), rate=44_100)
    (tmp_path / "meta").mkdir()
    lines = [f"{name},{fold},0,{label},True,{source},A" for name, fold, label, source in rows]
    (tmp_path / "meta/esc50.csv").write_text("\n".join(["filename,fold,target,category,esc10,src_file,take", *lines]))
    assert list(splits(tmp_path).values()) == ["train", "valid", "test", "train"]
    with pytest.raises(CasaError, match="non_commercial = true"):
        Data(tmp_path).corpus("train", non_commercial=False)


@pytest.mark.parametrize("variant", ["", "_wo_timit"])
def test_nigens(tmp_path, variant):
    (tmp_path / "NIGENS_8-foldSplit_fold1.flist").write_text("femaleSpeech/timit.wav")
    folds = {1: "femaleSpeech/a.wav", 6: "maleScream/b.wav", 7: "general/c.wav", 8: "femaleScream/d.wav"}
    clips(tmp_path, *folds.values(), rate=44_100)
    for fold, name in folds.items():
        (tmp_path / f"NIGENS_8-foldSplit_fold{fold}{variant}.flist").write_text(f"{name}\n\n")
        if fold != 7:
            (tmp_path / f"{name}.txt").write_text("0.01\t0.04\n")
    found = [(entry.label, entry.split) for entry in read_sounds(tmp_path)]
    assert found == [("female_speech", "train"), ("scream", "valid"), ("general", "test"), ("scream", "test")]
    assert list(Data(tmp_path).corpus("test", classes=["female_scream"]).by_label) == ["general", "female_scream"]
    (tmp_path / "maleScream/b.wav.txt").unlink()
    with pytest.raises(CasaError, match=r"b\.wav\.txt is missing"):
        read_sounds(tmp_path)


def test_only_the_events_of_an_onset_file_sound(tmp_path):
    clips(tmp_path, "a.wav", seconds=4)
    (tmp_path / "a.txt").write_text("1\t1.5\tdog\n3\t3.25\tdog\n")
    sounding = read_events(tmp_path / "a.wav") != 0
    assert len(sounding) == 36_000 and sounding[:8_000].all() and sounding[32_000:].all() and sounding.sum() == 12_000
    for text, cause in (
        ("1000\t1500", "starts at 1000 s"),
        ("", "names no event"),
        ("2\t1", "line 1: .* later offset"),
    ):
        (tmp_path / "a.txt").write_text(text)
        with pytest.raises(CasaError, match=cause):
            read_events(tmp_path / "a.wav")


@pytest.mark.parametrize(
    "text",
    [
        "0.5\t1.25\n2\t3",
        "\ufeff0,5\t1,25\tdog\r\n\\\t100\t200\r\n\r\n2\t3\tdog\r\n",
        "Barks\nOnset (s);Offset (s)\n0,5;1,25\n;\n2;3\n",
        "label,offset,onset\ndog,1.25,0.5\ndog,3,2",
        '"0.5","1.25",big dog\n2, 3,dog 1 2',
        "# seconds\n  0.5   1.25 dog, far\n2 3 ",
        "0,5 1,25\n2 3",
        "0.5,1.25,dog; far\n2,3,a\tb",
    ],
)
def test_onset_files_as_people_save_them(tmp_path, text):
    (tmp_path / "a.txt").write_text(text, "utf-8")
    assert read_spans(tmp_path / "a.txt") == [(0.5, 1.25), (2, 3)]


@pytest.mark.parametrize(
    "text", ["0,5,1,25", "0.5", "0.5\t1\nabout 2\t3", "0:01\t0:02", "1\tnan", "n/a\t1\n2\t3", "\t1\n2\t3"]
)
def test_unclear_onset_files_name_the_line(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(CasaError, match=r"a\.txt, line \d"):
        read_spans(tmp_path / "a.txt")
