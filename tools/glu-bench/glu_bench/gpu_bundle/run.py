"""Checks and times the kernels of this bundle; see `python run.py --help`."""

from glu_bench.gpu.main import main

if __name__ == "__main__":
    main()
