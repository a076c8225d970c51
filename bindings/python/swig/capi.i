// The C API as a private Python module. Statuses become exceptions, arrays are tuples, addresses
// are ints, and every call releases the GIL.
%module(package="gbcore") _capi
#pragma SWIG nowarn=451  // of names in structs, which are borrowed from bytes

%{
#include "gbcore/gbcore.h"
#include "proxies.h"
#include "views.h"
#include "dlpack.h"
#include "finaliser.h"
#include "callbacks.h"
#include "mailbox.h"

static PyObject* error_raiser;
static void set_error_raiser(PyObject* raiser) { error_raiser = Py_NewRef(raiser); }
static PyObject* failure_raiser;
static void set_failure_raiser(PyObject* raiser) { failure_raiser = Py_NewRef(raiser); }
static int raise_status(gb_status status) {
  if (status == GB_OK) return 0;
  if (PyErr_Occurred()) return -1; /* from a callback */
  if (status >= READ_FORKED) {
    Py_XDECREF(PyObject_CallFunction(failure_raiser, "i", status));
    return -1;
  }
  Py_XDECREF(PyObject_CallFunction(error_raiser, "iyi", status, gb_last_error(), gb_last_errno()));
  return -1;
}
static PyObject* list_of(const int64_t* values, int count) {
  PyObject* list = PyList_New(count);
  for (int i = 0; list != NULL && i < count; ++i) {
    PyObject* value = PyLong_FromLongLong(values[i]);
    if (value == NULL || PyList_SetItem(list, i, value) != 0) Py_CLEAR(list);
  }
  return list;
}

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
%typemap(in) const int64_t* shape, const gb_hop_options* hops,
             const gb_feature* features, const gb_node_type* types, const gb_relation* relations,
             const gb_relation_options* relations, const gb_typed_seeds* typed_seeds,
             const gb_typed_pairs* typed_pairs, const int64_t* padded_nodes_per_hop,
             const int64_t* padded_edges_per_hop {
  $1 = ($1_ltype)PyBytes_AsString($input);
  if ($1 == NULL) SWIG_fail;
}

%typemap(in) const char* name {
  if (PyBytes_AsStringAndSize($input, (char**)&$1, NULL) != 0) SWIG_fail;
}
%typemap(memberin) const char* name { $1 = $input; }
%typemap(freearg) const char* name "";

%typemap(in) (const gb_array* nodes, gb_csc_output* out, int64_t* edges_per_relation)
    (gb_csc_output given = {0}) {
  /* A tuple of the packed views, the outputs' allocator, and a bytearray for the counts. */
  PyObject *views, *counts;
  given.struct_size = sizeof given;
  given.allocate = allocate_csc;
  if (!PyArg_ParseTuple($input, "SOY", &views, &given.allocate_data, &counts)) SWIG_fail;
  $1 = (gb_array*)PyBytes_AsString(views);
  $2 = &given;
  $3 = (int64_t*)PyByteArray_AsString(counts);
}

%typemap(in) const gb_edge_data* edge_data {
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
%typemap(in, numinputs=0) int32_t* count (int32_t value = 0), int32_t* in_order (int32_t value = 0),
                          gb_memory* memory (int32_t value = 0) {
  $1 = &value;
}
%typemap(in, numinputs=0) int64_t* removed (int64_t value = 0), int64_t* num_segments (int64_t value = 0),
                          int64_t* num_nodes (int64_t value = 0) {
  $1 = &value;
}
%typemap(argout) int32_t* count, int32_t* in_order, gb_memory* memory, int64_t* removed,
                 int64_t* num_segments,
                 int64_t* num_nodes {
  Py_DECREF($result);
  $result = PyLong_FromLongLong(*$1);
}

// The outputs of the quickest calls are tuples of views, or callables that make those, since each
// field of a struct costs a call. Such a call returns its counts.
%typemap(in) gb_csc_output* out (gb_csc_output given = {0}) {
  given.struct_size = sizeof given;
  gb_array* fields[] = {&given.indptr, &given.indices, &given.edge_ids};
  if (!PyTuple_Check($input)) {
    given.allocate = allocate_csc;
    given.allocate_data = $input;
  } else if (read_views($input, fields, 3) != 0) {
    SWIG_fail;
  }
  $1 = &given;
}
%typemap(argout) gb_csc_output* out {
  Py_DECREF($result);
  $result = PyLong_FromLongLong($1->num_edges);
}
%typemap(in) gb_sample_output* out (gb_sample_output given = {0}, int nodes, int edges) {
  /* A tuple of the outputs' allocator, and the numbers of counts of nodes and of edges. */
  given.struct_size = sizeof given;
  given.allocate = allocate_sample;
  $1 = &given;
  if (!PyArg_ParseTuple($input, "Oii", &given.allocate_data, &nodes, &edges)) SWIG_fail;
  given.nodes_per_hop = PyMem_Calloc(nodes + edges, sizeof(int64_t));
  if (given.nodes_per_hop == NULL && PyErr_NoMemory() == NULL) SWIG_fail;
  given.edges_per_hop = given.nodes_per_hop + nodes;
}
%typemap(argout) gb_sample_output* out {
  Py_DECREF($result);
  $result = Py_BuildValue("NN", list_of($1->nodes_per_hop, nodes$argnum),
                          list_of($1->edges_per_hop, edges$argnum));
}
%typemap(freearg) gb_sample_output* out {
  if ($1 != NULL) PyMem_Free($1->nodes_per_hop);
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
PyObject* list_of(const int64_t* values, int count);
PyObject* pack_views(PyObject* views);
PyObject* make_owned(PyObject* make, PyObject* arguments, PyObject* release, PyObject* more,
                     PyObject* borrowed);
void set_thread_state(PyObject* state);
gb_status answer_signals(gb_context* ctx, int64_t interval_ms);
gb_status lend_when_captured(gb_context* ctx, PyObject* lender);
PyObject* read_dlpack(PyObject* capsule);
PyObject* make_dlpack(PyObject* owner, void* data, int device_type, int device_id, int code,
                      int bits, PyObject* dimensions, int versioned);

%typemap(in) mailbox* {
  $1 = opened($input);
  if ($1 == NULL) SWIG_fail;
}
%constant int READ_FORKED = READ_FORKED;
%constant int READ_CLOSED = READ_CLOSED;
%constant int READ_ABANDONED = READ_ABANDONED;
%constant int READ_FIRST_FAILURE = READ_FIRST_FAILURE;
void set_failure_raiser(PyObject* raiser);
PyObject* attach_mailbox(gb_row_source* source);
void close_mailbox(mailbox* box);
PyObject* take_read(mailbox* box);
void fail_read(mailbox* box, int64_t ticket, int status);
int renew_read(mailbox* box, int64_t ticket);
%init %{
  pthread_atfork(NULL, NULL, forget_stopping);
%}

%define SIZED_STRUCT(Struct)
%noexception Struct::Struct;
%noexception Struct::~Struct;
%noexception Struct::packed;
%feature("shadow") Struct::Struct %{
def __init__(self):
    self.this = $action()
%}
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
SIZED_STRUCT(gb_node_type)
SIZED_STRUCT(gb_relation)
SIZED_STRUCT(gb_select_options)
SIZED_STRUCT(gb_aggregate_options)
SIZED_STRUCT(gb_attention)
SIZED_STRUCT(gb_group_options)
SIZED_STRUCT(gb_store_options)
SIZED_STRUCT(gb_row_source)
SIZED_STRUCT(gb_store_info)
SIZED_STRUCT(gb_store_stats)
SIZED_STRUCT(gb_save_options)
SIZED_STRUCT(gb_index_options)
SIZED_STRUCT(gb_index_info)
SIZED_STRUCT(gb_search_options)
SIZED_STRUCT(gb_knn_options)
SIZED_STRUCT(gb_knn_graph_options)
SIZED_STRUCT(gb_radius_options)
SIZED_STRUCT(gb_farthest_options)
SIZED_STRUCT(gb_walk_options)
SIZED_STRUCT(gb_hop_options)
SIZED_STRUCT(gb_relation_options)
SIZED_STRUCT(gb_sample_options)
SIZED_STRUCT(gb_typed_seeds)
SIZED_STRUCT(gb_sample_input)
SIZED_STRUCT(gb_negative_options)
SIZED_STRUCT(gb_feature)
SIZED_STRUCT(gb_typed_pairs)
SIZED_STRUCT(gb_loader_options)
SIZED_STRUCT(gb_loader_stats)
SIZED_STRUCT(gb_batch_info)
%ignore gb_context_set_interrupt;
%ignore gb_context_set_capture_allocator;
%ignore gb_array;
%ignore gb_edge_data;
%ignore gb_csc_output;
%ignore gb_sample_output;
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

%define STOPS_READS(function)
%exception function {
  Py_BEGIN_ALLOW_THREADS
  ++stopping;
  $action
  --stopping;
  Py_END_ALLOW_THREADS
}
%enddef
STOPS_READS(gb_loader_start)
STOPS_READS(gb_loader_stop)
STOPS_READS(gb_loader_free)
STOPS_READS(gb_request_free)

%include "gbcore/base.h"
%include "gbcore/context.h"
%include "gbcore/memory.h"
%include "gbcore/graph.h"
%include "gbcore/timed.h"
%include "gbcore/typed.h"
%include "gbcore/aggregate.h"
%include "gbcore/features.h"
%include "gbcore/knn.h"
%include "gbcore/points.h"
%include "gbcore/walk.h"
%include "gbcore/sample.h"
%include "gbcore/loader.h"

gb_status answer_read(mailbox* box, int64_t ticket, gb_context* ctx, const gb_array* rows,
                      const gb_array* places);
