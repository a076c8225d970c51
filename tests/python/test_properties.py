"""Every operation against a plain reference, on seeded cases that vary id widths, sizes from empty
up, hubs, strides and alignments. A failure names its case."""

import numpy as np

import gbcore as gb
from conftest import assert_same, to_numpy

CASES = 40
ROW_DTYPES = ["bool", "int8", "int16", "float16", "float32", "int64", "complex128"]


class Case:
    def __init__(self, backend, number, folder):
        self.backend, self.folder = backend, folder
        self.rng = np.random.default_rng(number)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def size(self):
        return self.pick(0, 1, 2, 31, 33, 257, int(self.rng.integers(600)))

    def _shifted(self, place, array):
        """As a view that starts some elements into its allocation, and may have gaps."""
        if "gbcore" in (self.backend.ids_in, self.backend.data_in):
            return place(array)  # Its arrays have no slices.
        start, step = self.pick(0, 1, 3), self.pick(1, 1, 2)
        if array.ndim == 1:
            step = 1 if self.backend.data_in == "pinned" else step  # A copy would be pageable.
            where = np.s_[start : start + step * len(array) : step]
            whole = np.zeros(start + step * len(array), array.dtype)
        else:
            where = np.s_[:, start : start + array.shape[1]]
            whole = np.zeros((len(array), array.shape[1] + start + step - 1), array.dtype)
        whole[where] = array
        return place(whole)[where]

    def ids(self, values):
        return self.queries(np.asarray(values, self.pick(np.int32, np.int64)))

    def queries(self, array):
        return self._shifted(self.backend.ids, array)

    def data(self, array):
        return self._shifted(self.backend.data, array)

    def below(self, limit, count=None):
        count = self.size() if count is None else count
        return self.rng.integers(0, max(limit, 1), count if limit else 0)

    def rows(self, count):
        shape = (count, self.pick(1, 3, 16, 25, 130))
        return self.rng.integers(0, 100, shape).astype(self.pick(*ROW_DTYPES))

    def graph(self):
        """The graph, and its columns as lists of (source, edge id)."""
        nodes = self.size()
        degrees = self.rng.geometric(self.pick(0.1, 0.8), nodes) - 1
        degrees[self.below(nodes, 1)] = self.pick(0, 33, 2500)
        indptr = np.concatenate([[0], np.cumsum(degrees)])
        indices, edge_ids = self.below(nodes, indptr[-1]), self.rng.permutation(indptr[-1])
        arrays = [self.data(a.astype(self.pick("i4", "i8"))) for a in (indptr, indices, edge_ids)]
        if self.pick(True, False):
            arrays[2], edge_ids = None, np.arange(indptr[-1])
        edges = list(zip(indices.tolist(), edge_ids.tolist(), strict=True))
        graph = gb.Graph(arrays[0], arrays[1], edge_ids=arrays[2])
        return graph, [edges[indptr[v] : indptr[v + 1]] for v in range(nodes)]

    def vectors(self, *counts):
        """Small whole numbers, so that ties abound and the reference is exact."""
        dims, dtype = self.pick(1, 2, 17, 64, 300), self.pick("f4", "f2", "i1", "u1")
        return [self.rng.integers(0, 4, (count, dims)).astype(dtype) for count in counts]


def for_all_cases(check):
    def test(backend, tmp_path):
        for number in range(CASES):
            print("case", number)
            check(Case(backend, number, tmp_path))

    return test


def listed(array):
    return to_numpy(array).tolist()


def assert_columns(got, columns):
    assert listed(got.indptr) == [0, *np.cumsum([len(column) for column in columns]).tolist()]
    edges = list(zip(listed(got.indices), listed(got.edge_ids), strict=True))
    assert edges == [edge for column in columns for edge in column]


def first_places(nodes):
    return {node: place for place, node in reversed(list(enumerate(nodes)))}


@for_all_cases
def test_select_and_degrees(case):
    graph, columns = case.graph()
    nodes, payload = case.below(len(columns)), case.rows(graph.num_edges)
    got = graph.index_select(case.ids(nodes), edge_ids=True, edge_data=[case.data(payload)])
    assert_columns(got, [columns[v] for v in nodes])
    positions = first_places([edge_id for column in columns for _, edge_id in column])
    assert_same(got.edge_data[0], payload[[positions[e] for e in listed(got.edge_ids)]])
    assert listed(graph.in_degrees(case.ids(nodes))) == [len(columns[v]) for v in nodes]


