/* Python code that runs in the middle of a call: signal handlers, and allocations. */

static PyObject* thread_state;
static PyObject* contexts_name;
static void set_thread_state(PyObject* state) {
  thread_state = Py_NewRef(state);
  contexts_name = PyUnicode_InternFromString("contexts");
}

/* Takes the GIL for step(data), which returns -1 if it raised. That code may call gbcore, and must
 * then not find the context that is in use. The exception is left for the call to raise. */
static gb_status run_python(int (*step)(void*), void* data) {
  const PyGILState_STATE gil = PyGILState_Ensure();
  PyErr_Clear(); /* of a guess that there was no memory for */
  PyObject* in_use = PyObject_GetAttr(thread_state, contexts_name);
  PyObject* spare = in_use == NULL ? NULL : PyDict_New();
  const int failed =
      spare == NULL || PyObject_SetAttr(thread_state, contexts_name, spare) != 0 || step(data) != 0;
  gb_status status = GB_OK;
  if (!failed) {
    PyObject_SetAttr(thread_state, contexts_name, in_use);
  } else {
    status = PyErr_ExceptionMatches(PyExc_MemoryError) ? GB_ERR_MEMORY : GB_ERR_CANCELLED;
    PyObject* error[3];
    PyErr_Fetch(&error[0], &error[1], &error[2]);
    if (in_use != NULL) PyObject_SetAttr(thread_state, contexts_name, in_use);
    PyErr_Restore(error[0], error[1], error[2]);
  }
  Py_XDECREF(spare);
  Py_XDECREF(in_use);
  PyGILState_Release(gil);
  return status;
}

static int check_signals(void* unused) { return PyErr_CheckSignals(); }
static int32_t run_signal_handlers(void* unused) { return run_python(check_signals, NULL); }

static gb_status answer_signals(gb_context* ctx, int64_t interval_ms) {
  return gb_context_set_interrupt(ctx, run_signal_handlers, NULL, interval_ms);
}

/* `allocate_data` is a callable that takes the sizes, and returns views that it keeps alive. */

static int read_new_views(PyObject* views, gb_array* const* arrays, int count) {
  const int outcome = views == NULL ? -1 : read_views(views, arrays, count);
  Py_XDECREF(views);
  return outcome;
}

static int ask_for_csc(void* data) {
  gb_csc_output* out = data;
  gb_array* arrays[] = {&out->indptr, &out->indices, &out->edge_ids, &out->distances};
  PyObject* views = PyObject_CallFunction(out->allocate_data, "L", (long long)out->num_edges);
  return read_new_views(views, arrays, views != NULL && PyTuple_Size(views) == 4 ? 4 : 3);
}

static int ask_for_sample(void* data) {
  gb_sample_output* out = data;
  gb_array* arrays[] = {&out->nodes, &out->trees,    &out->sources,
                        &out->edges, &out->edge_ids, &out->indptr};
  return read_new_views(
      PyObject_CallFunction(out->allocate_data, "LLL", (long long)out->num_nodes,
                            (long long)out->num_edges, (long long)out->num_offsets),
      arrays, 6);
}

static gb_status allocate_csc(gb_csc_output* out) { return run_python(ask_for_csc, out); }
static gb_status allocate_sample(gb_sample_output* out) { return run_python(ask_for_sample, out); }

/* The lender is a callable that takes a size, and returns an address that it keeps valid. */

typedef struct {
  PyObject* lender;
  int64_t bytes;
  void* address;
} loan;

static int ask_for_loan(void* data) {
  loan* wanted = data;
  PyObject* address = PyObject_CallFunction(wanted->lender, "L", (long long)wanted->bytes);
  if (address == NULL) return -1;
  wanted->address = PyLong_AsVoidPtr(address);
  Py_DECREF(address);
  return PyErr_Occurred() ? -1 : 0;
}

static void* borrow(void* lender, int64_t bytes) {
  loan wanted = {lender, bytes, NULL};
  return run_python(ask_for_loan, &wanted) == GB_OK ? wanted.address : NULL;
}

static gb_status lend_when_captured(gb_context* ctx, PyObject* lender) {
  return gb_context_set_capture_allocator(ctx, borrow, lender);
}
