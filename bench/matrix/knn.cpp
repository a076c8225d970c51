// The kNN matrix on Google Benchmark: shapes by dtypes by id types by scopes for IVF-Flat, and
// shapes by the ways that data can arrive for exact search.
#include <benchmark/benchmark.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "device.h"

namespace {

constexpr int64_t kQueries = 1000;
constexpr int64_t kNeighbours = 32;
constexpr int64_t kLists = 4096;
constexpr int64_t kProbes = 20;

gb_context* ctx = nullptr;

void check(gb_status status) {
  if (status != GB_OK) throw std::runtime_error(gb_last_error());
}

struct Array {
  Array(gb_memory memory, int64_t rows, int64_t cols, gb_dtype dtype) {
    const int64_t bytes = rows * cols * gb_dtype_size(dtype);
    const gb_device device = memory == GB_MEMORY_DEVICE ? GB_DEVICE_CUDA : GB_DEVICE_CPU;
    // Linux would grant it, and then kill the process.
    if (device == GB_DEVICE_CPU && bytes > sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2) {
      throw std::runtime_error("it needs more than half of the host's memory");
    }
    gb_buffer* made = nullptr;
    check(gb_buffer_create(memory, device, bytes, &made));
    buffer.reset(made);
    view = {gb_buffer_data(made), rows, cols, 0, dtype, device};
  }

  Array copied_to(gb_memory memory) const {
    Array copy(memory, view.rows, view.cols, view.dtype);
    check(gb_copy(ctx, &view, &copy.view));
    return copy;
  }

  std::unique_ptr<gb_buffer, decltype(&gb_buffer_free)> buffer{nullptr, gb_buffer_free};
  gb_array view{};
};

struct Results {
  explicit Results(gb_dtype id_dtype) : ids(GB_MEMORY_DEVICE, kQueries, kNeighbours, id_dtype) {}

  std::vector<int64_t> host_ids() const {
    const Array host = ids.copied_to(GB_MEMORY_HOST);
    const auto as_vector = [](auto* first) {
      return std::vector<int64_t>(first, first + kQueries * kNeighbours);
    };
    return ids.view.dtype == GB_INT64 ? as_vector(static_cast<int64_t*>(host.view.data))
                                      : as_vector(static_cast<uint32_t*>(host.view.data));
  }

  Array distances{GB_MEMORY_DEVICE, kQueries, kNeighbours, GB_FLOAT32};
  Array ids;
  gb_search_output out{sizeof out, distances.view, ids.view};
};

struct Spec {
  int64_t rows;
  int64_t dims;
  gb_dtype dtype;
  bool clustered;

  bool operator==(const Spec&) const = default;
  std::string name() const {
    return std::string(clustered ? "clustered/" : "uniform/") + std::to_string(rows) + "x" +
           std::to_string(dims) + "/" + gb_dtype_name(dtype);
  }
};

struct Workload {
  explicit Workload(const Spec& given) : spec(given) {
    generate(data.view, spec.clustered, 0);
    generate(queries.view, spec.clustered, 1);
    Results exact(GB_INT64);
    check(gb_knn(ctx, &data.view, &queries.view, nullptr, &exact.out));
    truth = exact.host_ids();
  }

  double recall(const Results& results) const {
    const std::vector<int64_t> found = results.host_ids();
    int64_t hits = 0;
    for (int64_t i = 0; i < std::ssize(found); ++i) {
      const auto first = truth.begin() + i / kNeighbours * kNeighbours;
      hits += std::count(first, first + kNeighbours, found[i]);
    }
    return static_cast<double>(hits) / static_cast<double>(found.size());
  }

