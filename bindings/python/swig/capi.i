// The C API as a private Python module. Statuses become exceptions, arrays are tuples, addresses
// are ints, and every call releases the GIL.
%module(package="gbcore") _capi

%{
#include "gbcore/gbcore.h"
#include "views.h"
#include "dlpack.h"
#include "finaliser.h"
#include "signals.h"

static PyObject* error_raiser;
static void set_error_raiser(PyObject* raiser) { error_raiser = Py_NewRef(raiser); }
static int raise_status(gb_status status) {
  if (status == GB_OK) return 0;
  if (PyErr_Occurred()) return -1; /* from a signal handler */
  Py_XDECREF(PyObject_CallFunction(error_raiser, "iyi", status, gb_last_error(), gb_last_errno()));
  return -1;
}
static int64_t int64_at(const int64_t* values, int64_t i) { return values[i]; }
%}

#define GB_API
%include <stdint.i>

%typemap(in) int64_t {
  $1 = PyLong_AsLongLong($input);
  if ($1 == -1 && PyErr_Occurred()) SWIG_fail;
}
%typemap(in) void* {
  $1 = PyLong_AsVoidPtr($input);
  if ($1 == NULL && PyErr_Occurred()) SWIG_fail;
}
%typemap(out) void* { $result = PyLong_FromVoidPtr($1); }

%typemap(in) const char* path {
  if (PyBytes_AsStringAndSize($input, &$1, NULL) != 0) SWIG_fail;
}
%typemap(freearg) const char* path "";

// C arrays come as bytes, which the caller keeps alive.
%typemap(in) const gb_edge_data* edge_data, const int64_t* shape, const gb_hop_options* hops,
             const gb_feature* features {
  $1 = ($1_ltype)PyBytes_AsString($input);
  if ($1 == NULL) SWIG_fail;
}

%typemap(in) int64_t* nodes_per_hop, int64_t* edges_per_hop {
  $1 = ($1_ltype)PyByteArray_AsString($input);
}

%typemap(in) gb_array* (gb_array array) {
  if (read_view($input, &array) != 0) SWIG_fail;
  $1 = &array;
}
%typemap(in) const gb_array* (gb_array array) {
  if (read_view($input, &array) != 0) SWIG_fail;
  $1 = $input == Py_None ? NULL : &array;
}

%typemap(out) gb_array* { $result = view_of($1); }

%typemap(out) gb_status {
  if (raise_status($1) != 0) SWIG_fail;
  $result = Py_NewRef(Py_None);
}

%typemap(in, numinputs=0) SWIGTYPE** ($*1_ltype handle = NULL) { $1 = &handle; }
%typemap(argout) SWIGTYPE** {
  Py_DECREF($result);
  $result = SWIG_NewPointerObj(*$1, $*1_descriptor, 0);
}
%typemap(in, numinputs=0) int32_t* count (int32_t value = 0), gb_memory* memory (int32_t value = 0) {
  $1 = &value;
}
%typemap(in, numinputs=0) int64_t* removed (int64_t value = 0), int64_t* num_nodes (int64_t value = 0) {
  $1 = &value;
}
%typemap(argout) int32_t* count, gb_memory* memory, int64_t* removed, int64_t* num_nodes {
  Py_DECREF($result);
  $result = PyLong_FromLongLong(*$1);
}

// The outputs of the quickest calls are tuples of views, since each field of a struct costs a
// microsecond. Such a call returns its count, which for a CSC result may be more than had room.
%typemap(in) gb_csc_output* out (gb_csc_output given = {0}) {
  given.struct_size = sizeof given;
  gb_array* fields[] = {&given.indptr, &given.indices, &given.edge_ids};
  if (read_views($input, fields, 3) != 0) SWIG_fail;
  $1 = &given;
}
%typemap(argout) gb_csc_output* out {
  Py_DECREF($result);
  $result = PyLong_FromLongLong($1->num_edges);
}
%typemap(out) gb_status gb_index_select, gb_status gb_subgraph {
  if ($1 != GB_ERR_CAPACITY && raise_status($1) != 0) SWIG_fail;
  $result = Py_NewRef(Py_None);
}
%typemap(in) gb_search_output* out (gb_search_output given = {0}) {
  given.struct_size = sizeof given;
  gb_array* fields[] = {&given.distances, &given.ids};
  if (read_views($input, fields, 2) != 0) SWIG_fail;
  $1 = &given;
}
%typemap(argout) gb_search_output* out {
  Py_DECREF($result);
  $result = PyLong_FromLongLong($1->plain_scans);
}

void set_error_raiser(PyObject* raiser);
int64_t int64_at(const int64_t* values, int64_t i);
PyObject* pack_views(PyObject* views);
PyObject* make_owned(PyObject* make, PyObject* arguments, PyObject* release, PyObject* more,
                     PyObject* borrowed);
gb_status answer_signals(gb_context* ctx, PyObject* thread_state, int64_t interval_ms);
PyObject* read_dlpack(PyObject* capsule);
PyObject* make_dlpack(PyObject* owner, void* data, int device_type, int device_id, int code,
                      int bits, PyObject* dimensions, int versioned);

%define SIZED_STRUCT(Struct)
%noexception Struct::Struct;
%noexception Struct::~Struct;
%noexception Struct::packed;
%extend Struct {
  Struct() {
    Struct* made = calloc(1, sizeof(Struct));
    if (made != NULL) made->struct_size = sizeof(Struct);
    return made;
  }
  ~Struct() { free($self); }
  PyObject* packed() { return PyBytes_FromStringAndSize((char*)$self, sizeof(Struct)); }
}
%enddef

SIZED_STRUCT(gb_context_options)
SIZED_STRUCT(gb_context_stats)
SIZED_STRUCT(gb_device_info)
SIZED_STRUCT(gb_graph_options)
SIZED_STRUCT(gb_graph_info)
SIZED_STRUCT(gb_select_options)
SIZED_STRUCT(gb_store_options)
SIZED_STRUCT(gb_store_info)
SIZED_STRUCT(gb_store_stats)
SIZED_STRUCT(gb_save_options)
SIZED_STRUCT(gb_index_options)
SIZED_STRUCT(gb_index_info)
SIZED_STRUCT(gb_search_options)
SIZED_STRUCT(gb_knn_options)
SIZED_STRUCT(gb_knn_graph_options)
SIZED_STRUCT(gb_hop_options)
SIZED_STRUCT(gb_sample_options)
SIZED_STRUCT(gb_sample_input)
SIZED_STRUCT(gb_sample_output)
SIZED_STRUCT(gb_negative_options)
SIZED_STRUCT(gb_feature)
SIZED_STRUCT(gb_loader_options)
SIZED_STRUCT(gb_loader_stats)
SIZED_STRUCT(gb_batch_info)
%ignore gb_context_set_interrupt;
%ignore gb_array;
%ignore gb_edge_data;
%ignore gb_csc_output;
%ignore gb_search_output;

%noexception gb_batch_info::feature;
%extend gb_batch_info {
  PyObject* feature(int i) { return view_of($self->features + i); }
}

%exception {
  Py_BEGIN_ALLOW_THREADS
  $action
  Py_END_ALLOW_THREADS
}

%include "gbcore/base.h"
%include "gbcore/context.h"
%include "gbcore/memory.h"
%include "gbcore/graph.h"
%include "gbcore/features.h"
%include "gbcore/knn.h"
%include "gbcore/sample.h"
%include "gbcore/loader.h"
