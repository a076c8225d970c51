import json
import struct
import warnings

import numpy as np
import pytest

import gbcore as gb
from conftest import assert_same

slow_files_allowed = pytest.mark.filterwarnings("ignore::gbcore.SlowFileWarning")


def assert_opens_as(path, wanted, **options):
    store = gb.open_features(path, **options)
    ids = np.arange(len(wanted))[::-1].repeat(2)
    assert (store.shape, store.dtype) == (wanted.shape, wanted.dtype.newbyteorder("="))
    assert_same(store[ids], wanted[ids])


def write_npy(path, header, data=b"", version=1):
    header = header.encode("latin1")
    length = struct.pack("<H" if version == 1 else "<I", len(header))
    path.write_bytes(b"\x93NUMPY" + bytes([version, 0]) + length + header + data)
    return path


@slow_files_allowed
@pytest.mark.parametrize("code", list("?" + np.typecodes["AllInteger"] + np.typecodes["AllFloat"]))
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("order", "CF")
def test_every_numeric_dtype_and_order(tmp_path, rng, code, byte_order, order):
    values = rng.integers(0, 100, (5, 3, 4)) + (0.5j if code in "FDG" else 0)
    array = np.array(values, np.dtype(code).newbyteorder(byte_order), order=order)
    np.save(tmp_path / "x.npy", array)
    assert_opens_as(tmp_path / "x.npy", array)


@slow_files_allowed
@pytest.mark.parametrize("engine", ["io_uring", "pread", "mmap"])
def test_slow_layouts_on_every_backend(backend, tmp_path, rng, engine):
    array = np.asfortranarray(rng.random((900, 5, 3)), ">f8")
    np.save(tmp_path / "x.npy", array)
    ids = rng.integers(0, 900, 700)
    store = gb.open_features(tmp_path / "x.npy", engine=engine, direct=True)
    assert_same(store[backend.ids(ids)], array[ids])


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(6,), (0, 3), (3, 0), (2, 1, 3, 1, 2)])
def test_npy_versions_and_shapes(tmp_path, rng, version, shape):
    array = rng.random(shape)
    with open(tmp_path / "named.fbin", "wb") as file:  # the magic counts, not the name
        np.lib.format.write_array(file, array, version)
    assert_opens_as(tmp_path / "named.fbin", array)


@pytest.mark.filterwarnings("ignore:Reading `.npy`")
@pytest.mark.parametrize(
    "header",
    [
        '{"shape":(2,3),"fortran_order":False,"descr":"<i2"}',
        "{u'descr': u'<i2', 'fortran_order': False, 'shape': (2L, 3L), }\n",
        "  { 'descr' : 'int16' , # a comment\n 'fortran_order':(False), 'shape':(+0x2,0b1_1,)}\t\n",
        "{'descr': '=' \"h\", 'fortran_order': False, 'sh\\x61p\\145': (2, 3)}",
        "({'descr': '<f8', 'descr': (r'''short''', ()), 'fortran_order': False, 'shape': (2, 3)})",
    ],
)
def test_any_header_that_numpy_accepts(tmp_path, header):
    path = write_npy(tmp_path / "x.npy", header, bytes(range(15)))
    assert_opens_as(path, np.load(path), direct=True)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("[1]", "not a Python dict"),
        ("{'descr': '<i2'", "not a Python dict"),
        ("(" * 5000, "not a Python dict"),
        ("{'descr': '<i2', 'shape': (1,)}", "no 'fortran_order'"),
        ("{'descr': '<i2', 'fortran_order': 0, 'shape': (1,)}", "not a bool"),
        ("{'descr': '<i2', 'fortran_order': False, 'shape': (-1,)}", "other than a length"),
        ("{'descr': '<i3', 'fortran_order': False, 'shape': (1,)}", "unknown dtype"),
        ("{'descr': '<i2', 'fortran_order': False, 'shape': (9, 9)}", "truncated"),
        (f"{{'descr': '<i2', 'fortran_order': False, 'shape': {(2**40,) * 2}}}", "larger than any"),
    ],
)
def test_damaged_headers(tmp_path, header, message):
    with pytest.raises(gb.FileFormatError, match=message):
        gb.open_features(write_npy(tmp_path / "x.npy", header, bytes(8)))


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([{}, 1], object), "Python objects"),
        (np.zeros(2, "i4,f4"), "structured"),
        (np.array(["a"]), "strings"),
        (np.zeros(2, "M8[s]"), "dates"),
        (np.float32(1), "0-d"),
    ],
)
def test_arrays_without_numeric_rows(tmp_path, array, message):
    np.save(tmp_path / "x.npy", array)
    with pytest.raises(ValueError, match=message):
        gb.open_features(tmp_path / "x.npy")


def write_safetensors(path, **arrays):
    header, data = {"__metadata__": {"by": "a test"}}, b""
    for name, (dtype, array) in arrays.items():
        offsets = [len(data), len(data) + array.nbytes]
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": offsets}
        data += array.tobytes()
    encoded = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(encoded)) + encoded + data)
    return path


def write_vecs(path, array):
    path.write_bytes(b"".join(struct.pack("<i", len(row)) + row.tobytes() for row in array))


def write_bin(path, array):
    path.write_bytes(struct.pack("<II", *array.shape) + array.tobytes())


