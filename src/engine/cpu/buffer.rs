//! Working memory that one layer hands on to the next, so that a pass asks the system for it only
//! once.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;

use super::lanes::Lanes;

/// The fewest lines that are worth handing to another thread to clear.
const SHARED_FILL: usize = 4096;

/// The buffers of one pass that are not in use. They are freed with the last one that is.
#[derive(Clone, Default)]
pub struct Pool(Arc<Mutex<Vec<Vec<Lanes>>>>);

/// Memory that goes back to its pool when it is dropped.
pub struct Buffer {
    lanes: Vec<Lanes>,
    length: usize,
    pub pool: Pool,
}

impl Pool {
    /// A pool for one buffer of `length` that outlives its pass. It gets no room to grow, since in
    /// a heap that has been used before, even unused room takes memory.
    pub fn for_one(length: usize) -> Self {
        Self(Arc::new(Mutex::new(vec![Vec::with_capacity(length)])))
    }

    /// A buffer of `length`, which holds whatever its last user left. It has room to grow, as
    /// the rows of a frozen pass do from layer to layer.
    pub fn take(&self, length: usize) -> Buffer {
        let mut free = self.lock();
        // Of those that fit best, the one that came back last is the likeliest to be in a cache.
        let fitting = (0..free.len())
            .rev()
            .filter(|&index| (length..=2 * length).contains(&free[index].capacity()));
        let reused = fitting
            .min_by_key(|&index| free[index].len().abs_diff(length))
            .map(|index| free.remove(index));
        drop(free);
        let mut lanes = reused.unwrap_or_else(|| Vec::with_capacity(length.next_power_of_two()));
        if lanes.len() < length {
            // The system finds each new page as it is first written, which threads can share.
            let zeros = rayon::iter::repeat_n(Lanes::default(), length - lanes.len());
            lanes.par_extend(zeros.with_min_len(SHARED_FILL));
        }
        // Any result that depends on old contents then fails its test.
        #[cfg(test)]
        lanes.fill(Lanes::splat(f32::NAN));
        Buffer {
            lanes,
            length,
            pool: self.clone(),
        }
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Vec<Lanes>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.pool.lock().push(std::mem::take(&mut self.lanes));
    }
}

impl Deref for Buffer {
    type Target = [Lanes];

    fn deref(&self) -> &[Lanes] {
        &self.lanes[..self.length]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [Lanes] {
        &mut self.lanes[..self.length]
    }
}

/// The first `length` items of a thread's own buffer, which grows as needed and is never cleared.
pub fn grown_to<T: Clone + Default>(buffer: &mut Vec<T>, length: usize) -> &mut [T] {
    if buffer.len() < length {
        buffer.resize(length, T::default());
    }
    &mut buffer[..length]
}

#[test]
fn a_buffer_that_is_kept_has_no_spare_room() {
    assert_eq!(Pool::for_one(1025).take(1025).lanes.capacity(), 1025);
}
