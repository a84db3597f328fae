"""Fuzzes both parsers from ordinary files. For longer, run glu-fuzz-tensors on the same folder."""

# REQUIRES: sanitize, numpy, safetensors
# RUN: rm -rf %t && mkdir %t && %python %s %t
# RUN: glu-fuzz-tensors %t -seed=1 -runs=100000 -max_len=600 -artifact_prefix=%t/

import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

corpus = Path(sys.argv[1])
values = np.arange(6).reshape(1, 2, 3)
for index, dtype in enumerate(["?", "i1", ">i4", "u8", "f2", "<f4", ">f8", "V2"]):
    array = values.astype("u2").view(dtype) if dtype == "V2" else values.astype(dtype)
    np.save(corpus / f"{index}.npy", np.asfortranarray(array) if index % 2 else array)
with (corpus / "version3.npy").open("wb") as file:
    np.lib.format.write_array(file, np.array(1.5), version=(3, 0))
for dtype in ["bool", "uint8", "int64", "float16", "float64"]:
    tensors = {"a": values.astype(dtype), "b": np.zeros((0, 2), dtype)}
    save_file(tensors, corpus / f"{dtype}.safetensors", metadata={"note": '[{"'})
