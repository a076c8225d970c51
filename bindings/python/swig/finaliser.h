/* Ties a handle to an object that frees it as it dies. */

/* A plan is (free, its arguments, what the handle borrows). */
static void run_plan(PyObject* capsule) {
  PyObject* plan = PyCapsule_GetPointer(capsule, NULL);
  PyObject* type = NULL;
  PyObject* value = NULL;
  PyObject* traceback = NULL;
  PyErr_Fetch(&type, &value, &traceback); /* it may die while an exception unwinds */
  PyObject* result = PyObject_CallObject(PyTuple_GetItem(plan, 0), PyTuple_GetItem(plan, 1));
  if (result == NULL) PyErr_WriteUnraisable(plan);
  Py_XDECREF(result);
  Py_DECREF(plan);
  PyErr_Restore(type, value, traceback);
}

/* Returns (make(*arguments), finaliser), which will call release(handle, *more). It is one step,
 * so that Ctrl-C cannot come between the two and lose a handle, such as that of a running read. */
static PyObject* make_owned(PyObject* make, PyObject* arguments, PyObject* release, PyObject* more,
                            PyObject* borrowed) {
  PyObject* first = Py_BuildValue("(N)", PyObject_CallObject(make, arguments));
  if (first == NULL) return NULL;
  PyObject* owned = NULL;
  PyObject* plan = Py_BuildValue("ONO", release, PySequence_Concat(first, more), borrowed);
  if (plan != NULL) {
    owned = Py_BuildValue("ON", PyTuple_GetItem(first, 0), PyCapsule_New(plan, NULL, run_plan));
  }
  Py_DECREF(first);
  return owned;
}
