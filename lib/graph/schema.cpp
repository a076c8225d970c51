#include "graph/schema.h"

namespace gb::graph {

void Schema::throw_named(const FaultError& error) const {
  Fault fault = error.fault;
  if (!typed() || fault.kind >= FaultKind::kOffsetOverflow) throw error;  // That is an output's.
  const bool of_type = fault.kind == FaultKind::kSeedRange || fault.kind == FaultKind::kNodeRange ||
                       fault.kind == FaultKind::kRepeatedNode;
  const int64_t number = fault.position >> blame_shift();
  fault.position -= number << blame_shift();
  fail(error.status(), (of_type ? names->types : names->relations).at(number), ": ",
       FaultError(fault).what());
}

}  // namespace gb::graph
