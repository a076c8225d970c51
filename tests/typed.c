/* Typed graphs: their samples and subgraphs, what those cost, and what is refused. */
#include "support/samples.h"
#include "support/typed_graphs.h"

static const gb_hop_options kAll[] = {{sizeof *kAll, -1}, {sizeof *kAll, -1}};
static const gb_sample_options kTwoHops = {sizeof kTwoHops, kAll, 2};

static gb_graph* example(Fixture* f) { return make_typed_graph(f, bibliography(f), GB_INT64); }

static gb_status sample_papers(Fixture* f, const gb_graph* graph, const gb_sample_options* options,
                               gb_sample_output* out) {
  const gb_typed_seeds papers = typed_seeds(f, kPaper, LIST(1, 0));
  const gb_sample_input input = {sizeof input, .typed_seeds = &papers, 1};
  return gb_sample(f->ctx, graph, &input, options, out);
}

/* What sample_papers gives with kTwoHops. */
enum { kNodes = 7, kEdges = 10, kOffsets = 14 };
#define EXAMPLE_NODES LIST(1, 0, 2, 3, 0, 2, 1)
#define EXAMPLE_EDGES LIST(2, 0, 3, 1, 1, 2, 0, 1, 0, 2, 0, 1, 1, 2, 1, 0, 1, 0, 0, 1)

static void types_and_relations_lie_end_to_end(Fixture* f) {
  Sampled* s = exact_room(f, kNodes, kEdges, kOffsets);
  assert_ok(sample_papers(f, example(f), &kTwoHops, &s->out));
  assert_true(s->out.num_nodes == kNodes && s->out.num_edges == kEdges);
  assert_ids(f, s->out.nodes, EXAMPLE_NODES);
  assert_ids(f, s->out.sources, LIST(2, 0, 3, 0, 1, 0, 2, 1, 0, 1));
  assert_ids(f, s->out.destinations, LIST(1, 1, 2, 0, 1, 1, 2, 0, 0, 1));
  assert_ids(f, s->out.edge_ids, LIST(0, 1, 2, 2, 0, 1, 3, 1, 2, 0));
  assert_ids(f, s->out.indptr, LIST(0, 0, 2, 0, 1, 0, 1, 3, 0, 1, 0, 0, 2, 3));
  assert_counts(s->nodes_per_hop, LIST(2, 1, 1, 0, 2, 1));
  assert_counts(s->edges_per_hop, LIST(2, 1, 3, 1, 0, 3));
}

static void a_typed_graph_reports_its_totals(Fixture* f) {
  gb_graph_info info = {sizeof info};
  assert_ok(gb_graph_get_info(example(f), &info));
  assert_true(info.num_types == 2 && info.num_relations == 3 && !info.timed);
  assert_true(info.num_src == 7 && info.num_dst == 7 && info.num_edges == 11);
  assert_int_equal(info.indices.dtype, GB_DTYPE_NONE);
}

static void edges_packs_each_relation_and_needs_no_counts_per_hop(Fixture* f) {
  gb_sample_output out = {sizeof out, output(f, kNodes, 1, GB_INT64),
                          .edges = output(f, 2 * kEdges, 1, GB_INT32)};
  assert_ok(sample_papers(f, example(f), &kTwoHops, &out));
  assert_ids(f, out.nodes, EXAMPLE_NODES);
  assert_ids(f, out.edges, EXAMPLE_EDGES);
  out.destinations = output(f, kEdges, 1, GB_INT32);
  assert_fails(sample_papers(f, example(f), &kTwoHops, &out), GB_ERR_ARGUMENT, "in place of");
}

