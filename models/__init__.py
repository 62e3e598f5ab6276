"""Networks, their training and evaluation, and the shipped ONNX files."""

from pathlib import Path

SHIPPED = Path(__file__).parent / "shipped"
