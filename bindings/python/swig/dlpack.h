/* Reads and makes DLPack capsules. The structs follow the DLPack 1.0 ABI. */

typedef struct {
  void* data;
  int32_t device_type;
  int32_t device_id;
  int32_t ndim;
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
  int64_t* shape;
  int64_t* strides;
  uint64_t byte_offset;
} Tensor;

typedef struct LegacyTensor {
  Tensor tensor;
  void* manager;
  void (*deleter)(struct LegacyTensor*);
} LegacyTensor;

typedef struct VersionedTensor {
  uint32_t major;
  uint32_t minor;
  void* manager;
  void (*deleter)(struct VersionedTensor*);
  uint64_t flags;
  Tensor tensor;
} VersionedTensor;

enum { kReadOnlyFlag = 1 };
static const char kLegacyName[] = "dltensor";
static const char kVersionedName[] = "dltensor_versioned";

static PyObject* tuple_of(const int64_t* values, int count) {
  if (values == NULL && count > 0) return Py_NewRef(Py_None);
  PyObject* tuple = PyTuple_New(count);
  for (int i = 0; tuple != NULL && i < count; ++i) {
    PyObject* value = PyLong_FromLongLong(values[i]);
    if (value == NULL || PyTuple_SetItem(tuple, i, value) != 0) Py_CLEAR(tuple);
  }
  return tuple;
}

/* (address, device type, device id, type code, bits, shape, strides or None, read-only).
 * The capsule is not consumed: it keeps the memory alive for as long as it lives. */
static PyObject* read_dlpack(PyObject* capsule) {
  const Tensor* tensor = NULL;
  int read_only = 0;
  if (PyCapsule_IsValid(capsule, kVersionedName)) {
    const VersionedTensor* versioned = PyCapsule_GetPointer(capsule, kVersionedName);
    if (versioned->major != 1) {
      return PyErr_Format(PyExc_BufferError, "DLPack %u is not supported", versioned->major);
    }
    tensor = &versioned->tensor;
    read_only = (versioned->flags & kReadOnlyFlag) != 0;
  } else {
    tensor = PyCapsule_GetPointer(capsule, kLegacyName);
    if (tensor == NULL) return NULL;
  }
  return Py_BuildValue(
      "KiiiiNNi", (unsigned long long)tensor->data + tensor->byte_offset, tensor->device_type,
      tensor->device_id, tensor->lanes == 1 ? tensor->code : -1, tensor->bits,
      tuple_of(tensor->shape, tensor->ndim), tuple_of(tensor->strides, tensor->ndim), read_only);
}

/* One allocation serves either kind of capsule. */
typedef struct {
  LegacyTensor legacy;
  VersionedTensor versioned;
  PyObject* owner;
  int64_t shape_and_strides[];
} Export;

/* Consumers may call this from any thread. */
static void release_export(Export* export) {
  if (Py_IsInitialized()) {
    const PyGILState_STATE state = PyGILState_Ensure();
    Py_DECREF(export->owner);
    PyGILState_Release(state);
  }
  free(export);
}

static void delete_legacy(LegacyTensor* tensor) { release_export(tensor->manager); }
static void delete_versioned(VersionedTensor* tensor) { release_export(tensor->manager); }

/* A consumer renames the capsule, and then owns the tensor. */
static void delete_unconsumed(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, kLegacyName)) {
    delete_legacy(PyCapsule_GetPointer(capsule, kLegacyName));
  } else if (PyCapsule_IsValid(capsule, kVersionedName)) {
    delete_versioned(PyCapsule_GetPointer(capsule, kVersionedName));
  }
}

/* A capsule of a packed array that keeps `owner` alive. `dimensions` is a tuple of ints. */
static PyObject* make_dlpack(PyObject* owner, void* data, int device_type, int device_id, int code,
                             int bits, PyObject* dimensions, int versioned) {
  const Py_ssize_t ndim = PyTuple_Size(dimensions);
  if (ndim < 0) return NULL;
  Export* export = malloc(sizeof(Export) + 2 * ndim * sizeof(int64_t));
  if (export == NULL) return PyErr_NoMemory();
  int64_t* shape = export->shape_and_strides;
  int64_t* strides = shape + ndim;
  for (Py_ssize_t axis = ndim; axis-- > 0;) {
    shape[axis] = PyLong_AsLongLong(PyTuple_GetItem(dimensions, axis));
    strides[axis] = axis == ndim - 1 ? 1 : strides[axis + 1] * shape[axis + 1];
  }
  const Tensor tensor = {data,          device_type, device_id, (int32_t)ndim, (uint8_t)code,
                         (uint8_t)bits, 1,           shape,     strides,       0};
  export->legacy = (LegacyTensor){tensor, export, delete_legacy};
  export->versioned = (VersionedTensor){1, 0, export, delete_versioned, 0, tensor};
  export->owner = Py_NewRef(owner);
  PyObject* capsule = versioned
                          ? PyCapsule_New(&export->versioned, kVersionedName, delete_unconsumed)
                          : PyCapsule_New(&export->legacy, kLegacyName, delete_unconsumed);
  if (capsule == NULL) release_export(export);
  return capsule;
}
