// The file of any index: a header, what its kind keeps, and a checksum. docs/formats.md describes
// it; version 1 must stay readable for ever.
#pragma once

#include <functional>
#include <string>

#include "io/file.h"
#include "knn/worker.h"

namespace gb::knn {

struct IndexHeader {
  gb_index_kind kind;
  gb_metric metric;
  gb_dtype dtype;
  int64_t dims;
  int64_t n_lists;
  int64_t rows;
  int64_t rows_ever_added;
};

class IndexWriter {
 public:
  IndexWriter(const std::string& path, const IndexHeader& header);

  void write(const void* data, int64_t bytes);
  // From the back end's memory: the chosen rows, or the first `chosen.count` if it is absent.
  void write_rows(const Worker& worker, const Rows& rows, const Ids& chosen);
  // Until then the path keeps its old content.
  void commit();

 private:
  io::AtomicFile file_;
  uint32_t checksum_ = 0;
};

class IndexReader {
 public:
  // Reads and checks the header.
  explicit IndexReader(const std::string& path);

  const IndexHeader& header() const { return header_; }
  void expect(bool condition, const char* problem) const;
  // Comes first, so that nothing is allocated for a header that the file's size does not bear out.
  void expect_body(__int128 bytes) const;

  void read(void* data, int64_t bytes);
  // Into the back end's memory. `inspect` sees each chunk on the host.
  void read_rows(const Worker& worker, const Rows& to,
                 const std::function<void(const Rows&)>& inspect = {});
  void check_end();

 private:
  io::File file_;
  IndexHeader header_{};
  int64_t offset_ = 0;
  uint32_t checksum_ = 0;
};

}  // namespace gb::knn
