/* Every public operation as one call on small inputs, for tests that put them all under the same
 * strain. An operation frees the handles that it makes, and asserts nothing. */
#ifndef GBCORE_TESTS_OPERATIONS_H
#define GBCORE_TESTS_OPERATIONS_H

#include "fixture.h"

/* Inputs and handles, with room for one thread's results. */
typedef struct World World;

typedef struct {
  const char* name;
  gb_status (*run)(World* w, gb_context* ctx);
  int reuses_scratch; /* promised to allocate nothing when it is repeated */
  int changes_index;
} Operation;

extern const Operation kOperations[];
extern const int kOperationCount;
#define FOR_EACH_OPERATION(name) \
  for (const Operation* name = kOperations; (name) < kOperations + kOperationCount; ++(name))

World* new_world(Fixture* f);
/* The same graph, stores and indexes, for another thread. */
World* shared_world(Fixture* f, const World* w);

/* A hash of the operation's results and of all that operations may change: an index and a file. */
typedef struct {
  uint64_t results;
  uint64_t state;
} Outcome;

/* These use a context of the world's own. A reset drops the results and undoes any change. */
void drop_results(World* w);
void reset_world(World* w);
uint64_t state_of(World* w);
Outcome outcome_of(World* w);

/* Runs it undisturbed. */
Outcome expected_outcome(Fixture* f, World* w, const Operation* operation);
void assert_outcome(World* w, const Operation* operation, Outcome wanted);

/* Like the fixture's. The caller frees it. */
gb_context* new_context(const Fixture* f);

#endif
