use crate::sys;
use std::ffi::CStr;
use std::fmt;
use std::sync::{Mutex, PoisonError};

/// The result of a fallible call.
pub type Result<T> = std::result::Result<T, Error>;

/// What a caller can act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A wrong element type, shape, device or content.
    Argument,
    /// An id is negative or too large.
    Range,
    /// An output is too small; see [`Error::needed`].
    Capacity,
    /// Out of memory, or over the context's scratch limit.
    Memory,
    /// The system failed a file operation; see [`Error::errno`].
    Io,
    /// A file's content is damaged, or of a kind that cannot be read.
    File,
    /// No such GPU, no driver, or a build without CUDA.
    NoDevice,
    /// A CUDA call failed.
    Cuda,
    /// Past a limit, or needing a later version.
    Unsupported,
    /// The work is still running.
    Timeout,
    /// The work was cancelled.
    Cancelled,
    /// A bug in gbcore, or a status from a later version.
    Internal,
    /// The function behind a store returned an error or panicked. The message has its words.
    Function,
}

/// Why a call failed. Its message names the argument, position and value.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    errno: i32,
    needed: Option<usize>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), errno: 0, needed: None }
    }

    /// The kind of failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The system's error number, if it had one.
    pub fn errno(&self) -> Option<i32> {
        (self.errno != 0).then_some(self.errno)
    }

    /// The number of edges that a result has, if the outputs had no room for them.
    pub fn needed(&self) -> Option<usize> {
        self.needed
    }

    pub(crate) fn naming(self, name: &str) -> Self {
        Self { message: format!("{name}: {}", self.message), ..self }
    }

    pub(crate) fn needing(self, edges: i64) -> Self {
        let needed = (self.kind == ErrorKind::Capacity && edges > 0).then_some(edges as usize);
        Self { needed, ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// C hands on only a function's status, perhaps to another thread and much later. So each recent
/// failure has a status of its own, above the library's.
static FUNCTION_FAILURES: Mutex<(usize, Vec<String>)> = Mutex::new((0, Vec::new()));
const FIRST_FUNCTION_STATUS: sys::gb_status = 1000;
const KEPT_FAILURES: usize = 1024;

pub(crate) fn function_status(message: String) -> sys::gb_status {
    let (next, messages) = &mut *FUNCTION_FAILURES.lock().unwrap_or_else(PoisonError::into_inner);
    let slot = std::mem::replace(next, (*next + 1) % KEPT_FAILURES);
    messages.resize(KEPT_FAILURES, String::new());
    messages[slot] = message;
    FIRST_FUNCTION_STATUS + to_i32(slot)
}

fn function_failure(status: sys::gb_status) -> Option<Error> {
    let slot = usize::try_from(status.checked_sub(FIRST_FUNCTION_STATUS)?).ok()?;
    let failures = FUNCTION_FAILURES.lock().unwrap_or_else(PoisonError::into_inner);
    Some(Error::new(ErrorKind::Function, failures.1.get(slot)?))
}

/// For what C cannot check, such as the length of an array that it is only pointed to.
pub(crate) fn require(holds: bool, message: impl FnOnce() -> String) -> Result<()> {
    holds.then_some(()).ok_or_else(|| Error::new(ErrorKind::Argument, message()))
}

/// `what` is plural, as in "types".
pub(crate) fn require_below(number: usize, count: usize, what: &str) -> Result<()> {
    require(number < count, || format!("number {number} is outside the {count} {what}"))
}

pub(crate) fn check(status: sys::gb_status) -> Result<()> {
    let kind = match status {
        sys::GB_OK => return Ok(()),
        sys::GB_ERR_ARGUMENT => ErrorKind::Argument,
        sys::GB_ERR_RANGE => ErrorKind::Range,
        sys::GB_ERR_CAPACITY => ErrorKind::Capacity,
        sys::GB_ERR_MEMORY => ErrorKind::Memory,
        sys::GB_ERR_IO => ErrorKind::Io,
        sys::GB_ERR_FILE => ErrorKind::File,
        sys::GB_ERR_NO_DEVICE => ErrorKind::NoDevice,
        sys::GB_ERR_CUDA => ErrorKind::Cuda,
        sys::GB_ERR_UNSUPPORTED => ErrorKind::Unsupported,
        sys::GB_ERR_TIMEOUT => ErrorKind::Timeout,
        sys::GB_ERR_CANCELLED => ErrorKind::Cancelled,
        _ => match function_failure(status) {
            Some(error) => return Err(error),
            None => ErrorKind::Internal,
        },
    };
    // SAFETY: the message is never null, and is this thread's own until its next failure.
    let (message, errno) = unsafe { (CStr::from_ptr(sys::gb_last_error()), sys::gb_last_errno()) };
    Err(Error { errno, ..Error::new(kind, message.to_string_lossy()) })
}

/// A count as C takes it. One that does not fit becomes the largest, which C then judges.
pub(crate) fn to_i64(count: usize) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

pub(crate) fn to_i32(count: usize) -> i32 {
    count.try_into().unwrap_or(i32::MAX)
}
