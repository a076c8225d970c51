"""How arrays come in and go out."""

import array
import gc

import numpy as np
import pytest

import gbcore as gb
from conftest import EXAMPLE, assert_same, need_gpu, to_numpy


class OnlyDLPack:
    def __init__(self, wrapped):
        self.wrapped = wrapped

    def __dlpack__(self, stream=None):  # an old producer: no max_version
        return self.wrapped.__dlpack__(stream=stream)

    def __dlpack_device__(self):
        return self.wrapped.__dlpack_device__()


@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "float32", "int64", "complex128"])
@pytest.mark.parametrize("shape", [(50,), (50, 7), (50, 2, 3), (50, 0)])
def test_gather_matches_numpy(backend, rng, dtype, shape):
    table = rng.integers(0, 99, shape).astype(dtype)
    ids = rng.integers(0, 50, 200)
    rows = gb.gather(backend.data(table), backend.ids(ids))
    assert_same(rows, table[ids])
    assert to_numpy(rows).dtype == dtype
    backend.check_result(rows)


def test_strided_tables_and_ids(backend, rng):
    if "gbcore" in (backend.ids_in, backend.data_in) or backend.data_in == "pinned":
        pytest.skip("these arrays are always packed")
    table = rng.random((40, 40))
    ids = rng.integers(0, 20, 30)
    for part in (np.s_[::2], np.s_[:, 3:9], np.s_[:, ::3], np.s_[:, 5]):
        assert_same(
            gb.gather(backend.data(table)[part], backend.ids(ids)[::2]), table[part][ids[::2]]
        )
    assert_same(gb.gather(backend.data(table).T, backend.ids(ids)), table.T[ids])


@pytest.mark.parametrize(
    "ids",
    [
        [2, 0],
        (np.int64(2), np.int64(0)),
        range(2, -1, -2),
        array.array("i", [2, 0]),
        array.array("q", [2, 0]),
        np.array([0, 2])[::-1],
        np.array([2, 0], ">i4"),
        np.frombuffer(b"\0" + np.array([2, 0]).tobytes(), np.int64, offset=1),
        OnlyDLPack(np.array([2, 0])),
        OnlyDLPack(np.array([2, 9, 0])[::2]),
    ],
)
def test_ids_in_any_host_form(ids):
    assert gb.gather(np.array([10, 11, 12]), ids).tolist() == [12, 10]


@pytest.mark.parametrize(
    ("ids", "error", "message"),
    [
        ([-1], IndexError, r"ids\[0\] = -1"),
        ([2**70], IndexError, "too large"),
        ([0.5], ValueError, "float64"),
        ([True], ValueError, "True entries"),
        (np.array([1], np.uint32), ValueError, "cast it"),
        (1, ValueError, "single value"),
        ("ab", ValueError, "the string"),
        (None, ValueError, "dtype"),
        ([[0], [1, 2]], ValueError, "not an array"),
    ],
)
def test_bad_ids_name_the_cause(ids, error, message):
    with pytest.raises(error, match=message) as caught:
        gb.gather(np.arange(3), ids)
    assert isinstance(caught.value, gb.Error)


def test_graph_borrows_its_arrays():
    indptr, indices = map(np.array, EXAMPLE)
    indices.flags.writeable = False
    g = gb.Graph(indptr, indices)
    assert g.indptr is indptr
    assert g.to("cpu").indices is indices
    del indptr, indices
    gc.collect()
    assert g.index_select([0]).indices.tolist() == [3, 1]


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_torch_bfloat16_gradients_and_lazy_views(device):
    torch = need_gpu("torch") if device == "cuda" else pytest.importorskip("torch")
    ids = torch.tensor([2, 0], device=device)
    table = torch.rand(3, 4, device=device, dtype=torch.bfloat16, requires_grad=True)
    assert torch.equal(gb.gather(table, ids), table[ids])
    conjugate = torch.rand(3, device=device, dtype=torch.complex64).conj()
    assert torch.equal(gb.gather(conjugate, ids), conjugate[ids].resolve_conj())


def test_thread_count_is_checked_and_changes_no_result(rng):
    table, ids = rng.random((1000, 64)), rng.integers(0, 1000, 50000)
    try:
        for threads in (1, 8):
            gb.set_num_threads(threads)
            assert gb.get_num_threads() == threads
            assert_same(gb.gather(table, ids), table[ids])
    finally:
        gb.set_num_threads(0)
    with pytest.raises(ValueError, match="at least 0"):
        gb.set_num_threads(-1)


def test_absent_gpu_is_an_error():
    with pytest.raises(gb.DeviceError):
        gb.Graph(*EXAMPLE).to("cuda:99")
    with pytest.raises(ValueError, match="'cpu', 'cuda' or 'cuda:N'"):
        gb.Graph(*EXAMPLE).to("gpu")


def test_pageable_data_with_gpu_ids_names_pin():
    need_gpu()
    ids = gb.to_device([0], "cuda")
    with pytest.raises(ValueError, match=r"pin\(\)"):
        gb.Graph(*EXAMPLE).index_select(ids)
    with pytest.raises(ValueError, match=r"pin\(\)"):
        gb.gather(np.arange(3), ids)


def test_pin_from_any_device():
    torch = need_gpu("torch")
    ids = torch.tensor([1], device="cuda")
    for options in ({}, {"indptr_device": None}):
        g = gb.Graph(*EXAMPLE).to("cuda").pin(**options)
        assert g.index_select(ids).indices.tolist() == [0, 2]
        assert g.index_select([1]).indices.tolist() == [0, 2]
    pinned = gb.pin(torch.arange(5, device="cuda"))
    assert pinned.is_pinned()
    assert gb.pin(pinned) is pinned
    assert gb.gather(torch.arange(5).pin_memory(), ids).tolist() == [1]


@pytest.mark.parametrize("module", ["torch", "cupy"])
def test_own_arrays_export_dlpack(module):
    framework = need_gpu(module)
    result = gb.gather(gb.to_device(np.eye(3), "cuda"), gb.to_device([2, 0], "cuda"))
    shared = framework.from_dlpack(result)
    del result
    gc.collect()
    assert_same(shared, np.eye(3)[[2, 0]])


def test_jax_arrays_get_a_finished_result(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jnp = need_gpu("jax.numpy")
    g = gb.Graph(*map(jnp.array, EXAMPLE))
    result = g.index_select(jnp.array([1, 0]))
    assert jnp.from_dlpack(result.indices).tolist() == [0, 2, 3, 1]


def test_host_results_reuse_memory_only_once_nothing_refers_to_it():
    table = np.arange(1 << 20).reshape(-1, 1024)
    gb.release_scratch()
    first = gb.gather(table, np.arange(512))
    address, part = first.ctypes.data, first[3, :2]
    del first
    second = gb.gather(table, np.arange(512, 1024))
    assert part.tolist() == [3072, 3073]
    del part
    assert gb.gather(table, np.arange(500)).ctypes.data == address != second.ctypes.data
