"""What the models' kernels ask of a GPU, at their real sizes, by ptxas's and the stand-in's counts."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import compiling
import networks
import pytest
from thunderc._compiler import find_compiler

pytestmark = pytest.mark.skipif("STANDIN_FAULTS" not in os.environ, reason="needs the stand-in")
PTXAS = shutil.which("ptxas", path=os.environ.get("CUDA_HOME", "/usr/local/cuda") + "/bin") or "ptxas"


def llama(width, length, slots):
    return networks.llama(networks.Llama(1, width, 4 * width, width // 64, width // 256, 512), length, slots)


def compile_model(folder, model, arguments, *flags):
    inputs = compiling.save(*networks.in_bf16(model, arguments), folder)
    return subprocess.check_output([find_compiler(), *inputs, "--target=cuda", *flags], text=True)


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda: llama(2048, 1, 1024), id="decode"),
        pytest.param(lambda: llama(2048, 512, 1024), id="prompt"),
        *(
            pytest.param(lambda name=name: networks.NETWORKS[name](layers=1), id=name)
            for name in ("bert_1", "bert_32", "vit_8", "resnet50_32")
        ),
    ],
)
def test_nothing_spills(make, tmp_path):
    targets = set()
    for module in re.split(r"(?m)^(?=\.version)", compile_model(tmp_path, *make(), "--emit=ptx"))[1:]:
        target = re.search(r"(?m)^\.target (\w+)", module)[1]
        (tmp_path / "module.ptx").write_text(module)
        command = [PTXAS, "-v", f"-arch={target}", tmp_path / "module.ptx", "-o", os.devnull]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        assert set(re.findall(r"(\d+) bytes (?:spill|stack frame)", report)) == {"0"}, report
        # These say that it had to repair or serialise a wgmma.
        assert "(C75" not in report, report
        targets.add(target)
    assert targets == {"sm_80", "sm_90a"}


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda: llama(256, 1, 256), id="decode"),
        pytest.param(lambda: llama(256, 64, 64), id="prompt"),
        pytest.param(
            lambda: networks.on_images(networks.Bottleneck(256, 64, 1), 1, 8, 256), id="convolutions"
        ),
    ],
)
def test_inner_loops_waste_no_transaction(make, tmp_path):
    sys.path.append(str(Path(__file__).parents[1] / "python"))
    from stand_in.transactions import read_profile

    compile_model(tmp_path, *make(), "-o", tmp_path / "model.so")
    command = [Path(find_compiler()).with_name("thunderc-run"), tmp_path / "model.so", "--random", "-q"]
    subprocess.run(command, env=os.environ | {"STANDIN_PROFILE": str(tmp_path / "profile")}, check=True)
    accesses = read_profile(tmp_path / "profile")
    inner = [each for each in accesses if each.text.startswith(("cp.async", "ldmatrix"))]
    # A product with a vector streams its matrix by plain loads.
    tiled = {each.kernel for each in inner}
    inner += [
        each
        for each in accesses
        if "_dot_" in each.kernel and each.kernel not in tiled and each.text.startswith("ld.global.v4")
    ]
    assert inner and [each for each in inner if each.waste > 1] == []
