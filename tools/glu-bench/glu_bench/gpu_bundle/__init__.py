"""Compiles kernels for `gpu` to run elsewhere. Run it with `tools/dev gpu-bundle`."""
