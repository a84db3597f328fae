import os
import platform
import shlex
import shutil
import subprocess
from pathlib import Path

import lit.formats

source = Path(config.glu_source_dir)
build = Path(config.glu_binary_dir)

config.name = "Glu"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".py", ".test"]
config.excludes = ["Inputs", "lit.cfg.py", "support"]
config.test_source_root = str(source / "test")
config.test_exec_root = str(build / "test")

# Model downloads need the user's proxy, certificate and cache settings.
config.environment = dict(os.environ)
config.environment["PATH"] = os.pathsep.join(
    [str(build / "bin"), config.llvm_tools_dir, os.environ["PATH"]]
)
config.environment["PYTHONPATH"] = os.pathsep.join(
    [str(source / "test"), str(source / "tools" / "glu-survey"), str(build / "python")]
)
config.environment["GLU_CACHE_DIR"] = str(build / "test" / "kernels")
config.substitutions.append(("%{build}", shlex.quote(str(build))))
config.substitutions.append(("%{llvm_libs}", shlex.quote(config.llvm_libs_dir)))
config.substitutions.append(("%cxx", shlex.quote(config.cxx_compiler)))
config.substitutions.append(("%python", shlex.quote(config.python)))
config.substitutions.append(("%{source}", shlex.quote(str(source))))
config.substitutions.append(("%{tools}", shlex.quote(str(build / "bin"))))

stand_in = build / "test" / "StandIn"
config.substitutions.append(("%{stand-in}", f"env LD_LIBRARY_PATH={shlex.quote(str(stand_in))}"))
if (stand_in / "libcuda.so.1").exists():
    config.available_features.add("cuda-stand-in")

if config.sanitize:
    config.available_features.add("sanitize")
    # The packaged MLIR is not instrumented: it reuses memory that inlined code has poisoned.
    config.environment["ASAN_OPTIONS"] = "allow_user_poisoning=0:detect_container_overflow=0"

# A test names the Python packages that it needs under REQUIRES.
PACKAGES = [
    "diffusers",
    "gguf",
    "jax",
    "matplotlib",
    "ml_dtypes",
    "numpy",
    "peft",
    "safetensors",
    "timm",
    "torch",
    "torch_mlir",
    "tqdm",
    "transformers",
    "triton",
]
LIST_INSTALLED = "import importlib.util as u, sys; print(*filter(u.find_spec, sys.argv[1:]))"
config.available_features.update(
    subprocess.check_output([config.python, "-c", LIST_INSTALLED, *PACKAGES], text=True).split()
)

if any(build.glob("python/glu_mlir/_native*.so")):
    config.available_features.add("glu_mlir")

# Triton's wheel has NVIDIA's assembler and math library; this lays them out as a toolkit.
if "triton" in config.available_features:
    FIND_TRITON = "import importlib.util as u; print(u.find_spec('triton').origin, end='')"
    triton = Path(subprocess.check_output([config.python, "-c", FIND_TRITON], text=True)).parent
    toolkit = build / "test" / "cuda"
    for link, target in [("bin", "bin"), ("nvvm/libdevice", "lib")]:
        (toolkit / link).parent.mkdir(parents=True, exist_ok=True)
        (toolkit / link).unlink(missing_ok=True)
        (toolkit / link).symlink_to(triton / "backends" / "nvidia" / target)
    config.environment["CUDA_ROOT"] = str(toolkit)
    config.environment["PATH"] = os.pathsep.join([str(toolkit / "bin"), config.environment["PATH"]])

if shutil.which("clang", path=config.environment["PATH"]):
    config.available_features.add("clang")
    if shutil.which("qemu-aarch64") and Path("/usr/aarch64-linux-gnu/lib/libc.a").exists():
        config.available_features.add("aarch64-emulation")
    if shutil.which("qemu-x86_64") and platform.machine() == "x86_64":
        config.available_features.add("x86-emulation")