static void edges_of_a_plain_graph_are_its_sources_and_then_its_destinations(Fixture* f) {
  const gb_graph* graph = make_graph(f, skewed_graph(f, 2000, 300), GB_INT64, GB_INT32);
  const gb_hop_options hops[] = {{sizeof *hops, 40}, {sizeof *hops, 2}};
  const gb_sample_options options = {sizeof options, hops, 2};
  const gb_sample_input input = {sizeof input, *request(f, random_list(f, 200, 2000), GB_INT32)};
  gb_sample_output apart = room_for(f, 2200, 9000)->out;
  assert_ok(gb_sample(f->ctx, graph, &input, &options, &apart));
  const int64_t edges = apart.num_edges;
  const List both = new_list(f, 2 * edges);
  memcpy(both.at, fetch_ids(f, apart.sources, edges).at, 8 * edges);
  memcpy(both.at + edges, fetch_ids(f, apart.destinations, edges).at, 8 * edges);
  for (int spare = -1; spare < 200; spare = spare * 100 + 100) {
    gb_sample_output out = {sizeof out, apart.nodes,
                            .edges = output(f, 2 * edges + spare, 1, GB_INT64)};
    assert_int_equal(gb_sample(f->ctx, graph, &input, &options, &out),
                     spare < 0 ? GB_ERR_CAPACITY : GB_OK);
    assert_int_equal(out.num_edges, edges);
    if (spare >= 0) assert_ids(f, out.edges, both);
  }
}

/* The fixture checks that nothing was written past an output's end. */
static void any_output_that_is_too_small_gets_the_counts(Fixture* f) {
  const gb_graph* graph = example(f);
  const char* const names[] = {"out->nodes",    "out->trees",  "out->sources", "out->destinations",
                               "out->edge_ids", "out->indptr", "out->edges"};
  for (int i = 0; i < 3 * COUNT(names); ++i) {
    Sampled* s = exact_room(f, kNodes, kEdges, kOffsets);
    gb_sample_output* out = &s->out;
    gb_array* arrays[] = {&out->nodes,    &out->trees,  &out->sources, &out->destinations,
                          &out->edge_ids, &out->indptr, &out->edges};
    gb_array* small = arrays[i / 3];
    if (small == &out->edges) {
      out->sources = out->destinations = (gb_array){0};
      small->rows = 2 * kEdges;
    }
    *small = output(f, (small->rows - 1) * (i % 3) / 2, 1, GB_INT64);
    assert_fails(sample_papers(f, graph, &kTwoHops, out), GB_ERR_CAPACITY, names[i / 3]);
    assert_true(out->num_nodes == kNodes && out->num_edges == kEdges &&
                out->num_offsets == kOffsets);
    assert_counts(s->edges_per_hop, LIST(2, 1, 3, 1, 0, 3));
  }
}

typedef struct {
  Fixture* f;
  int calls;
} Allocator;

/* In host memory, since the call has the fixture's context. */
static gb_array provide(Allocator* from, int64_t rows) {
  return (gb_array){new_list(from->f, rows).at, rows, 1, 0, GB_INT64};
}

static gb_status allocate_sample(gb_sample_output* out) {
  Allocator* from = out->allocate_data;
  ++from->calls;
  out->nodes = provide(from, out->num_nodes);
  out->edges = provide(from, 2 * out->num_edges);
  out->indptr = provide(from, out->num_offsets);
  return GB_OK;
}

static gb_status allocate_csc(gb_csc_output* out) {
  Allocator* from = out->allocate_data;
  ++from->calls;
  out->indices = provide(from, out->num_edges);
  return GB_OK;
}

static void allocate_is_asked_again_if_its_guess_falls_short(Fixture* f) {
  enum { kHub = 900 };
  HostTypedGraph host = bibliography(f);
  host.relations[kWrites].csc = (HostGraph){LIST(0, kHub, kHub, kHub, kHub), new_list(f, kHub)};
  const gb_graph* graph = make_typed_graph(f, host, GB_INT32);
  const gb_sample_options one_hop = {sizeof one_hop, kAll, 1};
  const List edges = new_list(f, 2 * (2 + kHub));
  memcpy(edges.at, LIST(2, 0, 1, 1).at, 32);
  for (int i = 0; i < kHub; ++i) edges.at[4 + kHub + i] = 1;
  const gb_array nodes[] = {*request(f, LIST(0), GB_INT32), *request(f, LIST(0), GB_INT32)};
  for (int round = 0; round < 2; ++round) {
    Allocator from = {f};
    gb_sample_output out = {sizeof out, .allocate = allocate_sample, &from};
    assert_ok(sample_papers(f, graph, &one_hop, &out));
    assert_int_equal(from.calls, 2 - round);
    assert_ids(f, out.nodes, LIST(1, 0, 2, 0));
    assert_ids(f, out.edges, edges);
    assert_ids(f, out.indptr, LIST(0, 0, 2, 0, 0, kHub, 0));

    from.calls = 0;
    gb_csc_output csc = {sizeof csc, output(f, 6, 1, GB_INT32), .allocate = allocate_csc, &from};
    int64_t counts[3];
    assert_ok(gb_typed_subgraph(f->ctx, graph, nodes, &csc, counts));
    assert_int_equal(from.calls, 2 - round);
    assert_counts(counts, LIST(0, kHub, 1));
    assert_ids(f, csc.indices, new_list(f, kHub + 1));
  }
}

