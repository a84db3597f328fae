"""Times glu's kernels beside other libraries. Run it with `tools/dev bench`."""
