"""Real PyTorch and JAX tensors. Opt in with `make test-torch`."""

import os
import subprocess
import sys

import numpy as np
import pytest
import seuil
from entry_points import ENTRY_POINTS
from flagging import TRUE_POSITIVE_COUNTERS
from strategies import B

pytestmark = pytest.mark.torch
torch = pytest.importorskip("torch")
Y, S = torch.tensor(B[0]), torch.tensor([0.125, 0.375, 0.625, 0.875])


@pytest.mark.parametrize("entry", ENTRY_POINTS)
@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32", "float64"])
@pytest.mark.parametrize("requires_grad", [False, True])
def test_tensors_match_lists(entry, dtype, requires_grad):
    proba = torch.stack([1 - S, S], dim=1).to(getattr(torch, dtype)).requires_grad_(requires_grad)
    expected = ENTRY_POINTS[entry](B[0], S.tolist())
    assert ENTRY_POINTS[entry](Y, proba[:, 1]) == expected
    assert ENTRY_POINTS[entry](Y.bool(), proba[:, 1:]) == expected


def test_bfloat16_is_converted_to_float32():
    assert seuil.sweep(Y, S.bfloat16()).thresholds.dtype == np.float32
    matrix = torch.stack([S, -S], dim=1).bfloat16().requires_grad_()
    assert seuil.sweep_columns(Y, matrix).roc_auc() == {0: 0.75, 1: 0.25}
    with pytest.raises(ValueError, match="NaN at row 0"):
        seuil.sweep(Y, (S * torch.nan).bfloat16())


def test_meta_tensor_raises():
    with pytest.raises(TypeError, match="holds no values"):
        seuil.sweep(Y, S.to("meta"))


@pytest.mark.parametrize("entry", TRUE_POSITIVE_COUNTERS)
@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
def test_threshold_comparison_matches_pytorch(entry, dtype):
    y, scores = [0, 1, 1, 1], torch.tensor([0.1, 0.7, 0.9, 0.3]).to(getattr(torch, dtype))
    for threshold in (0.7, 0.9, 0.3, 0.701, 0.71):
        assert TRUE_POSITIVE_COUNTERS[entry](y, scores, threshold) == (scores >= threshold).sum()


def test_counts_over_all_nonnegative_bfloat16_scores_match_pytorch():
    scores = torch.arange(0, 0x7F80, dtype=torch.int16).view(torch.bfloat16)
    thresholds = np.random.default_rng(0).lognormal(0, 20, 300)
    expected = [int((scores >= threshold).sum()) for threshold in thresholds.tolist()]
    assert seuil.sweep(np.ones(len(scores)), scores).at(thresholds).tp.tolist() == expected


@pytest.mark.parametrize("entry", ENTRY_POINTS)
@pytest.mark.parametrize(
    "convert",
    [
        lambda s: torch.complex(s, -s).conj().imag,
        lambda s: torch._neg_view(-s.bfloat16()),
        lambda s: s.to_sparse(),
        lambda s: s.to(torch.float8_e4m3fn),
        lambda s: s.to(torch.float8_e5m2),
        lambda s: list(s.bfloat16().requires_grad_()),
        torch.nn.Parameter,
    ],
)
def test_special_tensor_representations_match_dense_tensor(entry, convert):
    assert ENTRY_POINTS[entry](Y, convert(S)) == ENTRY_POINTS[entry](Y, S)


def test_negated_view_is_accepted_and_complex_tensor_raises():
    matrix = torch.stack([S, -S], dim=1)
    negated = torch.complex(matrix, -matrix).conj().imag
    assert seuil.sweep_columns(Y, negated).roc_auc() == {0: 0.75, 1: 0.25}
    with pytest.raises(TypeError, match="must hold real numbers"):
        seuil.sweep(Y, torch.complex(S, S).conj())


@pytest.mark.filterwarnings("ignore:.*prototype")
def test_masked_and_nested_tensors_raise():
    with pytest.raises(ValueError, match="masked value at row 0"):
        seuil.sweep(Y, torch.masked.masked_tensor(S, S > 0.2))
    with pytest.raises(TypeError, match="y_score is a tensor that could not be read"):
        seuil.sweep(Y, torch.nested.nested_tensor([S, S[:2]]))


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_scalar_options_accept_tensors(dtype):
    half = torch.tensor(0.5, dtype=getattr(torch, dtype), requires_grad=True)
    curve = seuil.sweep(Y, S)
    assert curve.at(half) == seuil.confusion_at(Y, S, half) == curve.at(0.5)
    assert curve.at([half, half]) == curve.at(half.repeat(2)) == curve.at([0.5, 0.5])
    assert curve.best(seuil.Cost(fn=half, fp=1)) == curve.best(seuil.Cost(fn=0.5, fp=1))
    assert seuil.roc_auc(Y + 1, S, pos_label=torch.tensor(2)) == 0.75


JAX_SCRIPT = """
import jax, jax.numpy as jnp, seuil
from jax.sharding import Mesh, NamedSharding, PartitionSpec
sharding = NamedSharding(Mesh(jax.devices(), "rows"), PartitionSpec("rows"))
y = jax.device_put(jnp.array([0, 1, 0, 1]), sharding)
for dtype in (jnp.float32, jnp.bfloat16, jnp.float8_e4m3fn):
    scores = jnp.array([0.1, 0.4, 0.6, 0.7], dtype)
    for array in (scores, jax.device_put(scores, sharding)):
        curve = seuil.sweep(y, array)
        assert curve.roc_auc() == 0.75
        assert curve.at(0.7).tp == curve.at(array[3]).tp == (array >= 0.7).sum() == 1
print(len(y.devices()))
"""


def test_jax_arrays_sharded_over_two_devices_are_accepted():
    pytest.importorskip("jax")
    environment = {**os.environ, "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    assert (
        subprocess.check_output([sys.executable, "-c", JAX_SCRIPT], env=environment, text=True)
        == "2\n"
    )