static void no_seeds_hops_or_relations_give_empty_parts(Fixture* f) {
  const gb_sample_input no_seeds = {sizeof no_seeds};
  Sampled* s = exact_room(f, 0, 0, 6);
  assert_ok(gb_sample(f->ctx, example(f), &no_seeds, &kTwoHops, &s->out));
  assert_ids(f, s->out.indptr, new_list(f, 6));
  s = exact_room(f, 2, 0, 0);
  assert_ok(sample_papers(f, example(f), NULL, &s->out));
  assert_counts(s->nodes_per_hop, LIST(2, 0));
  HostTypedGraph host = bibliography(f);
  host.num_relations = 0;
  s = exact_room(f, 2, 0, 0);
  assert_ok(sample_papers(f, make_typed_graph(f, host, GB_INT32), &kTwoHops, &s->out));
  assert_ids(f, s->out.nodes, LIST(1, 0));
  assert_counts(s->nodes_per_hop, LIST(2, 0, 0, 0, 0, 0));
}

static gb_context_stats spent_since(Fixture* f, gb_context_stats before) {
  gb_context_stats now = context_stats(f);
  now.kernel_launches -= before.kernel_launches;
  now.host_waits -= before.host_waits;
  now.scratch_allocations -= before.scratch_allocations;
  return now;
}

enum { kUniform, kCountedAndFiltered, kTimed, kSubgraph, kCalls };

/* Of a repeated call, with relations that go back and forth between two types of six nodes. */
static gb_context_stats cost_of(Fixture* f, int call, int32_t count) {
  HostType types[] = {{NULL, 6}, {NULL, 6}};
  HostRelation* relations = temporary(f, count * (int64_t)sizeof *relations);
  gb_relation_options* own = temporary(f, count * (int64_t)sizeof *own);
  const gb_hop_options few[] = {{sizeof *few, 2}, {sizeof *few, 2}};
  const gb_array ids = place_ids(f, f->backend->resident, LIST(1, 0), GB_INT64);
  for (int r = 0; r < count; ++r) {
    relations[r] = (HostRelation){NULL, r % 2, 1 - r % 2, example_graph(f),
                                  call == kTimed ? new_list(f, 6) : EMPTY_LIST};
    own[r] = call == kCountedAndFiltered ? (gb_relation_options){sizeof *own, kAll, ids, ids, ids}
                                         : (gb_relation_options){sizeof *own, few};
  }
  const gb_graph* graph =
      make_typed_graph(f, (HostTypedGraph){types, 2, relations, count}, GB_INT32);
  const gb_typed_seeds seeds = {sizeof seeds, ids, call == kTimed ? ids : (gb_array){0}};
  const gb_sample_input input = {sizeof input, .typed_seeds = &seeds, 1};
  const gb_sample_options options = {sizeof options, .num_hops = 2, .relations = own};
  gb_sample_output out = {sizeof out, output(f, 24, 1, GB_INT64),
                          .edges = output(f, 24 * count, 1, GB_INT64)};
  gb_csc_output csc = csc_output(f, 3 * count - 1, 2 * count, GB_INT64, GB_INT64);
  int64_t* counts = new_list(f, count).at;
  gb_context_stats before;
  for (int round = 0; round < 3; ++round) {
    before = context_stats(f);
    assert_ok(call == kSubgraph
                  ? gb_typed_subgraph(f->ctx, graph, (gb_array[]){ids, ids}, &csc, counts)
                  : gb_sample(f->ctx, graph, &input, &options, &out));
  }
  assert_true((call == kSubgraph ? csc.num_edges : out.num_edges) >= count);
  return spent_since(f, before);
}

