"""What runs on the GPU's machine. It needs only Python 3.10, PyTorch and the driver."""
