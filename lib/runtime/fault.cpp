#include "runtime/fault.h"

#include <bit>

#include "runtime/error.h"

namespace gb {

void throw_fault(const Fault& fault) {
  const auto entry = [&](const char* array) {
    return text(array, "[", fault.position, "] = ", fault.value);
  };
  const auto outside = [&](const char* array, const char* whole, const char* parts) {
    return Error(GB_ERR_RANGE, text(entry(array), " is outside the ", whole, ", which has ",
                                    fault.limit, " ", parts));
  };
  switch (fault.kind) {
    case FaultKind::kSeedRange: throw outside("seeds", "graph", "nodes");
    case FaultKind::kNegativeSeed: fail(GB_ERR_RANGE, entry("seeds"), " is negative");
    case FaultKind::kNegativeId: fail(GB_ERR_RANGE, entry("ids"), " is negative");
    case FaultKind::kExcludedRange: throw outside("an end of exclude", "graph", "nodes");
    case FaultKind::kExcludedEdgeRange: throw outside("exclude", "graph", "edges");
    case FaultKind::kBadWeight:
      fail(GB_ERR_ARGUMENT, "weights[", fault.position, "] = ", std::bit_cast<double>(fault.value),
           ", but a weight must be finite and not negative");
    case FaultKind::kTooDense:
      fail(GB_ERR_ARGUMENT, "all ", fault.value, " draws of negative pair ", fault.position,
           " were edges: the graph is too dense to reject them");
    case FaultKind::kNodeRange: throw outside("nodes", "graph", "nodes");
    case FaultKind::kRowRange: throw outside("ids", "table", "rows");
    case FaultKind::kSourceRange: throw outside("src", "graph", "source nodes");
    case FaultKind::kDestinationRange: throw outside("dst", "graph", "nodes");
    case FaultKind::kNeighbourRange: throw outside("indices", "graph", "source nodes");
    case FaultKind::kIndptrStart: fail(GB_ERR_ARGUMENT, entry("indptr"), ", but must be 0");
    case FaultKind::kIndptrRange:
      fail(GB_ERR_ARGUMENT, entry("indptr"), " is outside the ", fault.limit, " edges");
    case FaultKind::kIndptrFalls:
      fail(GB_ERR_ARGUMENT, entry("indptr"), " is below the ", fault.limit,
           " before it: indptr must not fall");
    case FaultKind::kIndptrEnd:
      fail(GB_ERR_ARGUMENT, entry("indptr"), " is its last entry, but there are ", fault.limit,
           " edges");
    case FaultKind::kRepeatedNode:
      fail(GB_ERR_ARGUMENT, entry("nodes"), " repeats node ", fault.value,
           ": a subgraph's nodes must be distinct");
    case FaultKind::kColumnsOverlap:
      fail(GB_ERR_ARGUMENT, "the nodes' columns hold ", fault.value, " of the graph's ",
           fault.limit, " edges, so they overlap: indptr must not fall");
    case FaultKind::kOffsetOverflow:
      fail(GB_ERR_ARGUMENT, "the result has ", fault.value,
           " edges, too many for an int32 indptr: pass an int64 one");
    case FaultKind::kOutputTooSmall:
      fail(GB_ERR_CAPACITY, "the result has ", fault.value,
           " edges, but the outputs have room for ", fault.limit);
    case FaultKind::kOutputTooLarge:
      fail(GB_ERR_ARGUMENT, "the result has ", fault.value, " edges, but its size was given as ",
           fault.limit);
    case FaultKind::kValueOverflow:
      fail(GB_ERR_ARGUMENT, "entry ", fault.position, " of an int32 output would be ", fault.value,
           ", which does not fit: pass an int64 one");
  }
  fail(GB_ERR_INTERNAL, "unknown fault ", static_cast<int>(fault.kind));
}

}  // namespace gb