static void launches_and_waits_do_not_grow_and_scratch_is_reused(Fixture* f) {
  const int copies_back = f->backend->transient == GB_MEMORY_HOST;
  const int most_waits[kCalls] = {1, 5, 1, 2};
  for (int call = 0; call < kCalls; ++call) {
    const gb_context_stats few = cost_of(f, call, 2);
    const gb_context_stats many = cost_of(f, call, 200);
    assert_int_equal(many.kernel_launches, few.kernel_launches);
    assert_int_equal(many.host_waits, few.host_waits);
    assert_int_equal(many.kernel_launches > 0, on_gpu(f));
    assert_in_range(many.host_waits, on_gpu(f), most_waits[call] + copies_back);
    assert_int_equal(few.scratch_allocations + many.scratch_allocations, 0);
  }
}

static void a_typed_subgraph_has_the_edges_among_its_nodes(Fixture* f) {
  const HostTypedGraph host = random_typed_graph(f, 0);
  const List nodes[kRandomTypes] = {random_set(f, 2500, 2500), random_set(f, 300, 500), EMPTY_LIST,
                                    EMPTY_LIST};
  const gb_array given[kRandomTypes] = {*request(f, nodes[0], GB_INT32),
                                        *request(f, nodes[1], GB_INT64),
                                        *request(f, nodes[2], GB_INT64)};
  HostGraph wanted = {new_list(f, 20000), new_list(f, 60000), new_list(f, 60000)};
  const List counts = new_list(f, kRandomRelations);
  int64_t offsets = 0;
  int64_t edges = 0;
  for (int r = 0; r < kRandomRelations; ++r) {
    const HostRelation own = host.relations[r];
    const List place_after = new_list(f, host.types[own.src_type].num_nodes);
    for (int64_t i = 0; i < nodes[own.src_type].count; ++i)
      place_after.at[nodes[own.src_type].at[i]] = i + 1;
    ++offsets;
    for (int64_t i = 0; i < nodes[own.dst_type].count; ++i) {
      const int64_t* column = own.csc.indptr.at + nodes[own.dst_type].at[i];
      for (int64_t e = column[0]; e < column[1]; ++e) {
        if (place_after.at[own.csc.indices.at[e]] == 0) continue;
        wanted.indices.at[edges] = place_after.at[own.csc.indices.at[e]] - 1;
        wanted.edge_ids.at[edges++] = own.csc.edge_ids.at[e];
        ++counts.at[r];
      }
      wanted.indptr.at[offsets++] = counts.at[r];
    }
  }
  wanted.indptr.count = offsets;
  wanted.indices.count = wanted.edge_ids.count = edges;
  const gb_graph* graph = make_typed_graph(f, host, GB_INT64);
  int64_t got[kRandomRelations];
  gb_csc_output out = csc_output(f, offsets - 1, edges, GB_INT64, GB_INT32);
  assert_ok(gb_typed_subgraph(f->ctx, graph, given, &out, got));
  assert_csc(f, out, wanted);
  assert_counts(got, counts);
  out = csc_output(f, offsets - 1, edges / 2, GB_INT32, GB_INT64);
  assert_fails(gb_typed_subgraph(f->ctx, graph, given, &out, got), GB_ERR_CAPACITY, "room for");
  assert_int_equal(out.num_edges, edges);
}

static void a_typed_subgraph_refuses_bad_nodes_by_type(Fixture* f) {
  const gb_graph* graph = example(f);
  gb_array nodes[] = {*request(f, LIST(0, 1), GB_INT32), *request(f, LIST(2, 2), GB_INT32)};
  gb_csc_output out = csc_output(f, 8, 9, GB_INT64, GB_INT64);
  int64_t counts[3];
  assert_fails(gb_typed_subgraph(f->ctx, graph, nodes, &out, counts), GB_ERR_ARGUMENT,
               "type author: nodes[1] = 2");
  nodes[kAuthor] = *request(f, LIST(2, 3), GB_INT32);
  assert_fails(gb_typed_subgraph(f->ctx, graph, nodes, &out, counts), GB_ERR_RANGE,
               "type author: nodes[1] = 3");
  assert_fails(gb_typed_subgraph(f->ctx, graph, NULL, &out, counts), GB_ERR_ARGUMENT, "nodes");
  assert_fails(gb_typed_subgraph(f->ctx, graph, nodes, &out, NULL), GB_ERR_ARGUMENT,
               "edges_per_relation");
  out = csc_output(f, 7, 9, GB_INT64, GB_INT64);
  assert_fails(gb_typed_subgraph(f->ctx, graph, nodes, &out, counts), GB_ERR_CAPACITY, "indptr");
  const gb_graph* plain = make_graph(f, example_graph(f), GB_INT32, GB_INT32);
  assert_fails(gb_typed_subgraph(f->ctx, plain, nodes, &out, counts), GB_ERR_ARGUMENT, "not typed");
}

