#include "cuda/graph/layout.cuh"

namespace gb::cuda {

using graph::SampleJob;
using graph::SampleOutput;

DirectLayout::DirectLayout(Gpu& gpu, const SampleJob& job)
    : gpu_(gpu), job_(job), writer_(gpu, job) {
  writer_.out = job.out;
  if (const Ids& edges = job.out.edges; edges.present()) {
    // The destinations wait in scratch memory until the number of sources is known.
    writer_.out.sources = edges;
    writer_.out.destinations =
        ids_of(gpu.scratch().take<int32_t>(edges.count / 2), edges.count / 2);
  }
}

void DirectLayout::plant_seeds(const Numbering& numbering) const {
  const SampleWriter writer = writer_;
  const graph::Seeds seeds = job_.seeds[0];
  const graph::NodeType type = job_.schema.types[0];
  numbering.set_keys({seeds.nodes.count}, [=] __device__(int64_t i) {
    if (i == 0) {
      writer.set_edges(0, 0);
      writer.set_nodes(0, seeds.nodes.count);
    }
    const int64_t key = writer.keys.of(i, seeds.plant(type, i, nullptr, writer.faults));
    writer(i, key);
    return key;
  });
}

OneRelation DirectLayout::units(int h, const Numbering& numbering, Bounds& /*bounds*/) const {
  return {job_.schema.relations[0], job_.hop(0, h), job_.excluded[0], numbering.keys(),
          writer_.progress};
}

ResultSize DirectLayout::finish(const Numbering& /*numbering*/, int64_t /*most_nodes*/) const {
  const int hops = job_.num_hops;
  const Ids edges = job_.out.edges;
  const Ids destinations = writer_.out.destinations;
  const int64_t* count = &writer_.progress->totals.edges[hops];
  for_each(gpu_, edges.count / 2, [=] __device__(int64_t i) {
    if (i < *count && *count + i < edges.count) edges.set(*count + i, destinations[i]);
  });
  gpu_.wait();
  const Totals& totals = *writer_.reported;
  ResultSize size{totals.nodes[hops], totals.edges[hops]};
  job_.per_hop.nodes[0] = totals.nodes[0];
  for (int h = 0; h < hops; ++h) {
    size.offsets += (job_.blocks ? totals.nodes[h] : job_.per_hop.nodes[h]) + 1;
    job_.per_hop.nodes[h + 1] = totals.nodes[h + 1] - totals.nodes[h];
    job_.per_hop.edges[h] = counted_edges(h, 0);
  }
  return size;
}

namespace {

using Tables = RegroupedLayout::Tables;

// Tables that the host fills in pinned memory, and sends in one copy.
class Upload {
 public:
  Upload(Gpu& gpu, int64_t bytes)
      : gpu_(gpu),
        host_(gpu.staging().take<char>(bytes)),
        device_(gpu.scratch().take<char>(bytes)) {}

  // Returns the table's place on the device.
  template <class T, class ValueOf>
  T* add(int64_t count, ValueOf value_of) {
    for (int i = 0; i < count; ++i) new (host_ + used_ + i * sizeof(T)) T(value_of(i));
    return reinterpret_cast<T*>(device_ + std::exchange(used_, used_ + bytes<T>(count)));
  }

  template <class T>
  static int64_t bytes(int64_t count) {
    return round_up(count * static_cast<int64_t>(sizeof(T)), 16);
  }

  void send() { gpu_.copy({host_, 1, used_, used_}, {device_, 1, used_, used_}); }

 private:
  Gpu& gpu_;
  char* host_;
  char* device_;
  int64_t used_ = 0;
};

// Where each piece of the result starts, as running sums over three kinds of pieces in turn: the
// nodes of each type and hop, the edges of each relation and hop, and the offsets likewise.
struct Pieces {
  Tables tables;
  int64_t* starts;

  GB_HD int of_nodes() const { return tables.nodes.types * (tables.num_hops + 1); }
  GB_HD int of_edges() const { return tables.num_relations * tables.num_hops; }
  GB_HD int count() const { return of_nodes() + 2 * of_edges(); }

