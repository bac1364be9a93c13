//! One memory budget for all costly parsing in this process, such as decoding pictures.
//!
//! A thread waits for its turn and is never refused, so a message parses the same under any load.
//! A thread that must not block parses inside [`without_costly_work`], and learns that way which
//! messages it has to hand to another thread.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

/// What all reservations may add up to. Further ones wait.
pub const TOTAL_BYTES: usize = 128 << 20;
/// The most that parsing one part of a message may take.
pub const MAX_PART_BYTES: usize = 60 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Thread {
    Free,
    /// It has a reservation, which covers all that it does until then.
    Holding,
    Hurried {
        has_skipped: bool,
    },
}

thread_local! {
    static THREAD: Cell<Thread> = const { Cell::new(Thread::Free) };
}

/// Reservations are served in order, so that small ones cannot starve a large one.
struct Queue {
    taken: usize,
    next_ticket: u64,
    now_serving: u64,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { taken: 0, next_ticket: 0, now_serving: 0 });
static CHANGED: Condvar = Condvar::new();

fn queue() -> MutexGuard<'static, Queue> {
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A share of the budget. Dropping it gives the share back.
pub struct Reservation {
    /// Nothing if an earlier reservation of this thread covers it.
    bytes: Option<usize>,
    stays_on_its_thread: PhantomData<*const ()>,
}

/// Whether this thread may do costly work. If not, the caller skips it.
pub fn allows_costly_work() -> bool {
    let is_hurried = matches!(THREAD.get(), Thread::Hurried { .. });
    if is_hurried {
        THREAD.set(Thread::Hurried { has_skipped: true });
    }
    !is_hurried
}

/// Waits until this much of the budget is free, and takes it. Inside [`without_costly_work`] it returns
/// nothing, and the caller skips its work.
///
/// A thread's first reservation has to cover any that it makes while it holds that. If those waited
/// too, two threads could wait for each other.
pub fn reserve(bytes: usize) -> Option<Reservation> {
    if !allows_costly_work() {
        return None;
    }
    let bytes = (THREAD.get() == Thread::Free).then_some(bytes.min(TOTAL_BYTES));
    if let Some(bytes) = bytes {
        let mut queue = queue();
        let ticket = queue.next_ticket;
        queue.next_ticket += 1;
        let must_wait =
            |queue: &mut Queue| queue.now_serving != ticket || queue.taken + bytes > TOTAL_BYTES;
        queue = CHANGED.wait_while(queue, must_wait).unwrap_or_else(PoisonError::into_inner);
        queue.taken += bytes;
        queue.now_serving += 1;
        CHANGED.notify_all();
        THREAD.set(Thread::Holding);
    }
    Some(Reservation { bytes, stays_on_its_thread: PhantomData })
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if let Some(bytes) = self.bytes {
            THREAD.set(Thread::Free);
            queue().taken -= bytes;
            CHANGED.notify_all();
        }
    }
}

/// Runs `read`. Returns `None` if it had to skip costly work, since its result is then incomplete.
pub fn without_costly_work<T>(read: impl FnOnce() -> T) -> Option<T> {
    /// Also after a panic.
    struct Restore(Thread);
    impl Drop for Restore {
        fn drop(&mut self) {
            THREAD.set(self.0);
        }
    }
    let start = Thread::Hurried { has_skipped: false };
    let _restore = Restore(THREAD.replace(start));
    let result = read();
    (THREAD.get() == start).then_some(result)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn any_number_of_threads_stay_within_the_budget_and_all_get_their_turn() {
        let in_use = AtomicUsize::new(0);
        let work = |bytes: usize| {
            let _outer = reserve(bytes).unwrap();
            let _covered = reserve(bytes).unwrap();
            assert!(in_use.fetch_add(bytes, Ordering::SeqCst) + bytes <= TOTAL_BYTES);
            std::thread::yield_now();
            in_use.fetch_sub(bytes, Ordering::SeqCst);
        };
        std::thread::scope(|scope| {
            for share in 1..=16 {
                scope.spawn(move || (0..20).for_each(|_| work(TOTAL_BYTES / 16 * share)));
            }
        });
    }

    #[test]
    fn a_hurried_thread_gets_no_reservation_and_no_partial_result() {
        assert_eq!(without_costly_work(|| 1), Some(1));
        assert_eq!(without_costly_work(|| assert!(reserve(1).is_none())), None);
        assert!(reserve(1).is_some());
    }
}
