"""The workers of the peers that are driven from Python, each run as `python -m`."""