WRITERS = {
    "x.npy": ("float32", np.save),
    "x.npz": ("float32", np.savez),
    "deflated.npz": ("float32", np.savez_compressed),
    "x.safetensors": ("float32", lambda path, array: write_safetensors(path, x=("F32", array))),
    "x.fvecs": ("float32", write_vecs),
    "x.bvecs": ("uint8", write_vecs),
    "X.IVECS": ("int32", write_vecs),
    "x.fbin": ("float32", write_bin),
    "x.u8bin": ("uint8", write_bin),
    "x.i8bin": ("int8", write_bin),
    "x.ibin": ("int32", write_bin),
}


@slow_files_allowed
@pytest.mark.parametrize("name", WRITERS)
def test_each_format_whole_and_cut_short(tmp_path, rng, name):
    dtype, write = WRITERS[name]
    array = rng.integers(0, 100, (9, 5)).astype(dtype)
    path = tmp_path / name
    write(path, array)
    assert_opens_as(path, array, direct=True)
    whole = path.read_bytes()
    for size in (len(whole) - 1, len(whole) // 2 + 1, 11, 5):
        path.write_bytes(whole[:size])
        with pytest.raises(gb.FileFormatError, match="truncated"):
            gb.open_features(path)


def test_archive_members_by_name(tmp_path, rng):
    a, b, none = rng.random((4, 2, 3)), np.arange(7, dtype=np.int16), np.zeros((0, 2), np.int8)
    np.savez(tmp_path / "x.npz", a=a, b=b, none=none)
    write_safetensors(tmp_path / "x.st", a=("F64", a), none=("I8", none), b=("I16", b))
    for path in (tmp_path / "x.npz", tmp_path / "x.st"):
        for name, array in {"a": a, "b": b, "none": none}.items():
            assert_opens_as(path, array, name=name)
        with pytest.raises(ValueError, match=r"holds 3 arrays \('a', .*pass name="):
            gb.open_features(path)
        with pytest.raises(ValueError, match="none is named 'c'"):
            gb.open_features(path, name="c")


def test_bfloat16_rows_reach_torch(tmp_path):
    bits = (np.float32([[1, 2], [3, 4]]).view(np.uint32) >> 16).astype(np.uint16)
    store = gb.open_features(write_safetensors(tmp_path / "x.safetensors", x=("BF16", bits)))
    assert store.dtype == "bfloat16"
    torch = pytest.importorskip("torch")
    rows = store[torch.tensor([1])]
    assert (rows.dtype, rows.tolist()) == (torch.bfloat16, [[3, 4]])


def test_raw_rows(tmp_path, rng):
    records = rng.integers(0, 99, (6, 5), dtype=np.int16)
    path = tmp_path / "x.dat"
    records.tofile(path)
    assert_opens_as(path, records, dtype="int16", shape=(-1, 5))
    assert_opens_as(path, records[:4], dtype=np.int16, shape=(4, 5))
    strided = records[:, 1:].reshape(6, 2, 2)
    assert_opens_as(path, strided, dtype="i2", shape=(-1, 2, 2), offset=2, row_stride=10)
    for options, message in [
        ({}, "give their dtype and shape"),
        ({"dtype": "int16"}, "need a dtype and a shape"),
        ({"dtype": "int16", "shape": (-1, 7)}, "no whole number of rows"),
        ({"dtype": "int16", "shape": (7, 5)}, "its shape needs 70"),
        ({"dtype": ">i2", "shape": (-1, 5)}, "little-endian"),
    ]:
        with pytest.raises(ValueError, match=message):
            gb.open_features(path, **options)


@pytest.mark.parametrize(
    ("save", "array", "cause"),
    [
        (np.save, np.array([[1, 2], [3, 4]], order="F"), "Fortran"),
        (np.save, np.array([[1, 2]], ">i4"), "big-endian"),
        (np.savez_compressed, np.array([[1, 2]]), "compressed"),
    ],
)
def test_slow_files_warn_once_with_the_cure(tmp_path, save, array, cause):
    with open(tmp_path / "x", "wb") as file:
        save(file, array)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        store = gb.open_features(tmp_path / "x")
        assert store[0].tolist() == store[[0]][0].tolist() == [1, 2]
    (warning,) = caught
    assert cause in str(warning.message)
    assert "save_aligned" in str(warning.message)


def test_paths_that_are_not_feature_files(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"caf.\.npy"):
        gb.open_features(tmp_path / "café.npy")
    with pytest.raises(OSError, match="directory"):
        gb.open_features(tmp_path)
    (tmp_path / "empty.npy").touch()
    with pytest.raises(ValueError, match="is empty"):
        gb.open_features(tmp_path / "empty.npy")


@slow_files_allowed
def test_files_from_an_older_numpy(real_data):
    paths = sorted((real_data / "npy").glob("*.np?"))
    assert paths
    for path in paths:
        if path.suffix == ".npz":
            for name, array in np.load(path).items():
                assert_opens_as(path, array, name=name)
        elif "ragged" in path.name or "scalar" in path.name:
            with pytest.raises(ValueError, match="objects" if "ragged" in path.name else "0-d"):
                gb.open_features(path)
        else:
            assert_opens_as(path, np.load(path))


def test_real_vector_files(real_data):
    folder = real_data / "bigann10k"
    base = np.fromfile(folder / "base.u8bin", np.uint8, offset=8).reshape(-1, 128)
    assert_opens_as(folder / "base.u8bin", base)
    queries = np.fromfile(folder / "siftsmall_query.fvecs", np.float32).reshape(-1, 129)[:, 1:]
    assert_opens_as(folder / "siftsmall_query.fvecs", queries)