  __device__ int64_t operator()(int64_t index) const {
    const int hops = tables.num_hops;
    auto piece = static_cast<int>(index);
    if (piece < of_nodes()) return tables.nodes.found(piece % (hops + 1), piece / (hops + 1));
    const bool offsets = (piece -= of_nodes()) >= of_edges();
    piece -= offsets ? of_edges() : 0;
    const int64_t* first = (offsets ? tables.first_unit : tables.first_edge) +
                           tables.row(piece % hops) + tables.visit_of[piece / hops];
    return first[1] - first[0] + (offsets ? 1 : 0);
  }

  __device__ int64_t first_node(int type, int h) const {
    return starts[type * (tables.num_hops + 1) + h];
  }
  __device__ int64_t first_edge(int relation, int h) const {
    return starts[of_nodes() + relation * tables.num_hops + h] - starts[of_nodes()];
  }
  __device__ int64_t first_offset(int relation, int h) const {
    const int base = of_nodes() + of_edges();
    return starts[base + relation * tables.num_hops + h] - starts[base];
  }
};

struct RegroupNode {
  Pieces pieces;
  const int64_t* node_keys;
  graph::NodeKeys keys;
  SampleOutput out;

  __device__ void operator()(int64_t i, const DeviceFaults& faults) const {
    const NodeStarts& nodes = pieces.tables.nodes;
    if (i >= nodes.starts[pieces.of_nodes()]) return;
    const int cell = segment_of(nodes.starts, pieces.of_nodes(), i);
    const int type = cell % nodes.types;
    const int64_t to = pieces.first_node(type, cell / nodes.types) + i - nodes.starts[cell];
    SampleOutput::put(out.nodes, to, keys.number(node_keys[i]) - pieces.tables.types[type].base,
                      faults);
    SampleOutput::put(out.trees, to, keys.tree(node_keys[i]), faults);
  }
};

// Item i is the hop's edge i, its unit i and its relation i, of those that it has.
struct RegroupHop {
  Pieces pieces;
  int h;
  RegroupedLayout::Held held;
  SampleOutput out;

  __device__ void operator()(int64_t i, const DeviceFaults& faults) const {
    const Tables& tables = pieces.tables;
    const int64_t* first_edge = tables.first_edge + tables.row(h);
    const int64_t* first_unit = tables.first_unit + tables.row(h);
    if (i < first_edge[tables.num_relations]) move_edge(i, first_edge, faults);
    if (!out.indptr.present()) return;
    const auto put_offset = [&](int visit, int64_t unit) {
      const int64_t first = pieces.first_offset(tables.relations[visit].number, h);
      SampleOutput::put(out.indptr, first + unit - first_unit[visit],
                        held.offsets[unit] - first_edge[visit], faults);
    };
    if (i < first_unit[tables.num_relations])
      put_offset(segment_of(first_unit, tables.num_relations, i), i);
    if (i < tables.num_relations) put_offset(static_cast<int>(i), first_unit[i + 1]);
  }

