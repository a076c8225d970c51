"""Random typed, timed graphs, and a plain reading of what their samples must be."""

from dataclasses import dataclass, field

import numpy as np

import gbcore as gb
from conftest import to_numpy


@dataclass
class World:
    counts: dict
    edges: dict  # by relation: sources and destinations, by edge id
    node_time: dict = field(default_factory=dict)
    edge_time: dict = field(default_factory=dict)

    @classmethod
    def random(cls, rng, types=3, relations=6, timed=False, nodes=30, edges=150):
        counts = {f"t{t}": int(rng.integers(1, nodes)) for t in range(types)} | {"none": 0}
        world = cls(counts, {})
        for r in range(relations):
            src, dst = (f"t{t}" for t in rng.integers(0, types, 2))
            size = 0 if r == 1 else rng.integers(0, edges)
            hubs = (rng.random(size) ** 3 * counts[dst]).astype(np.int64)
            world.edges[src, f"r{r}", dst] = (rng.integers(0, counts[src], size), hubs)
            if timed and r % 3:
                world.edge_time[src, f"r{r}", dst] = rng.integers(-10, 10, size)
        world.edges["none", "from", "t0"] = world.edges["t0", "to", "none"] = np.zeros((2, 0), int)
        if timed:
            world.node_time["t1"] = rng.integers(-10, 5, counts["t1"])
        return world

    def graph(self, backend=None):
        place = backend.data if backend and backend.data_in != "pinned" else np.asarray
        edges = {relation: tuple(map(place, ends)) for relation, ends in self.edges.items()}
        graph = gb.TypedGraph.from_edges(edges, num_nodes=self.counts)
        if backend and backend.data_in == "pinned":
            graph = graph.pin()
        if self.node_time or self.edge_time:
            return graph.with_time(node_time=self.node_time, edge_time=self.edge_time)
        return graph

    def time_of(self, relation, edge):
        own = [self.edge_time[relation][edge]] if relation in self.edge_time else []
        if relation[0] in self.node_time:
            own.append(self.node_time[relation[0]][self.edges[relation][0][edge]])
        return max(map(int, own), default=None)

    def seen(self, relation, node, now, strict=False, window=None):
        """Edge ids, in stored order."""
        found = []
        for edge in np.flatnonzero(self.edges[relation][1] == node).tolist():
            time = self.time_of(relation, edge)
            if time is None or (time + strict <= now and (window is None or now - time <= window)):
                found.append((time or 0, edge))
        return [edge for _, edge in sorted(found)]

    def check(self, got, seeds, fanouts, blocks=False, absent=None, **options):
        """`got` is a sample as `as_lists` gives it. Picks are checked, and then followed."""
        time, replace = options.get("time"), options.get("replace")
        horizon = {name: options[name] for name in ("strict", "window") if name in options}
        disjoint = options.get("disjoint") or time is not None
        keys, times = {name: [] for name in self.counts}, []
        for name, nodes in seeds.items():
            keys[name] = [(len(times) + i if disjoint else 0, v) for i, v in enumerate(nodes)]
            times += [0] * len(nodes) if time is None else list(map(int, time[name]))
        per_hop = {name: [len(own)] for name, own in keys.items()}
        if not isinstance(fanouts, dict):
            fanouts = dict.fromkeys(self.edges, fanouts)
        for hop in range(len(next(iter(fanouts.values())))):
            ends = {name: len(own) for name, own in keys.items()}
            for relation, (sources, _) in self.edges.items():
                src, _, dst = relation
                picked, fanout = got["edges"][relation][hop], fanouts[relation][hop]
                wanted = []
                for place in range(0 if blocks else ends[dst] - per_hop[dst][-1], ends[dst]):
                    tree, node = keys[dst][place]
                    present = self.seen(relation, node, times[tree], **horizon)
                    present = [e for e in present if e not in (absent or {}).get(relation, ())]
                    own = [edge for _, to, edge in picked if to == place]
                    has_time = relation in self.edge_time or src in self.node_time
                    if fanout < 0:
                        assert own == present
                    elif options.get("method") == "last" and has_time:
                        assert own == present[max(len(present) - fanout, 0) :]
                    elif replace:
                        assert len(own) == fanout * bool(present)
                        assert set(own) <= set(present)
                    else:
                        assert len(own) == len(set(own) & set(present)) == min(fanout, len(present))
                    for edge in own:
                        if (tree, sources[edge]) not in keys[src]:
                            keys[src].append((tree, sources[edge]))
                        wanted.append((keys[src].index((tree, sources[edge])), place, edge))
                assert picked == wanted
            for name, own in keys.items():
                per_hop[name].append(len(own) - ends[name])
        for name, own in keys.items():
            if name in got["nodes"]:
                assert got["nodes"][name] == [node for _, node in own]
                assert got["trees"][name] == ([tree for tree, _ in own] if disjoint else None)
        assert blocks or got["per_hop"] == per_hop


def listed(array):
    return None if array is None else to_numpy(array).tolist()


def as_lists(result):
    """A typed sample, batch or list of blocks. An edge is (source, destination, id)."""
    if isinstance(result, list):
        edges = {relation: [] for relation in result[0]}
        for hop in result:
            for relation, block in hop.items():
                assert len(block.dst_nodes) == block.num_dst == len(block.indptr) - 1
                columns = np.repeat(np.arange(block.num_dst), np.diff(listed(block.indptr)))
                ends = (listed(block.indices), columns.tolist(), listed(block.edge_ids))
                edges[relation].append(list(zip(*ends, strict=True)))
        last = {src: block for (src, _, _), block in result[-1].items()}
        return {
            "edges": edges,
            "nodes": {name: listed(block.src_nodes) for name, block in last.items()},
            "trees": {name: listed(block.batch) for name, block in last.items()},
        }
    edges = {}
    for relation, counts in result.num_sampled_edges.items():
        flat = list(
            zip(*listed(result.edge_index[relation]), listed(result.e_id[relation]), strict=True)
        )
        ends = np.cumsum([0, *counts])
        assert ends[-1] == len(flat)
        edges[relation] = [flat[ends[hop] : ends[hop + 1]] for hop in range(len(counts))]
    return {
        "edges": edges,
        "nodes": {name: listed(nodes) for name, nodes in result.n_id.items()},
        "trees": {name: result.batch and listed(result.batch[name]) for name in result.n_id},
        "per_hop": result.num_sampled_nodes,
    }


def assert_rates(observed, expected):
    """A chi-square test, at about five standard deviations. The draws are seeded."""
    observed, expected = np.asarray(observed, float), np.asarray(expected, float)
    expected *= observed.sum() / expected.sum()
    assert not observed[expected == 0].any()
    live = expected > 0
    degrees = live.sum() - 1
    statistic = ((observed - expected)[live] ** 2 / expected[live]).sum()
    assert statistic < degrees + 5 * np.sqrt(2 * degrees) + 5
