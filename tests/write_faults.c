/* Saves that meet a full disk, or are killed, at each of their steps. */
#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "faults/writes.h"
#include "support/world.h"

static int is_a_save(const Operation* operation) {
  return strncmp(operation->name, "save", 4) == 0;
}

static void full_disk_leaves_the_old_file_and_no_other(Fixture* f) {
  World* w = new_world(f);
  const uint64_t old = state_of(w);
  FOR_EACH_OPERATION (save) {
    if (!is_a_save(save)) continue;
    const Outcome saved = expected_outcome(f, w, save);
    reset_world(w);
    for (int step = 1;; ++step) {
      write_faults = (WriteFaults){step, ENOSPC};
      const gb_status status = save->run(w, f->ctx);
      write_faults.fail_at = 0;
      assert_int_equal(count_entries(w->folder), 1);
      if (status == GB_OK) {
        assert_true(step > 8);
        break;
      }
      assert_fails(status, GB_ERR_IO, "No space left");
      assert_int_equal(state_of(w), old);
    }
    assert_outcome(w, save, saved);
  }
}

static void kill_leaves_the_old_file_or_the_new(Fixture* f) {
  World* w = new_world(f);
  const uint64_t old = state_of(w);
  FOR_EACH_OPERATION (save) {
    if (!is_a_save(save)) continue;
    const Outcome saved = expected_outcome(f, w, save);
    reset_world(w);
    for (int step = 1; state_of(w) == old; ++step) {
      const int child = fork_for_test();
      if (child == 0) {
        write_faults = (WriteFaults){step, 0};
        _exit(save->run(w, f->ctx));
      }
      int status = 0;
      waitpid(child, &status, 0);
      assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    }
    assert_outcome(w, save, saved);
  }
}

int main(void) {
  const Test tests[] = {
      CPU_TEST(full_disk_leaves_the_old_file_and_no_other),
      CPU_TEST(kill_leaves_the_old_file_or_the_new),
  };
  return run_on_backends(tests, COUNT(tests));
}