  __device__ void move_edge(int64_t i, const int64_t* first_edge,
                            const DeviceFaults& faults) const {
    const int visit = segment_of(first_edge, pieces.tables.num_relations, i);
    const graph::Relation& relation = pieces.tables.relations[visit];
    const int64_t first = pieces.first_edge(relation.number, 0);
    const graph::EdgeRange range{first, pieces.first_edge(relation.number + 1, 0) - first};
    const int64_t to = pieces.first_edge(relation.number, h) + i - first_edge[visit];
    const int64_t source =
        pieces.tables.nodes.place_in_type(relation.src_type, held.edges.sources[i]);
    SampleOutput::put(out.sources_of(range), to - first, source, faults);
    SampleOutput::put(out.destinations_of(range), to - first, held.edges.destinations[i], faults);
    if (out.edge_ids.present()) SampleOutput::put(out.edge_ids, to, held.edges.edge_ids[i], faults);
  }
};

template <class Step>
void run_with_faults(Gpu& gpu, int64_t count, const Step& step) {
  for_each(gpu, count, WithFaults<Step>{step, DeviceFaults(gpu)});
}

}  // namespace

RegroupedLayout::RegroupedLayout(Gpu& gpu, const SampleJob& job)
    : gpu_(gpu), job_(job), writer_(gpu, job), held_(gpu.staging().make<Held>(job.num_hops)) {
  const graph::Schema& schema = job.schema;
  const int types = job.num_types();
  const int relations = job.num_relations();
  const int64_t node_cells = int64_t{types} * (job.num_hops + 1) + 1;
  const int64_t relation_cells = int64_t{relations + 1} * job.num_hops;
  auto* visit_of = gpu.staging().take<int>(relations);
  for (int v = 0; v < relations; ++v) visit_of[schema.visits[v]] = v;
  visit_of_ = visit_of;
  reported_edges_ = gpu.staging().take<int64_t>(relation_cells);
  int64_t* starts = gpu.staging().take<int64_t>(node_cells);
  starts[0] = 0;
  for (int t = 0; t < types; ++t) starts[t + 1] = starts[t] + job.seeds[t].nodes.count;
  reported_nodes_ = {starts, types};

  using namespace graph;
  const int64_t hops = std::ssize(job.hops);
  Upload upload(gpu, Upload::bytes<NodeType>(types) + Upload::bytes<Seeds>(types) +
                         Upload::bytes<Relation>(relations) + Upload::bytes<Exclusions>(relations) +
                         Upload::bytes<Hop>(hops) + Upload::bytes<int>(relations) +
                         Upload::bytes<int64_t>(node_cells));
  tables_ = {
      upload.add<NodeType>(types, [&](int t) { return schema.types[t]; }),
      upload.add<Seeds>(types, [&](int t) { return job.seeds[t]; }),
      upload.add<Relation>(relations, [&](int v) { return schema.relations[schema.visits[v]]; }),
      upload.add<Exclusions>(relations, [&](int v) { return job.excluded[schema.visits[v]]; }),
      upload.add<Hop>(hops,
                      [&](int i) { return job.hop(schema.visits[i % relations], i / relations); }),
      upload.add<int>(relations, [&](int r) { return visit_of[r]; }),
      {upload.add<int64_t>(node_cells, [&](int i) { return i <= types ? starts[i] : 0; }), types},
      gpu.scratch().take<int64_t>(relation_cells),
      gpu.scratch().take<int64_t>(relation_cells),
      schema.timed ? gpu.scratch().take<int64_t>(job.num_seeds) : nullptr,
      relations,
      job.num_hops};
  upload.send();
}

void RegroupedLayout::plant_seeds(const Numbering& numbering) const {
  const SampleWriter writer = writer_;
  const Tables tables = tables_;
  const int64_t count = job_.num_seeds;
  numbering.set_keys({count}, [=] __device__(int64_t i) {
    if (i == 0) {
      writer.set_edges(0, 0);
      writer.set_nodes(0, count);
    }
    const int t = segment_of(tables.nodes.starts, tables.nodes.types, i);
    const graph::Seeds& seeds = tables.seeds[t];
    const int64_t own = i - tables.nodes.starts[t];
    const int64_t node = seeds.plant(tables.types[t], own, tables.tree_times, writer.faults);
    return writer.keys.of(seeds.first_tree + own, tables.types[t].base + node);
  });
}

ManyRelations RegroupedLayout::units(int h, const Numbering& numbering, Bounds& bounds) const {
  const bool blocks = job_.blocks;
  // Each relation into a type multiplies the slack in that type's bound.
  if (h > 0 && bounds.units() > kMostUncounted) {
    gpu_.wait();
    for (int t = 0; t < job_.num_types(); ++t) {
      bounds.set(t, reported_nodes_.found_before(h + 1, t), reported_nodes_.frontier(h, t, blocks));
    }
  }
  graph::require_sample_size(bounds.units());
  const Tables tables = tables_;
  Progress* progress = writer_.progress;
  int64_t* first_unit = tables.first_unit + tables.row(h);
  running_sums(
      gpu_, {tables.num_relations},
      [=] __device__(int64_t v) {
        return tables.nodes.frontier(h, tables.relations[v].dst_type, blocks);
      },
      [=] __device__(int64_t v, int64_t first, int64_t) { first_unit[v] = first; },
      [=] __device__(int64_t end, int64_t all) { progress->units = first_unit[end] = all; });
  return {tables.relations,
          tables.hops + h * tables.num_relations,
          tables.excluded,
          first_unit,
          tables.num_relations,
          h,
          blocks,
          tables.nodes,
          numbering.keys(),
          gpu_.scratch().take<Units::Unit>(bounds.units()),
          job_.horizon,
          tables.tree_times};
}

void RegroupedLayout::note_offsets(int h, const int64_t* offsets, int64_t most_units) {
  held_[h].offsets = offsets;
  held_[h].most_units = most_units;
  const int64_t* first_unit = tables_.first_unit + tables_.row(h);
  int64_t* first_edge = tables_.first_edge + tables_.row(h);
  int64_t* reported = reported_edges_ + tables_.row(h);
  for_each(gpu_, tables_.num_relations + 1,
           [=] __device__(int64_t v) { reported[v] = first_edge[v] = offsets[first_unit[v]]; });
}

EdgeTarget RegroupedLayout::target(int h, int64_t most_edges) {
  Arena& scratch = gpu_.scratch();
  SampleOutput& edges = held_[h].edges;
  edges.sources = ids_of(scratch.take<int32_t>(most_edges), most_edges);
  edges.destinations = ids_of(scratch.take<int32_t>(most_edges), most_edges);
  if (job_.out.edge_ids.present())
    edges.edge_ids = ids_of(scratch.take<int64_t>(most_edges), most_edges);
  return {edges, &writer_.progress->totals.edges[0]};
}

// Finds where each type ends among the hop's new nodes.
void RegroupedLayout::note_nodes(int h, const Numbering& numbering) const {
  const int types = job_.num_types();
  const int64_t* totals = &writer_.progress->totals.nodes[h];
  const int64_t* node_keys = numbering.keys();
  const graph::NodeKeys keys = writer_.keys;
  const graph::NodeType* table = tables_.types;
  int64_t* ends = tables_.nodes.starts + (h + 1) * types + 1;
  int64_t* reported = reported_nodes_.starts + (h + 1) * types + 1;
  for_each(gpu_, types, [=] __device__(int64_t t) {
    const int64_t limit = table[t].base + table[t].width;
    const auto is_within = [&](int64_t i) { return keys.number(node_keys[totals[0] + i]) < limit; };
    const int64_t found = totals[1] - totals[0];
    reported[t] = ends[t] = totals[0] + (t + 1 < types ? partition_point(found, is_within) : found);
  });
}

ResultSize RegroupedLayout::finish(const Numbering& numbering, int64_t most_nodes) const {
  const int hops = job_.num_hops;
  Pieces pieces{tables_};
  pieces.starts = gpu_.scratch().take<int64_t>(pieces.count() + 1);
  scan_sizes(gpu_, {pieces.count()}, pieces.starts, pieces);
  run_with_faults(gpu_, most_nodes, RegroupNode{pieces, numbering.keys(), writer_.keys, job_.out});
  for (int h = 0; h < hops; ++h) {
    const int64_t offsets = std::max<int64_t>(held_[h].most_units, job_.num_relations());
    const int64_t items =
        std::max(held_[h].edges.sources.count, job_.out.indptr.present() ? offsets : 0);
    run_with_faults(gpu_, items, RegroupHop{pieces, h, held_[h], job_.out});
  }
  gpu_.wait();
  ResultSize size{writer_.reported->nodes[hops], writer_.reported->edges[hops]};
  for (int h = 0; h <= hops; ++h) {
    for (int t = 0; t < job_.num_types(); ++t)
      job_.per_hop.nodes[t * (hops + 1) + h] = reported_nodes_.found(h, t);
    for (int r = 0; r < job_.num_relations() && h < hops; ++r) {
      job_.per_hop.edges[r * hops + h] = counted_edges(h, r);
      size.offsets +=
          reported_nodes_.frontier(h, job_.schema.relations[r].dst_type, job_.blocks) + 1;
    }
  }
  return size;
}

}  // namespace gb::cuda