static void calls_for_one_relation_refuse_a_typed_graph(Fixture* f) {
  const gb_graph* graph = example(f);
  const gb_array* ids = request(f, LIST(0), GB_INT32);
  const gb_array room = output(f, 11, 1, GB_INT64);
  gb_csc_output out = csc_output(f, 1, 9, GB_INT64, GB_INT64);
  int32_t in_order = 0;
  const char* why = "the graph is typed";
  assert_fails(gb_index_select(f->ctx, graph, ids, NULL, &out), GB_ERR_ARGUMENT, why);
  assert_fails(gb_subgraph(f->ctx, graph, ids, &out), GB_ERR_ARGUMENT, why);
  assert_fails(gb_in_degrees(f->ctx, graph, ids, &room), GB_ERR_ARGUMENT, why);
  assert_fails(gb_negative_sample(f->ctx, graph, NULL, &room, &room), GB_ERR_ARGUMENT, why);
  assert_fails(gb_edge_times(f->ctx, graph, ids, NULL, &room, &in_order), GB_ERR_ARGUMENT, why);
  assert_fails(gb_sort_by_time(f->ctx, graph, ids, &room, &room, &room), GB_ERR_ARGUMENT, why);
}

typedef struct {
  gb_node_type type;
  int32_t num_types;
  gb_relation relation;
  int32_t num_relations;
} Parts;

static gb_status create(Fixture* f, const Parts* parts) {
  gb_graph* graph = (gb_graph*)f;
  const gb_status status = gb_graph_create_typed(f->ctx, &parts->type, parts->num_types,
                                                 &parts->relation, parts->num_relations, &graph);
  assert_int_equal(graph != NULL, status == GB_OK);
  gb_graph_free(graph);
  return status;
}

static void parts_that_disagree_are_refused_by_name(Fixture* f) {
  const gb_graph* graph = make_graph(f, example_graph(f), GB_INT32, GB_INT32);
  const Parts valid = {{sizeof valid.type, "user", 6}, 1, {sizeof valid.relation, NULL, graph}, 1};
  assert_ok(create(f, &valid));
  Parts given;
  assert_refused(create, given.num_types = 0, "1 to 65536");
  assert_refused(create, given.num_types = 65537, "1 to 65536");
  assert_refused(create, given.num_relations = -1, "0 to 65536");
  assert_refused(create, given.num_relations = 65537, "0 to 65536");
  assert_refused(create, given.type.struct_size = 0, "struct_size");
  assert_refused(create, given.type.num_nodes = -1, "type user: num_nodes = -1");
  assert_refused(create, given.type.num_nodes = INT64_MAX, "is not a number of nodes");
  assert_refused(create, given.type.num_nodes = 7,
                 "relation 0: its graph has 6 sources, but type user has 7");
  assert_refused(create, given.type.times = place_times(f, new_list(f, 5), GB_INT64),
                 "type user: times has 5");
  assert_refused(create, given.type.times = place_times(f, new_list(f, 6), GB_INT64),
                 "needs times too");
  assert_refused(create, given.relation.graph = NULL, "relation 0: graph is NULL");
  assert_refused(create, given.relation.graph = example(f), "typed itself");
  assert_refused(create, given.relation.src_type = 1, "src_type = 1");
  assert_refused(create, given.relation.dst_type = -1, "dst_type = -1");
}

typedef struct {
  const gb_graph* graph;
  gb_typed_seeds seeds[2];
  gb_sample_input input;
  gb_hop_options hops[2]; /* the common one, and that of `writes` */
  gb_relation_options relations[3];
  gb_sample_options options;
} Request;

