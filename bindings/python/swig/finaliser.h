/* An object that, as it dies, calls plan[0](*plan[1]) and then lets go of the plan. */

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

static PyObject* make_finaliser(PyObject* plan) {
  return PyCapsule_New(Py_NewRef(plan), NULL, run_plan);
}
