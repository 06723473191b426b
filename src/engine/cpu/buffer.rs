//! Working memory that one layer hands on to the next, and one pass to the next. The system is slow
//! to find new pages.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;

use super::lanes::Lanes;

/// The fewest lines that are worth handing to another thread to clear.
const SHARED_FILL: usize = 4096;

/// The most bytes that wait for the next pass.
const MOST_SPARE: usize = 256 << 20;

/// Buffers that are not in use.
#[derive(Default)]
struct Shelf(Mutex<Vec<Vec<Lanes>>>);

/// The buffers that the last pass left. The next one frees them as soon as it needs another size,
/// so they never lie beside new ones.
#[derive(Clone, Default)]
pub struct Spare(Arc<Shelf>);

/// The buffers of one pass. They become spare when the last of them is dropped.
#[derive(Clone, Default)]
pub struct Pool(Arc<Shelves>);

#[derive(Default)]
struct Shelves {
    own: Shelf,
    spare: Spare,
}

/// Memory that goes back to its pool when it is dropped.
pub struct Buffer {
    lanes: Vec<Lanes>,
    length: usize,
    pub pool: Pool,
}

impl Shelf {
    fn take(&self, length: usize) -> Option<Vec<Lanes>> {
        let mut free = self.lock();
        // Of those that fit best, the one that came back last is the likeliest to be in a cache.
        let fitting = (0..free.len())
            .rev()
            .filter(|&index| (length..=2 * length).contains(&free[index].capacity()));
        let best = fitting.min_by_key(|&index| free[index].len().abs_diff(length))?;
        Some(free.remove(best))
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Vec<Lanes>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Spare {
    /// A pool for a new pass.
    pub fn pool(&self) -> Pool {
        Pool(Arc::new(Shelves {
            own: Shelf::default(),
            spare: self.clone(),
        }))
    }
}

impl Drop for Shelves {
    fn drop(&mut self) {
        let mut buffers = std::mem::take(&mut *self.own.lock());
        let mut bytes = 0;
        buffers.retain(|lanes| {
            bytes += size_of_val(lanes.as_slice());
            bytes <= MOST_SPARE
        });
        *self.spare.0.lock() = buffers;
    }
}

impl Pool {
    /// A buffer of `length`, which holds whatever its last user left. It has room to grow, as
    /// the rows of a frozen pass do from layer to layer. That room takes no memory until it is used.
    pub fn take(&self, length: usize) -> Buffer {
        let (own, spare) = (&self.0.own, &self.0.spare.0);
        let reused = own.take(length).or_else(|| spare.take(length));
        let mut lanes = reused.unwrap_or_else(|| {
            spare.lock().clear();
            Vec::with_capacity(length.next_power_of_two())
        });
        if lanes.len() < length {
            // The system finds each new page as it is first written, which threads can share.
            let zeros = rayon::iter::repeat_n(Lanes::default(), length - lanes.len());
            lanes.par_extend(zeros.with_min_len(SHARED_FILL));
        }
        Buffer {
            lanes,
            length,
            pool: self.clone(),
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.pool.0.own.lock().push(std::mem::take(&mut self.lanes));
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs a pass that marks a buffer of each length, and returns which had a mark already.
    fn pass(spare: &Spare, lengths: &[usize]) -> Vec<bool> {
        let pool = spare.pool();
        let mut buffers = Vec::from_iter(lengths.iter().map(|&length| pool.take(length)));
        let mark = |buffer: &mut Buffer| std::mem::replace(&mut buffer[0].0[0], 1.0) == 1.0;
        buffers.iter_mut().map(mark).collect()
    }

    #[test]
    fn a_pass_takes_the_last_ones_buffers_until_it_needs_another_size() {
        let spare = Spare::default();
        assert_eq!(pass(&spare, &[100, 100, 900]), [false, false, false]);
        assert_eq!(pass(&spare, &[110, 90, 1000]), [true, true, true]);
        assert_eq!(pass(&spare, &[100, 5000, 900]), [true, false, false]);
        assert_eq!(pass(&spare, &[100]), [true]);
        assert_eq!(pass(&spare, &[900]), [false]);
    }

    #[test]
    fn no_more_than_the_limit_waits_for_the_next_pass() {
        let spare = Spare::default();
        let lengths = [MOST_SPARE / size_of::<Lanes>() * 2 / 5; 3];
        pass(&spare, &lengths);
        assert_eq!(pass(&spare, &lengths), [true, true, false]);
    }
}
