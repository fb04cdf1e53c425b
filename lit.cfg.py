"""Configures lit. Run it as `lit-22 test`, or on single files below test/."""

import os
import subprocess
from pathlib import Path

import lit.formats

root = Path(__file__).resolve().parent
build = Path(os.environ.get("THUNDERC_BUILD_DIR", root / "build"))
llvm_tools = subprocess.check_output(["llvm-config-22", "--bindir"], text=True).strip()

config.name = "thunderc"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".trace", ".test", ".json"]
config.excludes = ["Inputs", "python", "unit", "Races", "build", "examples", "benchmarks", "docs"]
config.test_source_root = str(root)
config.test_exec_root = str(build / "lit")
config.environment["PATH"] = os.pathsep.join([str(build / "bin"), llvm_tools, os.environ["PATH"]])
config.substitutions.append(("%root", str(root)))
