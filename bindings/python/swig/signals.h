/* Runs Python's signal handlers during a long call. If one raises, the call ends with that. */

/* A handler may call gbcore, and must then not find the context that is in use. */
static int32_t run_signal_handlers(void* thread_state) {
  const PyGILState_STATE gil = PyGILState_Ensure();
  PyObject* fields = PyObject_GetAttrString(thread_state, "__dict__");
  PyObject* in_use = fields == NULL ? NULL : PyMapping_GetItemString(fields, "contexts");
  PyObject* spare = in_use == NULL ? NULL : PyDict_New();
  const int raised = spare == NULL || PyDict_SetItemString(fields, "contexts", spare) != 0 ||
                     PyErr_CheckSignals() != 0;
  if (spare != NULL) PyDict_SetItemString(fields, "contexts", in_use);
  Py_XDECREF(spare);
  Py_XDECREF(in_use);
  Py_XDECREF(fields);
  PyGILState_Release(gil);
  return raised;
}

/* `thread_state` must outlive the context. */
static gb_status answer_signals(gb_context* ctx, PyObject* thread_state, int64_t interval_ms) {
  return gb_context_set_interrupt(ctx, run_signal_handlers, thread_state, interval_ms);
}
