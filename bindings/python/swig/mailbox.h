/* A store's read function that is answered by Python threads.
 *
 * The reading thread, which is often a loader's, only posts its read and waits. If it ran Python,
 * the interpreter's exit would kill it in mid-call, and a garbage collection could make it join
 * itself. Python knows a read by a ticket, so one that was given up is never written to. */

#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Statuses from READ_FORKED up are not the library's, which hands them through to the caller. */
enum { READ_FORKED = 1000, READ_CLOSED, READ_ABANDONED, READ_FIRST_FAILURE };
enum { SLICE_MS = 100, STALLED_SLICES = 30 };

typedef enum { POSTED, TAKEN, IN_USE, ANSWERED } read_state;

typedef struct posted_read {
  struct posted_read* next;
  const gb_array* ids;
  const gb_array* out;
  int64_t ticket;
  read_state state;
  gb_status status;
  int stalled; /* slices without progress, during which something waited to stop */
} posted_read;

typedef struct mailbox {
  pthread_mutex_t mutex;
  pthread_cond_t changed;
  posted_read* reads; /* oldest first */
  int64_t tickets;
  pid_t process;
  int closed;
} mailbox;

/* Calls that are waiting for a loader's or a request's thread. A read function is not told whose
 * read it has, so a stalled one gives up for any of them. */
static atomic_int stopping;
static void forget_stopping(void) { stopping = 0; }

static mailbox* opened(PyObject* capsule) { return PyCapsule_GetPointer(capsule, "mailbox"); }
static void free_mailbox(PyObject* capsule) { free(opened(capsule)); }

static struct timespec after_a_slice(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  time.tv_nsec += SLICE_MS * 1000000L;
  time.tv_sec += time.tv_nsec / 1000000000L;
  time.tv_nsec %= 1000000000L;
  return time;
}

/* Returns whether the read should end, with the status that it then has. */
static int gives_up(mailbox* box, posted_read* read) {
  gb_status status = GB_OK;
  if (syscall(SYS_gettid) == box->process) {
    pthread_mutex_unlock(&box->mutex);
    status = run_signal_handlers(NULL);
    pthread_mutex_lock(&box->mutex);
  } else if (PyGILState_GetThisThreadState() == NULL) {
    read->stalled = stopping > 0 ? read->stalled + 1 : 0;
    if (read->stalled >= STALLED_SLICES) status = READ_ABANDONED;
  }
  if (status == GB_OK) return 0;
  while (read->state == IN_USE) pthread_cond_wait(&box->changed, &box->mutex);
  read->status = status;
  return 1;
}

static gb_status post_read(void* data, const gb_array* ids, const gb_array* out) {
  mailbox* box = data;
  if (box->process != getpid()) return READ_FORKED;
  pthread_mutex_lock(&box->mutex);
  posted_read read = {.ids = ids, .out = out, .ticket = ++box->tickets, .status = READ_CLOSED};
  posted_read** link = &box->reads;
  while (*link != NULL) link = &(*link)->next;
  *link = &read;
  pthread_cond_broadcast(&box->changed);
  struct timespec end = after_a_slice();
  while (read.state == IN_USE || (read.state != ANSWERED && !box->closed)) {
    if (pthread_cond_timedwait(&box->changed, &box->mutex, &end) == 0) continue;
    if (gives_up(box, &read)) break;
    end = after_a_slice();
  }
  for (link = &box->reads; *link != &read;) link = &(*link)->next;
  *link = read.next;
  pthread_mutex_unlock(&box->mutex);
  return read.status;
}

/* Makes the source read through a new mailbox, which must outlive its store. */
static PyObject* attach_mailbox(gb_row_source* source) {
  mailbox* box = calloc(1, sizeof *box);
  if (box == NULL) return PyErr_NoMemory();
  pthread_condattr_t steady;
  pthread_condattr_init(&steady);
  pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
  pthread_cond_init(&box->changed, &steady);
  pthread_mutex_init(&box->mutex, NULL);
  box->process = getpid();
  source->read = post_read;
  source->read_data = box;
  PyObject* capsule = PyCapsule_New(box, "mailbox", free_mailbox);
  if (capsule == NULL) free(box);
  return capsule;
}

/* Ends the reads that wait, and all later ones. */
static void close_mailbox(mailbox* box) {
  pthread_mutex_lock(&box->mutex);
  box->closed = 1;
  pthread_cond_broadcast(&box->changed);
  pthread_mutex_unlock(&box->mutex);
}

static void put_back(mailbox* box, posted_read* read, read_state state, gb_status status) {
  pthread_mutex_lock(&box->mutex);
  read->state = state;
  read->status = status;
  pthread_cond_broadcast(&box->changed);
  pthread_mutex_unlock(&box->mutex);
}

static posted_read* first_posted(mailbox* box) {
  posted_read* read = box->reads;
  while (read != NULL && read->state != POSTED) read = read->next;
  return read;
}

/* Waits briefly for a read. Returns (ticket, its ids as bytes, their dtype), or None. */
static PyObject* take_read(mailbox* box) {
  PyThreadState* thread = PyEval_SaveThread();
  const struct timespec end = after_a_slice();
  pthread_mutex_lock(&box->mutex);
  while (first_posted(box) == NULL && !box->closed) {
    if (pthread_cond_timedwait(&box->changed, &box->mutex, &end) != 0) break;
  }
  posted_read* read = first_posted(box);
  if (read != NULL) read->state = IN_USE;
  pthread_mutex_unlock(&box->mutex);
  PyEval_RestoreThread(thread);
  if (read == NULL) return Py_NewRef(Py_None);

  const long long ticket = read->ticket;
  const gb_array ids = *read->ids;
  PyObject* copy = PyBytes_FromStringAndSize(ids.data, ids.rows * gb_dtype_size(ids.dtype));
  put_back(box, read, copy == NULL ? ANSWERED : TAKEN, copy == NULL ? GB_ERR_MEMORY : READ_CLOSED);
  if (copy != NULL) return Py_BuildValue("LNi", ticket, copy, ids.dtype);
  PyErr_Clear();
  return Py_NewRef(Py_None);
}

/* The read, which stays until it is put back, or NULL if it has ended. */
static posted_read* claim(mailbox* box, int64_t ticket) {
  pthread_mutex_lock(&box->mutex);
  posted_read* read = box->reads;
  while (read != NULL && (read->ticket != ticket || read->state != TAKEN)) read = read->next;
  if (read != NULL) read->state = IN_USE;
  pthread_mutex_unlock(&box->mutex);
  return read;
}

/* Answers with rows[places]. If that fails, the read is still to be answered. */
static gb_status answer_read(mailbox* box, int64_t ticket, gb_context* ctx, const gb_array* rows,
                             const gb_array* places) {
  posted_read* read = claim(box, ticket);
  if (read == NULL) return GB_OK;
  const gb_status status = gb_gather(ctx, rows, places, read->out);
  put_back(box, read, status == GB_OK ? ANSWERED : TAKEN, status);
  return status;
}

static void fail_read(mailbox* box, int64_t ticket, int status) {
  posted_read* read = claim(box, ticket);
  if (read != NULL) put_back(box, read, ANSWERED, status);
}

/* Says that the read has made progress. Returns whether it still waits. */
static int renew_read(mailbox* box, int64_t ticket) {
  pthread_mutex_lock(&box->mutex);
  posted_read* read = box->reads;
  while (read != NULL && read->ticket != ticket) read = read->next;
  if (read != NULL) read->stalled = 0;
  pthread_mutex_unlock(&box->mutex);
  return read != NULL;
}
