// The IVF-Flat file. docs/formats.md describes it; version 1 must stay readable for ever.
#include <algorithm>
#include <array>
#include <cstring>

#include "io/crc32.h"
#include "io/file.h"
#include "knn/ivf.h"
#include "runtime/dtype.h"

namespace gb::knn {
namespace {

constexpr std::array<char, 8> kMagic = {'\x89', 'G', 'B', 'I', 'N', 'D', 'E', 'X'};
constexpr uint32_t kVersion = 1;
constexpr int64_t kChunkBytes = 16 << 20;

struct Header {
  std::array<char, 8> magic;
  uint32_t version;
  gb_index_kind kind;
  gb_metric metric;
  gb_dtype dtype;
  int64_t dims;
  int64_t n_lists;
  int64_t rows;
  int64_t rows_ever_added;
  int64_t reserved;
};
static_assert(sizeof(Header) == 64);

// Passes rows between the file and the back end's memory, in packed chunks on the host.
template <class Pass>
void for_each_chunk(const Worker& worker, int64_t count, int64_t row_bytes, Pass&& pass) {
  const int64_t batch = worker.batch_size(count, row_bytes + 16, kChunkBytes);
  const Buffer host(GB_MEMORY_HOST, GB_DEVICE_CPU, batch * row_bytes);
  for (int64_t first = 0; first < count; first += batch) {
    check_interrupt();
    pass(first, Rows{host.data(), std::min(batch, count - first), row_bytes, row_bytes});
  }
}

class Writer {
 public:
  explicit Writer(const std::string& path) : file_(path) {}

  void write(const void* data, int64_t bytes) {
    checksum_ = io::crc32(checksum_, data, bytes);
    file_.append(data, bytes);
  }

  void write_rows(const Worker& worker, const Rows& rows, const Ids& chosen) {
    for_each_chunk(worker, chosen.count, rows.row_bytes, [&](int64_t first, const Rows& host) {
      const Arena::Scope scope(worker.scratch());
      const Rows gathered = worker.take_rows(host.count, rows.row_bytes);
      const bool all = !chosen.present();
      worker.move_rows(all ? rows.slice(first, host.count) : rows, chosen.slice(first, host.count),
                       gathered, {}, host.count);
      worker.copy(gathered, host);
      worker.wait();
      write(host.data, host.span_bytes());
    });
  }

  void commit() {
    file_.append(&checksum_, sizeof checksum_);
    file_.commit();
  }

 private:
  io::AtomicFile file_;
  uint32_t checksum_ = 0;
};

class Reader {
 public:
  explicit Reader(const std::string& path) : file_(path) {}

  void expect(bool condition, const char* problem) const {
    if (!condition) fail(GB_ERR_FILE, file_.path(), " is damaged: ", problem);
  }

  void read(void* data, int64_t bytes) {
    file_.read(offset_, data, bytes);
    checksum_ = io::crc32(checksum_, data, bytes);
    offset_ += bytes;
  }

  template <class Inspect>
  void read_rows(const Worker& worker, const Rows& to, Inspect&& inspect) {
    for_each_chunk(worker, to.count, to.row_bytes, [&](int64_t first, const Rows& host) {
      read(host.data, host.span_bytes());
      inspect(host);
      worker.copy(host, to.slice(first, host.count));
      worker.wait();
    });
  }

  // Nothing is allocated for a header that the file's size does not bear out.
  Header read_header() {
    const int64_t size = file_.size();
    Header header{};
    read(&header, std::min<int64_t>(size, sizeof header));
    if (header.magic != kMagic) fail(GB_ERR_FILE, file_.path(), " is not a gbcore index");
    expect(size >= int64_t{sizeof header}, "it is truncated");
    if (header.version != kVersion) {
      fail(GB_ERR_FILE, file_.path(), " has index format version ", header.version,
           ", but this gbcore reads only version ", kVersion, ": upgrade it");
    }
    expect(header.kind == GB_INDEX_IVF_FLAT && is_metric(header.metric) &&
               is_element(header.dtype) && header.dims > 0 && header.dims <= kMostDims &&
               header.n_lists > 0 && header.n_lists <= INT32_MAX && header.rows >= 0 &&
               header.rows_ever_added >= header.rows && header.rows_ever_added >> 62 == 0 &&
               header.reserved == 0,
           "its header is invalid");
    const __int128 promised =
        __int128{header.n_lists} * (4 * header.dims + 8) +
        __int128{header.rows} * (header.dims * describe(header.dtype).size + 8) + sizeof header +
        sizeof checksum_;
    expect(size >= promised, "it is truncated");
    expect(size == promised, "it is longer than its header says");
    return header;
  }

  void check_end() {
    uint32_t stored = 0;
    file_.read(offset_, &stored, sizeof stored);
    expect(stored == checksum_, "its checksum does not match");
  }

 private:
  io::File file_;
  int64_t offset_ = 0;
  uint32_t checksum_ = 0;
};

}  // namespace

void IvfIndex::save(const Worker& worker, const std::string& path) const {
  const Ids used = list_slots(worker, slots_.starts, sizes_);
  const Header header{kMagic,          kVersion,  GB_INDEX_IVF_FLAT, metric_,          dtype_,
                      centroids_.dims, n_lists(), used.count,        rows_ever_added_, 0};
  Writer file(path);
  file.write(&header, sizeof header);
  file.write(sizes_.data(), n_lists() * 8);
  file.write_rows(worker, centroids_.rows, Ids{nullptr, n_lists()});
  file.write_rows(worker, slots_.id_rows(), used);
  file.write_rows(worker, slots_.rows.rows, used);
  file.commit();
}

IvfIndex::IvfIndex(const Worker& worker, const std::string& path)
    : device_(worker.context().device()) {
  Reader file(path);
  const Header header = file.read_header();
  metric_ = header.metric;
  dtype_ = header.dtype;
  rows_ever_added_ = header.rows_ever_added;

  std::vector<int64_t> sizes(header.n_lists);
  file.read(sizes.data(), header.n_lists * 8);
  int64_t unlisted = header.rows;
  for (const int64_t size : sizes) {
    file.expect(in_range(size, unlisted + 1), "its lists do not add up to its rows");
    unlisted -= size;
  }
  file.expect(unlisted == 0, "its lists do not add up to its rows");

  allocate_centroids(worker, header.n_lists, header.dims);
  file.read_rows(worker, centroids_.rows, [](const Rows&) {});
  encode_centroids(worker);
  slots_ = allocate_slots(worker, sizes);
  file.read_rows(worker, slots_.id_rows(), [&](const Rows& host) {
    for (const int64_t id : std::span(reinterpret_cast<int64_t*>(host.data), host.count)) {
      file.expect(in_range(id, INT64_MAX), "it holds a negative id");
      id_limit_ = std::max(id_limit_, id + 1);
    }
  });
  file.read_rows(worker, slots_.rows.rows, [](const Rows&) {});
  file.check_end();
  worker.encode(slots_.rows, slots_.codes);
  set_sizes(worker, sizes);
}

}  // namespace gb::knn
