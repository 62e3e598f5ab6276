import json
import sys

import nbformat
import numpy as np
import pytest
import soxr
from conftest import ROOT
from conftest import casa as command
from jupyter_client import KernelManager
from matplotlib.figure import Figure
from nbclient import NotebookClient

import casa
from casa.launch.assembly.options import Options
from casa.launch.cli.plot import plot

RATE = 16_000
NOISE = np.random.default_rng(0).standard_normal((RATE, 2)) / 10


def test_a_tone_lies_at_its_time_frequency_and_ear():
    time = np.arange(int(1.23 * 44_100)) / 44_100
    burst = np.sin(2 * np.pi * 1000 * time) * (np.abs(time - 0.7) < 0.02)
    options = {"bands": 48, "lowest_hz": 200, "highest_hz": 3000, "window": 0.03, "hop": 0.007}
    ratemap = casa.represent(np.c_[0.1 * burst, burst], 44_100, "ratemap", **options)
    times, hertz, ears = (axis.values for axis in ratemap.axes.values())
    frame, band, ear = np.unravel_index(np.argmax(ratemap), ratemap.values.shape)
    assert (times[frame], hertz[band], ears[ear]) == (
        pytest.approx(0.715, abs=0.01),
        pytest.approx(1000, 0.03),
        "right",
    )
    assert (len(hertz), hertz[0], hertz[-1]) == (48, pytest.approx(200), pytest.approx(3000))
    np.testing.assert_allclose(times, np.arange(0.015, 1.23 - 0.015, 0.007))
    assert ratemap.at(ear="left").values.max() / ratemap.values.max() == pytest.approx(0.01, 1e-3)


