/* The release's demo, built against the release's header, on today's library. */
#include <stdio.h>
#include <unistd.h>

#include "support/fixture.h"

static char demo[4096];

static void released_demo_checks_its_results(Fixture* f) {
  (void)f;
  const int child = fork_for_test();
  if (child == 0) {
    alarm(600); /* It is a whole job, and slow under the sanitizers. */
    _exit(execl(demo, demo, (char*)NULL));
  }
  assert_true(child_succeeds(child));
}

int main(int argc, char** argv) {
  (void)argc;
  snprintf(demo, sizeof demo, "%s-demo", argv[0]);
  const Test tests[] = {CPU_TEST(released_demo_checks_its_results)};
  return run_on_backends(tests, COUNT(tests));
}
