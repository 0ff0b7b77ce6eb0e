"""The GPU kernel without a GPU: in Triton's interpreter, and through its compiler."""

import os
import subprocess
import sys
from importlib.util import find_spec

import pytest
import torch

from kgc_core.kernels.features import triton_works
from tests.helpers import ROOT

pytestmark = pytest.mark.skipif(not find_spec("triton"), reason="no Triton")

INTERPRETED = """
import torch
from kgc_core.kernels import gpu
from kgc_core.kernels.features import Features
torch.manual_seed(0)
table, n = torch.randn(131, 6), 140
table[130], table[7, 3] = table[0], torch.nan
rows, taps = torch.randint(4, (n,)), torch.randn(n, 3)
given, weights = torch.randn(n, 33), torch.randn(n)
sums = gpu.filter_sums(table, Features(rows, taps, given, weights).padded())
half = (table.unfold(1, 3, 1)[:, rows] * taps).sum(2)
expected = (half + given.T[:, None]).relu() @ weights
torch.testing.assert_close(sums, expected, rtol=1e-4, atol=1e-4, equal_nan=True)
assert torch.equal(sums[:, 0], sums[:, 130])
"""

COMPILED = """
import triton
from triton.backends.compiler import GPUTarget
from kgc_core.kernels import gpu
sizes = {"FEATURES": 5120, "QUERIES": gpu.QUERIES, "ENTITIES": gpu.ENTITIES, "BLOCK": gpu.BLOCK}
types = ["*fp32", "*i64", *["*fp32"] * 4, *["i32"] * 2, *["constexpr"] * 4]
signature = dict(zip(gpu.sum_features.arg_names, types))
source = triton.compiler.ASTSource(gpu.sum_features, signature, sizes)
assert triton.compile(source, GPUTarget("cuda", 90, 32)).asm["cubin"]
"""


@pytest.mark.parametrize("interpreted", [True, False])
def test_it_gives_the_formula_and_compiles_for_an_h100(interpreted, tmp_path):
    environment = {"TRITON_INTERPRET": str(int(interpreted)), "TRITON_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", INTERPRETED if interpreted else COMPILED]
    assert subprocess.run(command, cwd=ROOT, env=os.environ | environment).returncode == 0


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no cuda")
def test_it_runs_on_cuda():
    assert triton_works(torch.device("cuda:0"))
