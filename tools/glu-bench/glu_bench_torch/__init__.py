"""Times glu_mlir.torch inside pretrained models."""
