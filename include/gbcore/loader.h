/* Minibatches: shuffles seeds, samples around them and fetches their features, a few batches ahead,
 * on threads and streams of its own. Apart from any padding, a batch is a pure function of the
 * options, the epoch and its number. */
#ifndef GBCORE_LOADER_H
#define GBCORE_LOADER_H

#include "gbcore/base.h"
#include "gbcore/context.h"
#include "gbcore/features.h"
#include "gbcore/graph.h"
#include "gbcore/sample.h"

typedef struct gb_loader gb_loader;
typedef struct gb_batch gb_batch;
typedef struct gb_batch_part gb_batch_part;

/* Rows to fetch for each batch, from exactly one of `store` and `table`. */
typedef struct gb_feature {
  uint64_t struct_size; /* also the step from one element of an array of these to the next */
  const gb_store* store;
  gb_array table;
  int32_t per_edge; /* nonzero: indexed by edge id, not by node */
  int32_t reserved;
  int32_t type;     /* in a typed graph: whose nodes have these rows */
  int32_t relation; /* or with `per_edge`, whose edges */
} gb_feature;

/* Pairs of one relation. The arrays are as their likes in gb_loader_options. */
typedef struct gb_typed_pairs {
  uint64_t struct_size; /* also the step from one element of an array of these to the next */
  gb_array src;
  gb_array dst;
  gb_array times;
  gb_array negative_src_weights;
  gb_array negative_dst_weights;
  int32_t relation;
  int32_t reverse_relation; /* that holds their reverses, for GB_EXCLUDE_PAIRS_AND_REVERSE */
} gb_typed_pairs;

typedef int32_t gb_exclusion;
enum {
  GB_EXCLUDE_NONE = 0,
  GB_EXCLUDE_PAIRS = 1,            /* a batch does not sample the edges that it is asked about */
  GB_EXCLUDE_PAIRS_AND_REVERSE = 2 /* nor their reverses */
};

typedef struct gb_loader_options {
  uint64_t struct_size;
  /* Its seed also drives shuffling and negatives, and must be the same on every rank. Edges that it
   * excludes are excluded from every batch. */
  const gb_sample_options* sampling;
  const gb_feature* features;
  int32_t num_features;
  gb_device device;   /* where batches are delivered */
  int64_t batch_size; /* 0: 1,024 */
  gb_choice shuffle;  /* unless GB_NO */
  /* Every rank gets the same number of batches: evened by repeating seeds, or with `drop_last` by
   * dropping them, along with a last batch that is short. */
  int32_t drop_last;
  int32_t rank;
  int32_t world_size; /* 0: 1 */
  /* Batches being fetched or waiting, up to 1,024; 0: 2. From 4 on, several share a sweep of the
   * disk. Samples without their features run further ahead: by one for each two threads on the CPU,
   * and by at least three if a cache can use the knowledge. */
  int32_t prefetch;
  /* Nonzero: a batch's edges are all those among its nodes, by destination. This needs distinct
   * seeds and the frontier layout, and excludes no edges. */
  int32_t induced;
  /* Optional. The seeds are then the pairs seeds[i] -> pair_dst[i], and the rest applies. */
  gb_array pair_dst;
  double negatives;               /* per pair; a batch rounds its total up */
  int32_t negatives_keep_sources; /* nonzero: negative j has the source of pair j % pairs */
  gb_choice reject_edges;         /* as in gb_negative_options */
  gb_exclusion exclude;
  int32_t threads; /* of each stage; 0: as the context */
  /* Optional, GB_FLOAT64 per node: negatives draw that end in proportion to these, which are
   * copied. */
  gb_array negative_src_weights;
  gb_array negative_dst_weights;
  /* Optional, for batches on the CPU: a GPU that they will be copied to. They are then made in
   * pinned memory, which is reused as that GPU's own would be. */
  gb_device pinned_for;
  /* Nonzero: a batch may be used on any stream. Its memory is reused only after the work on all of
   * the GPU's streams at its release, which must not fall within any stream's graph capture. With a
   * driver older than CUDA 12.5, only the stream that is given counts. */
  int32_t any_stream;
  /* For a timed graph, one per seed or pair; seeds default to their nodes' times. A pair's time
   * holds for both its ends and for its negatives. Those are drawn among the nodes whose times are
   * not later, and `reject_edges` heeds only the edges that are not later. */
  gb_array times;
  /* For a typed graph, one of these takes the place of `seeds`, which is NULL, and of the arrays
   * above. Each element is a group. No type or relation comes twice, and batches mix the groups. */
  const gb_typed_seeds* typed_seeds;
  const gb_typed_pairs* typed_pairs;
  int32_t num_groups;
  int32_t reject_loops; /* as in gb_negative_options, for pairs within one type */
  /* Nonzero: all batches have the same nodes_per_hop and edges_per_hop, until one outgrows them and
   * they grow. Each hop's real nodes and edges are followed by padding. That has features of zeros,
   * repeats a real id, and has edges only within itself. It is one more tree, with one more time.
   * `input_ids` and `pairs` are not padded. The first shapes come from 16 trial samples. */
  int32_t pad;
  int32_t reserved;
  /* Optional, both or neither, and copied: the first shapes, as another loader's padded batch has
   * them. With `induced`, the second is its edges_per_relation. */
  const int64_t* padded_nodes_per_hop;
  const int64_t* padded_edges_per_hop;
} gb_loader_options;

