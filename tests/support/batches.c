#include "batches.h"

static void release(void* batch) { gb_batch_release(batch, NULL); }

gb_batch_info next_batch(Fixture* f, gb_loader* loader) {
  gb_batch* batch = NULL;
  gb_batch_info info = {sizeof info};
  assert_ok(gb_loader_next(loader, -1, &batch));
  defer(f, release, batch);
  assert_ok(gb_batch_get_info(batch, &info));
  return info;
}