  Spec spec;
  Array data{GB_MEMORY_DEVICE, spec.rows, spec.dims, spec.dtype};
  Array queries{GB_MEMORY_DEVICE, kQueries, spec.dims, spec.dtype};
  std::vector<int64_t> truth;
};

// Cases are registered workload by workload, so one at a time is enough.
std::optional<Workload> current;

enum Scope { kBuild = 1, kSearch = 2, kBoth = kBuild | kSearch };

void ivf(benchmark::State& state, const Workload& workload, gb_dtype id_dtype, Scope scope) {
  std::unique_ptr<gb_index, decltype(&gb_index_free)> index(nullptr, gb_index_free);
  Results results(id_dtype);
  const auto run = [&](Scope part) {
    if ((part & kBuild) != 0) {
      const gb_index_options options{
          .struct_size = sizeof options, .kind = GB_INDEX_IVF_FLAT, .n_lists = kLists};
      gb_index* built = nullptr;
      check(gb_index_create(ctx, &workload.data.view, &options, &built));
      index.reset(built);
    }
    if ((part & kSearch) == 0) return;
    const gb_search_options options{.struct_size = sizeof options, .n_probes = kProbes};
    check(gb_index_search(ctx, index.get(), &workload.queries.view, &options, &results.out));
  };
  run(kBoth);
  state.counters["recall"] = workload.recall(results);
  while (state.KeepRunning()) {
    if ((scope & kBuild) != 0) index.reset();
    state.SetIterationTime(cold_seconds([&] { run(scope); }));
  }
}

struct Arrival {
  const char* name;
  gb_memory memory;
  bool copied_first;
  gb_dtype id_dtype = GB_INT64;
};

void exact(benchmark::State& state, const Workload& workload, const Arrival& arrival) {
  const Array given = workload.data.copied_to(arrival.memory);
  Results results(arrival.id_dtype);
  const auto run = [&] {
    if (arrival.copied_first) check(gb_copy(ctx, &given.view, &workload.data.view));
    const gb_array& data = arrival.copied_first ? workload.data.view : given.view;
    check(gb_knn(ctx, &data, &workload.queries.view, nullptr, &results.out));
  };
  run();
  if (results.host_ids() != workload.truth) throw std::logic_error("exact results differ");
  while (state.KeepRunning()) {
    if (arrival.memory == GB_MEMORY_MANAGED) send_to_host(given.view);
    state.SetIterationTime(cold_seconds(run));
  }
}

template <class Case>
void add_case(const std::string& name, const Spec& spec, int iterations, Case run) {
  const auto guarded = [=](benchmark::State& state) {
    try {
      if (!current || current->spec != spec) current.emplace(spec);
      run(state, *current);
    } catch (const std::runtime_error& error) {
      state.SkipWithError((std::string("skipped: ") + error.what()).c_str());
    }
  };
  benchmark::RegisterBenchmark((spec.name() + "/" + name).c_str(), guarded)
      ->Iterations(iterations)
      ->UseManualTime()
      ->Unit(benchmark::kMillisecond);
}

void add_ivf_cases(const Spec& spec) {
  const std::pair<const char*, Scope> scopes[] = {
      {"build", kBuild}, {"search", kSearch}, {"both", kBoth}};
  for (const gb_dtype ids : {GB_INT64, GB_UINT32}) {
    for (const auto& named : scopes) {
      const Scope scope = named.second;
      add_case(std::string("ivf/") + gb_dtype_name(ids) + "/" + named.first, spec,
               scope == kSearch ? 20 : 2,
               [=](auto& state, auto& workload) { ivf(state, workload, ids, scope); });
    }
  }
}

void add_exact_cases(const Spec& spec) {
  for (const Arrival& arrival : {Arrival{"device", GB_MEMORY_DEVICE, false, GB_UINT32},
                                 {"device", GB_MEMORY_DEVICE, false},
                                 {"plain-copy", GB_MEMORY_HOST, true},
                                 {"pageable-streamed", GB_MEMORY_HOST, false},
                                 {"pinned-copy", GB_MEMORY_PINNED, true},
                                 {"pinned-mapped", GB_MEMORY_PINNED, false},
                                 {"managed", GB_MEMORY_MANAGED, false}}) {
    add_case(std::string("exact/") + gb_dtype_name(arrival.id_dtype) + "/" + arrival.name, spec,
             arrival.memory == GB_MEMORY_DEVICE ? 10 : 2,
             [=](auto& state, auto& workload) { exact(state, workload, arrival); });
  }
}

}  // namespace

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  const gb_context_options options{.struct_size = sizeof options, .device = GB_DEVICE_CUDA};
  if (gb_context_create(&options, &ctx) != GB_OK) {
    std::printf("knn matrix: skipped, %s\n", gb_last_error());
    return 0;
  }
  const std::pair<int64_t, int64_t> shapes[] = {
      {2'000'000, 128}, {10'000'000, 128}, {10'000, 8192}};
  for (const auto& [rows, dims] : shapes) {
    add_exact_cases({rows, dims, GB_FLOAT32, false});
    for (const gb_dtype dtype : {GB_FLOAT32, GB_INT8, GB_UINT8}) {
      add_ivf_cases({rows, dims, dtype, false});
    }
    add_ivf_cases({rows, dims, GB_FLOAT32, true});
  }
  benchmark::RunSpecifiedBenchmarks();
  current.reset();
  gb_context_free(ctx);
} catch (const std::exception& error) {
  std::fprintf(stderr, "knn matrix: %s\n", error.what());
  return 1;
}