@for_all_cases
def test_subgraph(case):
    graph, columns = case.graph()
    nodes = case.rng.permutation(len(columns))[: case.size()].tolist()
    place = first_places(nodes)
    wanted = [[(place[u], e) for u, e in columns[v] if u in place] for v in nodes]
    assert_columns(graph.subgraph(case.ids(nodes), edge_ids=True), wanted)


@for_all_cases
def test_from_edges_and_back(case):
    nodes = case.size()
    src = case.below(nodes, 8 * case.size())
    dst = case.below(min(nodes, case.pick(1, 1000)), len(src))
    graph = gb.Graph.from_edges(case.ids(src), case.ids(dst), num_nodes=nodes)
    assert_columns(graph, [[(src[e], e) for e in np.flatnonzero(dst == v)] for v in range(nodes)])
    assert_same(gb.indptr_to_coo(case.ids(to_numpy(graph.indptr))), np.sort(dst))


@for_all_cases
def test_relabel(case):
    limit = case.pick(1, 50, 2**31 - 1)
    seeds, ids = case.below(limit).tolist(), case.below(limit).tolist()
    nodes, local = gb.relabel(case.ids(seeds), case.ids(ids))
    wanted = seeds + [node for node in dict.fromkeys(ids) if node not in seeds]
    assert (listed(nodes), listed(local)) == (wanted, [wanted.index(node) for node in ids])


def assert_hop(columns, nodes, expanded, fanout, edges, replace=False):
    """`edges` are (source's place, destination's place, id). Returns the nodes that they reach."""
    assert [edge[1] for edge in edges] == sorted(edge[1] for edge in edges)
    drawn = {place: [] for place in expanded}
    for source, destination, edge_id in edges:
        drawn[destination].append((nodes[source], edge_id))
    for place, got in drawn.items():
        column = columns[nodes[place]]
        assert set(got) <= set(column)
        if fanout == -1:
            assert got == column
        elif replace:
            assert len(got) == (fanout if column else 0)
        else:
            assert len(got) == len(set(got)) == min(fanout, len(column))
    places = first_places(nodes)
    assert all(places[nodes[edge[0]]] == edge[0] for edge in edges)
    return [nodes[edge[0]] for edge in edges]


def assert_sample(columns, seeds, fanouts, got, replace=False):
    nodes, found = listed(got.n_id), list(seeds)
    edges = list(zip(*listed(got.edge_index), listed(got.e_id), strict=True))
    expanded = range(len(seeds))
    for hop, fanout in enumerate(fanouts):
        count = got.num_sampled_edges[hop]
        reached = assert_hop(columns, nodes, expanded, fanout, edges[:count], replace)
        known, edges = set(found), edges[count:]
        found += [node for node in dict.fromkeys(reached) if node not in known]
        expanded = range(expanded.stop, len(found))
        assert got.num_sampled_nodes[hop + 1] == len(expanded)
    assert (nodes, edges) == (found, [])


def random_fanouts(case):
    return [case.pick(-1, 0, 1, 5, 40) for _ in range(case.pick(1, 2, 3))]


