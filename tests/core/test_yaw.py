import numpy as np
import pytest

from casa.errors import CasaError
from casa.spatial.yaw import read_yaw

SECONDS = np.arange(1_201) / 20
DEGREES = 40 * np.sin(SECONDS)


def log(header, times, angles):
    return "\n".join([header, *(f"{time:.4f},{angle:.6f}" for time, angle in zip(times, angles, strict=True))])


@pytest.mark.parametrize(
    "text",
    [
        "time,yaw\n0,170\n1.5,-160\n",
        "time,yaw (deg),yaw (rad)\n0,170,2.97\ntime,yaw (deg),yaw (rad)\n1.5,-160,-2.79",
        "\ufeffTime (s); Yaw [deg]\r\n\r\n0;170\r\n1,5;-160\r\n;\r\n",
        "Run 7\n\n# yaw\tnote\ttime\n170\ta\t0\n200°\tb\t1.5",
    ],
)
def test_yaw_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "yaw.csv").write_text(text, encoding="utf-8")
    assert read_yaw(tmp_path / "yaw.csv")(np.array([-1, 0.5, 9]))[0].tolist() == [170, 180, 200]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,angle\n0,1", "no header"),
        ("time,yaw\n0,left", "line 2: 'left' is not a number"),
        ("time,yaw\n#DIV/0!,1\n2,3", "line 2: '#DIV/0!' is not a number"),
        ("time,yaw (turns)\n0,1", "unit 'turns'"),
        (log("time,yaw", SECONDS * 1e3, DEGREES), "milliseconds"),
        ("time,yaw\n0,0\n60000,90", "milliseconds"),
        (log("time,yaw", SECONDS, np.radians(DEGREES)), "radians"),
        (log("time,yaw", SECONDS, np.radians(DEGREES % 360)), "radians"),
        (log("time,yaw", SECONDS[:60], DEGREES[:60]), "ends at 2.95 s, but the audio lasts 60 s"),
        ("time,yaw\n0,1,5", "more cells"),
        ("time,yaw\n1,0\n0,0", "line 3: the time"),
        ("time,yaw\n1767225600,0", "after the audio ends"),
    ],
    ids=lambda value: value[:30],
)
def test_an_unusable_yaw_table_says_why(tmp_path, text, message):
    (tmp_path / "yaw.csv").write_text(text)
    with pytest.raises(CasaError, match=message):
        read_yaw(tmp_path / "yaw.csv", duration=60)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (log("time (ms),yaw [rad]", SECONDS * 1e3, np.radians(DEGREES)), 40 * np.sin(2)),
        (log("time,yaw (deg)", SECONDS, 3 * np.sin(SECONDS)), 3 * np.sin(2)),
        (log("time,yaw", SECONDS[:-10], DEGREES[:-10]), 40 * np.sin(2)),
        (log("time,yaw", np.arange(6_000) / 2, np.arange(6_000)), 4),
        ("time,yaw (rad)\n0,3.0\n4,-3.0\n60,-3.0", 180),
        ("time,yaw\n0,-3\n2,3\n99999,3", 3),
        ("time,yaw\n0,90", 90),
    ],
    ids=["other units", "small turns", "nearly to the end", "a long log", "wrapped radians", "by hand", "constant"],
)
def test_honest_tables_are_read(tmp_path, text, expected):
    (tmp_path / "yaw.csv").write_text(text)
    assert read_yaw(tmp_path / "yaw.csv", duration=60)(np.array([2.0]))[0] == pytest.approx([expected], abs=1e-3)


def test_milliseconds_are_noticed_in_audio_of_unknown_length(tmp_path):
    (tmp_path / "yaw.csv").write_text(log("time,yaw", SECONDS * 1e3, DEGREES))
    with pytest.raises(CasaError, match="milliseconds"):
        read_yaw(tmp_path / "yaw.csv")


def test_a_trusted_table_may_turn_little_and_end_early(tmp_path):
    (tmp_path / "yaw.csv").write_text("time,yaw,base\n0,0,0\n1,1.5,0")
    assert read_yaw(tmp_path / "yaw.csv", duration=60, trusted=True)(np.array([30.0]))[0] == [1.5]
