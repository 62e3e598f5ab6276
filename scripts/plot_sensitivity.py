"""Draw the known sounds that are found against the false urgent alerts, from the results of the study `sensitivity`.

python scripts/plot_sensitivity.py sensitivity-test/results.json docs/sensitivity.svg
"""

import json
import sys
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

results, picture = map(Path, sys.argv[1:])
rows = [row for row in json.loads(results.read_text("utf-8")) if row["scenes"] == "all"]
false_alerts = [row["false_urgent_an_hour"] for row in rows]
found = [row["found"] for row in rows]

figure = Figure(figsize=(6, 3.4), layout="constrained")
axes = figure.subplots()
axes.plot(false_alerts, found, "o-")
for row, point in zip(rows, zip(false_alerts, found, strict=True), strict=True):
    axes.annotate(row["condition"], point, xytext=(6, -12), textcoords="offset points")
axes.set_xlabel("False urgent alerts in an hour of other sounds")
axes.set_ylabel("Share of known sounds found")
axes.set_title("Each point is one --sensitivity")
axes.margins(0.08)
axes.grid(color="#ddd")
with mpl.rc_context({"svg.fonttype": "none"}):
    figure.savefig(picture, metadata={"Date": None, "Creator": None})
