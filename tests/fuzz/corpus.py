"""Whole files of each kind, from which the fuzzers start."""

import gzip
import io
import json
import struct
from pathlib import Path
from urllib.parse import quote

import numpy as np
import scipy.sparse

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
SEPARATOR = b"\xfe|\xfe"
EDGES = np.array([[0, 1, 2, 2], [1, 2, 0, 1]])
ROWS = np.arange(6, dtype=np.float32).reshape(3, 2)


def saved(save, *arrays, **named):
    save(file := io.BytesIO(), *arrays, **named)
    return file.getvalue()


GRAPHBOLT_FILES = {
    "e.csv": b"0,1\n1,2\n",
    "e.npy": saved(np.save, EDGES),
    "x.npy": saved(np.save, ROWS),
}
OGB_FILES = {
    "edge.csv": b"0,1\n1,2\n",
    "num-node-list.csv": b"3\n",
    "num-edge-list.csv": b"2\n",
    "node-feat.csv": b"0.5,1\n2,3\n4,5\n",
}
GRAPHBOLT = b"""graph:
  nodes: [{num: 3}]
  edges: [{format: csv, path: e.csv}]
feature_data:
  - {domain: node, name: x, format: numpy, path: x.npy}
tasks:
  - name: t
    train_set: [{data: [{name: seeds, format: numpy, path: e.npy}]}]
"""


SCHEMA = b"""nodes:
  a: {table: e.csv, key: 1, time_column: 2, foreign_keys: {2: b}}
  b: {num_nodes: 3, features: {x: x.npy}}
edges:
  - {table: e.npy, relation: [b, r, b]}
"""


def pack_members(archive):
    """Without a zip's checksums, which would stop every mutation."""
    with np.load(io.BytesIO(archive)) as members:
        parts = [(name.encode(), saved(np.save, array)) for name, array in members.items()]
    return SEPARATOR.join(part for member in parts for part in member)


def unpack_members(data):
    parts = data.split(SEPARATOR)
    pairs = zip(parts[::2], parts[1::2], strict=False)
    return {quote(name[:40]) + ".npy": content for name, content in pairs}


def feature_file():
    for array in (ROWS, np.asfortranarray(ROWS), ROWS.astype(">c8"), np.zeros((2, 0, 3), bool)):
        yield b"\0\0" + saved(np.save, array)
    header = b"{u'descr': ('<i' '\\x32', ()), 'shape': (0x2L, +1), # why\n 'fortran_order': False}"
    yield b"\1\0\x93NUMPY\3\0" + struct.pack("<I", len(header)) + header + bytes(4)
    yield b"\2\x0c" + 3 * struct.pack("<iff", 2, 1, 2)
    yield b"\3\x0c" + struct.pack("<II", 3, 2) + ROWS.tobytes()
    yield b"\x14\x0c" + ROWS.tobytes()


def index_file():
    yield (FIXTURES / "ivf-v1.gbi").read_bytes()[:-4]
    for metric, dtype, size in ((0, 12, 4), (1, 10, 2), (2, 2, 1), (0, 6, 1)):
        header = struct.pack("<8s4i5q", b"\x89GBINDEX", 1, 1, metric, dtype, 2, 2, 3, 3, 0)
        yield header + struct.pack("<2q4f3q", 2, 1, 0, 0, 1, 1, 0, 1, 2) + bytes(range(6 * size))


def archive():
    yield saved(np.savez, a=ROWS, b=EDGES)
    yield saved(np.savez_compressed, a=ROWS)
    header = json.dumps({"a": {"dtype": "F32", "shape": [3, 2], "data_offsets": [0, 24]}}).encode()
    yield struct.pack("<Q", len(header)) + header + ROWS.tobytes()


def manifest():
    for version in ("dataset-v1", "dataset-v2"):
        yield json.dumps(json.loads((FIXTURES / version / "manifest.json").read_text())).encode()


def text():
    yield b"\0\xef\xbb\xbf# note\nsrc,dst\r\n0,1\r\n\r\n1,2e0\r\n"
    yield b"\x41" + gzip.compress(b"10 20 0.5\n20\t-30 1 % note\n", mtime=0)
    yield '\6from;to\n"a;b";é\né;c\n'.encode()
    yield b"\3x,y\n0.5,1\ntrue,3\n"
    yield b"\3id;y\n1;0,5\n0;NA\n"
    yield b"\0%%MatrixMarket matrix coordinate real symmetric\n2 2 1\n2 1 0.5\n"
    yield b'\0{"src": 0, "dst": 1}\n'
    yield b"\x43id,split\n0,train\n1,test\n"
    yield b"\x83id,y,part\n1,cat,a\n0,dog,b\n"
    yield b"\xc3id,t\n1,2020-01-01\n0,2020-01-01 10:00:00.5\n"
    yield b"\xc00\tlikes\t1\t5\n1\thas\t0\t3\n"


def sources():
    yield b"f" + saved(np.save, EDGES)
    yield b"f" + saved(np.save, np.asfortranarray(EDGES.T.astype(">f8")))
    for layout in ("coo", "csr", "csc", "dia", "bsr"):
        matrix = scipy.sparse.coo_matrix((np.ones(4), tuple(EDGES))).asformat(layout)
        yield b"f" + (packed := saved(scipy.sparse.save_npz, matrix))
        yield b"z" + pack_members(packed)
    ogb = saved(np.savez, edge_index=EDGES, num_nodes_list=[3], num_edges_list=[4], node_feat=ROWS)
    yield b"b" + pack_members(ogb)
    yield b"g" + GRAPHBOLT
    yield b"g" + SCHEMA
    yield b"g" + GRAPHBOLT.replace(b"csv", b"npy").replace(b"format: npy", b"format: numpy")
    yield b"o" + SEPARATOR.join(OGB_FILES.values())


SEEDS = {f.__name__: f for f in (feature_file, index_file, archive, manifest, text, sources)}
