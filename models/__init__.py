"""Networks, their training and evaluation, and the shipped ONNX files."""
