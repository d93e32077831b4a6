"""The targets that are exchange formats for serving platforms: ONNX and PMML."""
