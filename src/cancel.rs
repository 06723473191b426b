//! Stops long work from another thread.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Error, Result};

/// A switch that downloads, preparations and runs look at between their steps. A clone is the same
/// switch.
#[derive(Debug, Clone, Default)]
pub struct Cancel(Arc<AtomicBool>);

thread_local! {
    static CURRENT: RefCell<Cancel> = RefCell::default();
}

impl Cancel {
    /// Has the work end with [`Error::Cancelled`]. A run first records the request in hand.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Runs `work` on this thread, which this switch can stop meanwhile.
    pub fn watch<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        /// Puts the outer switch back, after a panic too.
        struct Outer(Cancel);

        impl Drop for Outer {
            fn drop(&mut self) {
                CURRENT.set(self.0.clone());
            }
        }

        let _outer = Outer(CURRENT.replace(self.clone()));
        // On its way up, the error may have been put into other words.
        work().or_else(|error| check().and(Err(error)))
    }
}

/// Fails if the switch that watches this thread has been thrown.
pub(crate) fn check() -> Result<()> {
    match CURRENT.with_borrow(|cancel| cancel.0.load(Ordering::Relaxed)) {
        true => Err(Error::Cancelled),
        false => Ok(()),
    }
}
