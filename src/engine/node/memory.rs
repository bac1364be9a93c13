//! Makes glibc give memory back. Left alone, it keeps twice what the daemon needs after a retrain.
#![allow(unsafe_code)]

/// From now on large blocks go back as soon as they are freed. Call it before starting threads.
pub fn return_promptly() {
    #[cfg(target_env = "gnu")]
    // SAFETY: these take no pointer, and only set the allocator's thresholds.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 << 20);
    }
}

/// Gives back the free pages between small blocks.
pub fn return_now() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, and may be called from any thread at any time.
    unsafe {
        libc::malloc_trim(0);
    }
}