/* The arrays are on the loader's device, complete, and int64 apart from the masks and `nodes`,
 * which has the dtype of the graph's indices, or the widest that its relations need. Those that do
 * not apply are absent. Everything that this points to is valid until the batch is released.
 *
 * For a typed graph, the results of the types and relations lie end to end as in gb_sample_output,
 * and those of the groups likewise. `edges` and `pairs` are then vectors, in which each relation or
 * group has its sources, and right behind them its destinations. */
typedef struct gb_batch_info {
  uint64_t struct_size;
  int64_t epoch;
  int64_t number;
  gb_array input_ids; /* each seed's or pair's position among the loader's, or its group's */
  /* As in gb_sample_output. For pairs the seeds are their sorted distinct ends, or in a disjoint
   * sample the sources and then the destinations, without the sources that negatives keep. */
  gb_array nodes;
  gb_array trees;
  gb_array edges; /* two rows: sources, then destinations */
  gb_array edge_ids;
  gb_array indptr;
  gb_array pairs; /* two rows of places in `nodes`: the given pairs, then the negatives */
  const int64_t* nodes_per_hop;
  const int64_t* edges_per_hop; /* NULL for an induced subgraph */
  const gb_array* features;     /* in the order of the options */
  int32_t num_hops;
  int32_t num_features;
  gb_array times; /* of each tree's seed, in a timed graph */
  /* A graph without types counts as one relation and one group. */
  const int64_t* edges_per_relation;
  const int64_t* inputs_per_group;
  const int64_t* pairs_per_group; /* with the negatives */
  gb_array node_mask;             /* GB_BOOL, in a padded batch: true for the real ones */
  gb_array edge_mask;
} gb_batch_info;

typedef int32_t gb_stage;
enum { GB_STAGE_SAMPLE = 0, GB_STAGE_FETCH = 1, GB_STAGE_CONSUME = 2 };

/* Totals since the loader was made. */
typedef struct gb_loader_stats {
  uint64_t struct_size;
  int64_t batches_per_epoch;
  int64_t batches; /* handed out */
  int64_t bytes;   /* held by batches, whether lent, in flight or idle */
  double sample_seconds;
  double fetch_seconds;
  double consume_seconds; /* from handing a batch out to the request for the next */
  double wait_seconds;    /* that the consumer spent waiting */
  gb_stage bottleneck;    /* the stage with the most time per batch */
  int32_t reserved;
  /* The bytes of feature rows, by where they were found. */
  int64_t from_gpu_cache;
  int64_t from_gpu_memory;
  int64_t from_host_cache;
  int64_t from_host_memory; /* a table, or a file's pages that were taken from the page cache */
  int64_t from_file;
  int64_t from_function;
  char advice[256]; /* what to change for more speed, from the latest epoch; its words may change */
} gb_loader_stats;

/* Samples on the context's device, with its scratch limit; the context itself is
 * not kept. Copies the options, seeds and excluded edges, and borrows the graph, stores, tables and
 * edge weights. Every option is checked here. The loader serves only the process that made it: in a
 * forked child its calls are GB_ERR_ARGUMENT, and freeing it or its batches does nothing.
 * GB_ERR_RANGE: a seed or an excluded edge is outside the graph.
 * GB_ERR_ARGUMENT: a pair's time is before that of every node that could be its negative.
 * GB_ERR_NO_DEVICE: `options->device` is absent. */
GB_API gb_status gb_loader_create(gb_context* ctx, const gb_graph* graph, const gb_array* seeds,
                                  const gb_loader_options* options, gb_loader** loader);
/* Batches that are still lent stay valid. */
GB_API void gb_loader_free(gb_loader* loader);

/* Stops what is running, and starts this epoch at that batch.
 * GB_ERR_ARGUMENT: the epoch is negative, or has fewer batches. */
GB_API gb_status gb_loader_start(gb_loader* loader, int64_t epoch, int64_t first_batch);
/* Drops the batches that have not been handed out, and returns once the threads have ended. */
GB_API gb_status gb_loader_stop(gb_loader* loader);

/* Lends the next batch, or sets *batch to NULL at the epoch's end. A stage's failure is returned in
 * its batch's turn, and ends the epoch. A negative timeout waits without limit. Threads that
 * ask at once each get another batch, and a stopped loader is at its end.
 * GB_ERR_TIMEOUT: the batch is not ready yet.
 * GB_ERR_CANCELLED: another thread stopped or restarted the loader during the wait.
 * GB_ERR_ARGUMENT: the loader has never been started. */
GB_API gb_status gb_loader_next(gb_loader* loader, int64_t timeout_ms, gb_batch** batch);
GB_API gb_status gb_loader_get_stats(const gb_loader* loader, gb_loader_stats* stats);

GB_API gb_status gb_batch_get_info(const gb_batch* batch, gb_batch_info* info);

/* Gives a batch back, from any thread; accepts NULL. Device memory is reused only after the work
 * now queued on `stream`, a cudaStream_t. Holding many batches never blocks the loader. */
GB_API void gb_batch_release(gb_batch* batch, void* stream);

/* Takes the memory of one array of the batch's info, so that it can outlive the batch without
 * keeping the rest. The part is given back as a batch is.
 * GB_ERR_ARGUMENT: the array is not one of the batch's, or has been detached. */
GB_API gb_status gb_batch_detach(gb_batch* batch, const gb_array* array, gb_batch_part** part);
GB_API void gb_batch_part_release(gb_batch_part* part, void* stream);

#endif