static gb_status sample(Fixture* f, Request* r) {
  r->input.typed_seeds = r->seeds;
  r->relations[kWrites].hops = &r->hops[1];
  r->options.hops = r->hops;
  r->options.relations = r->relations;
  return gb_sample(f->ctx, r->graph, &r->input, &r->options, &room_for(f, 9, 11)->out);
}

static void bad_seeds_and_options_are_refused_by_name(Fixture* f) {
  const gb_relation_options none = {sizeof none};
  const Request valid = {example(f),
                         {typed_seeds(f, kPaper, LIST(0)), typed_seeds(f, kAuthor, LIST(2))},
                         {sizeof valid.input, .num_typed_seeds = 2},
                         {kAll[0], kAll[0]},
                         {none, none, none},
                         {sizeof valid.options, .num_hops = 1}};
  Request given = valid;
  assert_ok(sample(f, &given));
  const gb_array ids = *request(f, LIST(0, 3), GB_INT32);
  const gb_array weights = place(f, f->backend->resident, (float[]){1, -1, 1, 1}, 4, 1, GB_FLOAT32);
  assert_refused(sample, given.input.seeds = ids, "takes its seeds in input->typed_seeds");
  assert_refused(sample, given.input.num_typed_seeds = -1, "takes its seeds in input->typed_seeds");
  assert_refused(sample, given.input.reserved = 1, "reserved");
  assert_refused(sample, given.seeds[1].reserved = 1, "typed_seeds[1] has a nonzero reserved");
  assert_refused(sample, given.seeds[1].type = 2, "typed_seeds[1].type = 2");
  assert_refused(sample, given.seeds[1].type = kPaper, "type paper comes twice");
  assert_refused(sample, given.seeds[1].nodes = (gb_array){0}, "type author: seeds");
  assert_refused(sample, given.seeds[1].times = ids,
                 "type author: the seeds' time needs a graph with times");
  assert_refused(sample, given.options.exclude_edge_ids = ids,
                 "takes its exclusions in options->relations");
  assert_refused(sample, given.hops[0].weights = weights,
                 "takes its weights in options->relations");
  assert_refused(sample, given.hops[1].weights = weights, "relation writes: weights[1] = -1");
  assert_refused(sample, (given.hops[1].weights = weights, given.hops[1].weights.rows = 3),
                 "relation writes: weights has 3");
  assert_refused(sample, given.hops[1].fanout = -2, "relation writes: fanout = -2");
  assert_refused(sample, given.relations[kRevWrites].exclude_src = ids,
                 "relation rev_writes: exclude_src has 2");
  assert_refused(sample, given.graph = make_graph(f, example_graph(f), GB_INT32, GB_INT32),
                 "not typed");
  given = valid;
  given.seeds[1].nodes = ids;
  assert_fails(sample(f, &given), GB_ERR_RANGE, "type author: seeds[1] = 3");
  given = valid;
  given.relations[kWrites].exclude_src = given.relations[kWrites].exclude_dst = ids;
  assert_fails(sample(f, &given), GB_ERR_RANGE, "relation writes: ");
}

static void a_plain_graph_refuses_typed_seeds(Fixture* f) {
  const gb_graph* plain = make_graph(f, example_graph(f), GB_INT32, GB_INT32);
  assert_fails(sample_papers(f, plain, &kTwoHops, &room_for(f, 9, 9)->out), GB_ERR_ARGUMENT,
               "input has typed_seeds");
}

static void a_damaged_relation_is_named(Fixture* f) {
  const gb_node_type type = {sizeof type, NULL, 2};
  const gb_graph* whole = unchecked_graph(f, LIST(0, 1, 1), LIST(1));
  gb_relation relations[] = {{sizeof *relations, "whole", whole}, {sizeof *relations, "damaged"}};
  const gb_array nodes = *request(f, LIST(1, 0), GB_INT32);
  for (int offsets = 0; offsets < 2; ++offsets) {
    relations[1].graph = offsets ? unchecked_graph(f, LIST(0, 1, 9), LIST(1))
                                 : unchecked_graph(f, LIST(0, 1, 1), LIST(7));
    const gb_status status = offsets ? GB_ERR_ARGUMENT : GB_ERR_RANGE;
    const char* why =
        offsets ? "relation damaged: indptr[2] = 9" : "relation damaged: indices[0] = 7";
    gb_graph* graph = NULL;
    assert_ok(gb_graph_create_typed(f->ctx, &type, 1, relations, 2, &graph));
    defer(f, free_graph, graph);
    assert_fails(sample_papers(f, graph, &kTwoHops, &room_for(f, 9, 9)->out), status, why);
    gb_csc_output out = csc_output(f, 5, 9, GB_INT64, GB_INT64);
    assert_fails(gb_typed_subgraph(f->ctx, graph, &nodes, &out, new_list(f, 2).at), status, why);
  }
}

