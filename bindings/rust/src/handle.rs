use crate::error::{check, Result};
use crate::sys;

/// Owns a C handle. It is neither `Send` nor `Sync`: each user says what its handle allows.
pub(crate) struct Handle<T> {
    pub pointer: *mut T,
    free: unsafe extern "C" fn(*mut T),
}

impl<T> Handle<T> {
    /// # Safety
    /// On success, `create` must write a handle that `free` takes.
    pub unsafe fn new(
        free: unsafe extern "C" fn(*mut T),
        create: impl FnOnce(&mut *mut T) -> sys::gb_status,
    ) -> Result<Self> {
        let mut pointer = std::ptr::null_mut();
        check(create(&mut pointer))?;
        Ok(Self { pointer, free })
    }

    /// Calls one of the functions that fill a struct from a handle.
    pub fn describe<S: Default>(
        &self,
        get: unsafe extern "C" fn(*const T, *mut S) -> sys::gb_status,
    ) -> Result<S> {
        let mut filled = S::default();
        // SAFETY: the handle is live, and `default` has set the struct's size.
        check(unsafe { get(self.pointer, &mut filled) })?;
        Ok(filled)
    }
}

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        // SAFETY: `new` was promised that these two belong together.
        unsafe { (self.free)(self.pointer) }
    }
}

/// # Safety
/// Unless `count` is 0, that many values must be at `first` for all of `'a`.
pub(crate) unsafe fn slice<'a, T>(first: *const T, count: i64) -> &'a [T] {
    if count == 0 {
        return &[];
    }
    std::slice::from_raw_parts(first, count as usize)
}