@pytest.mark.parametrize("name", ["hair_cells", "ratemap", "onsets", "spectral_features", "ams", "cross_correlation"])
def test_no_frame_holds_padding(name):
    """So a longer signal only adds frames."""
    options = {} if name == "hair_cells" else {"window": 0.025, "hop": 0.01}
    short, long = (casa.represent(each, RATE, name, **options) for each in (NOISE[:10_123], NOISE))
    assert len(short.values) == (10_123 if name == "hair_cells" else (10_123 - 400) // 160 + 1)
    assert short.values.shape == tuple(len(axis.values) for axis in short.axes.values())
    np.testing.assert_array_equal(short, long.values[: len(short.values)])


def test_the_binaural_cues_have_their_units():
    ears = np.c_[NOISE[5:, 0], 0.5 * NOISE[:-5, 0]]
    itd, ild, correlation = (
        casa.represent(ears, RATE, name, hop=0.005) for name in ("ITD", "ild", "cross-correlation")
    )
    assert (np.median(itd), itd.unit) == (pytest.approx(-5 / RATE, abs=1e-5), "s")
    assert (np.median(ild), ild.unit) == (pytest.approx(-6.02, abs=0.1), "dB")
    assert correlation.axes["lag"].values[np.argmax(correlation.mean("time", "frequency"))] == -5 / RATE


def test_the_ams_of_one_ear_finds_the_modulation():
    time = np.arange(2 * RATE) / RATE
    tone = np.sin(2 * np.pi * 2000 * time) * (1 + np.sin(2 * np.pi * 32 * time))
    ams = casa.represent(tone / 4, RATE, "ams", bands=23, window=0.1, hop=0.03).mean("time").at(frequency=2000)
    band_passes = ams.at(modulation=(4, 256))
    assert list(ams.axes) == ["modulation"] and band_passes.axes["modulation"].values[np.argmax(band_passes)] == 32


def test_spectral_features_follow_the_range_of_the_bands():
    tone = np.sin(2 * np.pi * 1000 * np.arange(RATE) / RATE) / 2
    centroid = casa.represent(tone, RATE, "spectral_features", highest_hz=2000).at(feature="centroid", time=0.5)
    assert centroid.values == pytest.approx(0.5, abs=0.02)


def test_evidence_and_masks_show_the_sources(two_sounds):
    evidence = casa.represent(soxr.resample(two_sounds, RATE, 48_000), 48_000, "evidence").mean("time")
    for side, azimuth in (((0, 90), 40), ((-90, 0), -50)):
        half = evidence.at(azimuth=side)
        assert half.axes["azimuth"].values[np.argmax(half)] == pytest.approx(azimuth, abs=10)
    masks = casa.represent(two_sounds[:50_000], RATE, "masks")
    assert list(masks.axes) == ["time", "frequency", "source", "ear"] and len(masks.values) == 50_000 // 250 - 1
    assert masks.values.shape[2] >= 2 and 0.9 < masks.values.sum(axis=2).max() < 1.001


def test_saved_arrays_have_their_axes_and_equal_the_library(recording, two_sounds, tmp_path):
    (tmp_path / "fine.toml").write_text('extends = "default"\nsources.ratemap = { window = 0.03, hop = 0.007 }')
    names = "spectra cues hair_cells ratemap onsets spectral_features ams binaural evidence count masks"
    names += " streams mixture_scores stream_scores"
    list(casa.replay(recording, preset=tmp_path / "fine.toml", out=tmp_path / "run", save=names))
    for folder in (tmp_path / "run" / "arrays" / name for name in names.split()):
        fields = json.loads((folder / "axes.json").read_text())
        assert fields, folder
        for field, described in fields.items():
            shape = len(np.load(folder / "time.npy")), *(len(axis["values"]) for axis in described["axes"])
            assert np.load(folder / f"{field}.npy").shape == shape, (folder, field)
    ratemap = casa.represent(two_sounds, RATE, "ratemap", window=0.03, hop=0.007)
    np.testing.assert_array_equal(np.load(tmp_path / "run/arrays/ratemap/power.npy"), ratemap)
    np.testing.assert_array_equal(np.load(tmp_path / "run/arrays/ratemap/time.npy"), ratemap.axes["time"].values)


def test_a_fitted_stage_refuses_another_filterbank(recording, tmp_path):
    (tmp_path / "narrow.toml").write_text('extends = "thesis"\nsources.hair_cells = { highest_hz = 5000 }')
    with pytest.raises(casa.CasaError, match="needs bands from 80 to 8000 Hz"):
        list(casa.replay(recording, preset=tmp_path / "narrow.toml"))


@pytest.mark.parametrize(
    ("samples", "name", "options", "message"),
    [
        (NOISE, "mfcc", {}, "valid: hair_cells"),
        (NOISE.T, "ratemap", {}, "transpose"),
        (NOISE[:, 0], "itd", {}, "compares the ears"),
        (NOISE[:300], "ratemap", {}, "too short"),
        (NOISE[:0], "hair_cells", {}, "too short"),
        ("kitchen.wav", "ratemap", {}, "not a file"),
        (NOISE, "ratemap", {"window": 20}, "window"),
        (NOISE, "ratemap", {"hop": 0.05}, "longer than the window"),
        (NOISE, "ams", {"lowest_hz": 500, "highest_hz": 400}, "must be below"),
        (NOISE, "ratemap", {"highest_hz": 16_000}, "8000"),
        (NOISE, "masks", {"bands": 32}, "no option 'bands'"),
        (np.broadcast_to(NOISE[0], (3600 * RATE, 2)), "hair_cells", {}, "14 GB"),
    ],
)
def test_bad_requests(samples, name, options, message):
    with pytest.raises(casa.CasaError, match=message):
        casa.represent(samples, RATE, name, **options)


def test_a_plot_has_the_axes_and_units():
    itd = casa.represent(NOISE, RATE, "itd")
    (panel,) = itd.plot(Figure().subplots())
    assert (panel.get_xlabel(), panel.get_ylabel()) == ("Time (s)", "Frequency (Hz)")
    assert panel.images[0].colorbar.ax.get_ylabel() == "ITD (ms)" and panel.get_xlim() == pytest.approx((0.005, 0.995))
    np.testing.assert_allclose(panel.images[0].get_array(), 1e3 * itd.values.T)
    with pytest.raises(casa.CasaError, match="needs 2 panels"):
        casa.represent(NOISE, RATE, "ratemap").plot(panel)


def test_the_notebook_runs_and_draws(tmp_path):
    notebook = nbformat.read(ROOT / "examples" / "front_end.ipynb", as_version=4)
    kernel = KernelManager(transport="ipc", ip=str(tmp_path / "kernel"))
    kernel.kernel_spec.argv[0] = sys.executable
    NotebookClient(notebook, kernel, timeout=300, startup_timeout=300).execute(cleanup_kc=True)
    plots = [cell for cell in notebook.cells if ".plot(" in cell.source]
    pictures = [sum("image/png" in output.get("data", {}) for output in cell.outputs) for cell in plots]
    assert plots and pictures == [1] * len(plots)


def test_a_recording_and_its_session_are_plotted(recording, tmp_path):
    assert "wrote two sounds.png" in command("plot", recording, cwd=tmp_path).stderr
    assert (tmp_path / "two sounds.png").read_bytes().startswith(b"\x89PNG")
    moved = tmp_path / "$gone^.wav"
    moved.write_bytes(recording.read_bytes())
    list(casa.replay(moved, out=tmp_path / "$run^$"))
    for name in ("with sound.svg", "log alone.svg"):
        plot(tmp_path / "$run^$", tmp_path / name, Options())
        drawing = (tmp_path / name).read_text()
        assert all(f"<!-- {text} -->" in drawing for text in ("$run^$", "alarm", "female_speech", "left 90"))
        assert ("Frequency" in drawing) == moved.exists()
        moved.unlink(missing_ok=True)
    for name, message in (("log alone.svg", "never overwritten"), ("plot.docx", "must end in")):
        with pytest.raises(casa.CasaError, match=message):
            plot(recording, tmp_path / name, Options())