/* A GPU goes on after a fault, with node 0 in place of the bad one. This type has no node 0. */
static void a_seed_of_a_type_without_nodes_is_out_of_range(Fixture* f) {
  HostType types[] = {{"paper", 4}, {"author", 0}};
  const HostRelation cites = bibliography(f).relations[kCites];
  const gb_typed_seeds authors = typed_seeds(f, kAuthor, LIST(1));
  const gb_sample_input input = {sizeof input, .typed_seeds = &authors, 1};
  for (int place = 0; place < 3; ++place) {
    HostRelation relations[] = {cites, cites, cites};
    relations[place] = (HostRelation){"rev_writes", kPaper, kAuthor, {new_list(f, 1)}};
    const gb_graph* graph = make_typed_graph(f, (HostTypedGraph){types, 2, relations, 3}, GB_INT64);
    assert_fails(gb_sample(f->ctx, graph, &input, &kTwoHops, &room_for(f, 9, 9)->out), GB_ERR_RANGE,
                 "type author: seeds[0] = 1");
  }
}

/* Likewise for a bad source, which the next hop would expand. */
static void a_source_of_a_type_without_nodes_is_out_of_range(Fixture* f) {
  const gb_graph_options no_sources = {.num_src = -1, .validate = GB_NO};
  const gb_graph_options two_sources = {.num_src = 2};
  gb_graph* writes = NULL;
  gb_graph* rev_writes = NULL;
  assert_ok(
      try_graph(f, (HostGraph){LIST(0, 1, 1), LIST(0)}, GB_INT64, GB_INT64, &no_sources, &writes));
  assert_ok(try_graph(f, (HostGraph){LIST(0)}, GB_INT64, GB_INT64, &two_sources, &rev_writes));
  const gb_node_type types[] = {{sizeof *types, "paper", 2}, {sizeof *types, "author", 0}};
  const gb_relation relations[] = {{sizeof *relations, "rev_writes", rev_writes, kPaper, kAuthor},
                                   {sizeof *relations, "writes", writes, kAuthor, kPaper}};
  gb_graph* graph = NULL;
  assert_ok(gb_graph_create_typed(f->ctx, types, 2, relations, 2, &graph));
  defer(f, free_graph, graph);
  assert_fails(sample_papers(f, graph, &kTwoHops, &room_for(f, 9, 9)->out), GB_ERR_RANGE,
               "relation writes: indices[0] = 0");
}

int main(void) {
  const Test tests[] = {
      TEST(types_and_relations_lie_end_to_end),
      TEST(a_typed_graph_reports_its_totals),
      TEST(edges_packs_each_relation_and_needs_no_counts_per_hop),
      TEST(edges_of_a_plain_graph_are_its_sources_and_then_its_destinations),
      TEST(any_output_that_is_too_small_gets_the_counts),
      TEST(allocate_is_asked_again_if_its_guess_falls_short),
      TEST(no_seeds_hops_or_relations_give_empty_parts),
      TEST(launches_and_waits_do_not_grow_and_scratch_is_reused),
      TEST(a_typed_subgraph_has_the_edges_among_its_nodes),
      TEST(a_typed_subgraph_refuses_bad_nodes_by_type),
      TEST(calls_for_one_relation_refuse_a_typed_graph),
      TEST(parts_that_disagree_are_refused_by_name),
      TEST(bad_seeds_and_options_are_refused_by_name),
      TEST(a_plain_graph_refuses_typed_seeds),
      TEST(a_damaged_relation_is_named),
      TEST(a_seed_of_a_type_without_nodes_is_out_of_range),
      TEST(a_source_of_a_type_without_nodes_is_out_of_range),
  };
  return run_on_backends(tests, COUNT(tests));
}