@for_all_cases
def test_sample(case):
    graph, columns = case.graph()
    seeds, fanouts = case.below(len(columns), case.size() // 8).tolist(), random_fanouts(case)
    options = case.pick({}, {"replace": True}, {"method": "labor"})
    if case.pick(True, False):
        options["weights"] = case.data(case.rng.uniform(0.1, 2, graph.num_edges))
    got = graph.sample(case.ids(seeds), fanouts, seed=1, **options)
    assert_sample(columns, seeds, fanouts, got, "replace" in options)


@for_all_cases
def test_sample_blocks(case):
    graph, columns = case.graph()
    found, fanouts = case.below(len(columns), case.size() // 8).tolist(), random_fanouts(case)
    blocks = graph.sample_blocks(case.ids(found), fanouts, seed=1)
    for block, fanout in zip(blocks, fanouts, strict=True):
        destinations = np.repeat(range(len(found)), np.diff(to_numpy(block.indptr))).tolist()
        edges = list(zip(listed(block.indices), destinations, listed(block.edge_ids), strict=True))
        reached = assert_hop(columns, listed(block.src_nodes), range(len(found)), fanout, edges)
        known = set(found)
        found += [node for node in dict.fromkeys(reached) if node not in known]
        assert listed(block.src_nodes) == found


@for_all_cases
def test_negative_sample(case):
    graph, columns = case.graph()
    edges = {(u, v) for v, column in enumerate(columns) for u, _ in column}
    count = case.size() if len(edges) < len(columns) ** 2 else 0
    pairs = list(zip(*listed(graph.negative_sample(count, seed=1)), strict=True))
    assert len(pairs) == count
    assert all(pair not in edges and 0 <= min(pair) <= max(pair) < len(columns) for pair in pairs)


@for_all_cases
def test_gather(case):
    table = case.rows(case.size())
    ids = case.below(len(table))
    assert_same(gb.gather(case.data(table), case.ids(ids)), table[ids])


@for_all_cases
def test_store_reads(case):
    table, path = case.rows(case.size()), case.folder / "rows.npy"
    case.pick(np.save, gb.save_aligned)(path, table)
    on_gpu = case.backend.ids_in not in ("numpy", "torch")
    store = gb.open_features(
        path,
        engine=case.pick(None, "io_uring", "pread", "mmap"),
        direct=case.pick(True, False),
        cache_bytes=case.pick(0, 1, 3000),
        gpu_cache_bytes=case.pick(0, 1, 3000) * on_gpu,
    )
    for ids in (case.below(len(table)), np.sort(case.below(len(table)))):
        assert_same(store[case.ids(ids)], table[ids])
        assert_same(store.read_async(case.ids(ids)).wait(), table[ids])


def nearest(data, queries, k, metric, allowed):
    data, queries = data.astype(np.float64), queries.astype(np.float64)
    keys = -queries @ data.T
    if metric == "l2":
        keys = 2 * keys + (queries**2).sum(1)[:, None] + (data**2).sum(1)
    keys = np.hstack([np.where(allowed, keys, np.inf), np.full((len(queries), k), np.inf)])
    ids = np.argsort(keys, kind="stable")[:, :k]
    keys = np.take_along_axis(keys, ids, 1)
    return keys if metric == "l2" else -keys, np.where(np.isinf(keys), -1, ids)


@for_all_cases
def test_searches(case):
    data, queries = case.vectors(case.size(), case.size() // 4)
    k, metric = case.pick(1, 7, 70), case.pick("l2", "ip")
    allowed = case.rng.random(len(data)) < case.pick(0.1, 1)
    rows, asked = case.data(data), case.queries(queries)
    results = [
        gb.knn(rows, asked, k, metric=metric, allow=allowed),
        gb.FlatIndex(rows, metric=metric).search(asked, k, allow=allowed),
    ]
    if len(data):
        device = "cpu" if case.backend.ids_in in ("numpy", "torch") else "cuda"
        half, lists = len(data) // 2 + 1, min(len(data) // 2 + 1, 5)
        index = gb.IVFFlatIndex(case.data(data[:half]), lists, metric=metric, device=device)
        index.add(case.data(data[half:]))
        index.remove(case.ids(np.flatnonzero(~allowed)))
        results.append(index.search(asked, k, n_probes=lists))
    for got in results:
        for part, wanted in zip(got, nearest(data, queries, k, metric, allowed), strict=True):
            assert_same(part, wanted)


@for_all_cases
def test_knn_graph(case):
    (data,), k = case.vectors(case.size()), case.pick(1, 5, 40)
    batch = np.sort(case.below(case.pick(1, 4, 100), len(data)))
    allowed = (batch[:, None] == batch) & ~np.eye(len(data), dtype=bool)
    _, ids = nearest(data, data, k, "l2", allowed)
    graph = gb.knn_graph(case.queries(data), k, batch=case.ids(batch))
    assert_same(graph.indices, ids[ids >= 0])
    assert_same(graph.in_degrees(), (ids >= 0).sum(1))


@for_all_cases
def test_loader(case):
    graph, columns = case.graph()
    seeds, fanouts = case.below(len(columns), case.size() // 8), random_fanouts(case)
    table, size = case.rows(len(columns)), case.pick(7, 1000)
    features, positions = {"x": case.data(table)}, []
    for batch in gb.Loader(
        graph, case.ids(seeds), fanouts, batch_size=size, features=features, seed=1
    ):
        positions += listed(batch.input_id)
        assert_sample(columns, seeds[to_numpy(batch.input_id)].tolist(), fanouts, batch)
        assert_same(batch.features["x"], table[to_numpy(batch.n_id)])
    assert sorted(positions) == list(range(len(seeds)))
