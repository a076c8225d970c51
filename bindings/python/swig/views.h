/* A view is a tuple that starts (address, rows, cols, row_stride, dtype, device), or None. */

static int read_view(PyObject* view, gb_array* array) {
  long long fields[6] = {0};
  for (int i = 0; view != Py_None && i < 6; ++i) {
    PyObject* field = PyTuple_GetItem(view, i);
    if (field == NULL) return -1;
    fields[i] = PyLong_AsLongLong(field);
    if (fields[i] == -1 && PyErr_Occurred()) return -1;
  }
  *array = (gb_array){.data = (void*)(intptr_t)fields[0],
                      .rows = fields[1],
                      .cols = fields[2],
                      .row_stride = fields[3],
                      .dtype = (gb_dtype)fields[4],
                      .device = (gb_device)fields[5]};
  return 0;
}

static int read_views(PyObject* tuple, gb_array* const* arrays, int count) {
  for (int i = 0; i < count; ++i) {
    PyObject* view = PyTuple_GetItem(tuple, i);
    if (view == NULL || read_view(view, arrays[i]) != 0) return -1;
  }
  return 0;
}

/* A list of views as the bytes of a C array of gb_array. */
static PyObject* pack_views(PyObject* views) {
  const Py_ssize_t count = PyList_Size(views);
  PyObject* packed = count < 0 ? NULL : PyBytes_FromStringAndSize(NULL, count * sizeof(gb_array));
  for (Py_ssize_t i = 0; packed != NULL && i < count; ++i) {
    if (read_view(PyList_GetItem(views, i), (gb_array*)PyBytes_AsString(packed) + i) != 0) {
      Py_CLEAR(packed);
    }
  }
  return packed;
}

static PyObject* view_of(const gb_array* array) {
  if (array->dtype == GB_DTYPE_NONE) return Py_NewRef(Py_None);
  return Py_BuildValue("KLLLii", (unsigned long long)array->data, (long long)array->rows,
                       (long long)array->cols, (long long)array->row_stride, array->dtype,
                       array->device);
}
