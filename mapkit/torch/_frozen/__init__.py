"""The modules that `freeze` makes, from operations that both torch.export and ONNX have."""
