//! Anonymous memory mappings, with a small cache of dropped ones for the next call.
//!
//! Having the system zero new pages takes a quarter of the time of sweeping a million rows. So up
//! to [`MAX_CACHED_BYTES`] of dropped mappings are cached, much as `malloc` keeps what NumPy frees.

use std::ops::{Deref, DerefMut};
use std::sync::Mutex;

use memmap2::MmapMut;

use crate::error::{Error, Result};

/// Faulting in new memory in pages of this size is over ten times faster than in 4 kB pages.
pub(super) const HUGE_PAGE: usize = 2 << 20;
const MAX_CACHED_BYTES: usize = 48 << 20;
/// Left for the small allocations of every thread, which end the process if they fail.
const HEADROOM: usize = 4 << 20;

/// Each with its start, oldest first. Accessed only by `try_lock`, so no thread waits for it, and neither does a forked
/// child.
static CACHED_MAPPINGS: Mutex<Vec<(MmapMut, usize)>> = Mutex::new(Vec::new());

/// Unmaps the cached mappings.
pub(crate) fn release_cached_mappings() {
    drop(
        CACHED_MAPPINGS
            .try_lock()
            .map(|mut cached_mappings| cached_mappings.clear()),
    );
}

/// Fails unless the system can map `bytes` and have [`HEADROOM`] left.
pub(crate) fn check_available_memory(bytes: usize) -> Result<()> {
    let can_map = || MmapMut::map_anon(bytes.saturating_add(HEADROOM)).is_ok();
    if !can_map() {
        release_cached_mappings();
        return can_map().then_some(()).ok_or(Error::OutOfMemory);
    }
    Ok(())
}

pub(super) struct Mapping {
    map: Option<MmapMut>,
    /// The index of the first byte to use, which aligns a large buffer with the huge pages.
    pub start: usize,
}

impl Mapping {
    /// `bytes` zeros from `start`.
    pub fn allocate_zeroed(bytes: usize) -> Result<Self> {
        let padding = if bytes < HUGE_PAGE || cfg!(not(target_os = "linux")) {
            0
        } else {
            HUGE_PAGE
        };
        check_available_memory(bytes + padding)?;
        let map = MmapMut::map_anon(bytes + padding).map_err(|_| Error::OutOfMemory)?;
        let start = map.as_ptr().align_offset(padding.max(1));
        let mut mapping = Self {
            map: Some(map),
            start,
        };
        if padding > 0 {
            // The system uses a huge page only where all of it is mapped.
            mapping.resize(start + bytes);
        }
        Ok(mapping)
    }

    /// `bytes` with any contents from `start`.
    pub fn allocate_reused(bytes: usize) -> Result<Self> {
        let cached = CACHED_MAPPINGS
            .try_lock()
            .ok()
            .and_then(|mut cached_mappings| {
                let has_len = |(map, start): &(MmapMut, usize)| map.len() - start == bytes;
                let newest = cached_mappings.iter().rposition(has_len)?;
                Some(cached_mappings.remove(newest))
            });
        match cached {
            Some((map, start)) => Ok(Self {
                map: Some(map),
                start,
            }),
            None => Self::allocate_zeroed(bytes),
        }
    }

    /// Changes the length and keeps the contents, and says whether the system could.
    #[cfg(target_os = "linux")]
    pub fn resize(&mut self, bytes: usize) -> bool {
        if bytes > self.len() && check_available_memory(bytes - self.len()).is_err() {
            return false;
        }
        // SAFETY: the map is anonymous, so no file can be shorter than it, and it is not borrowed.
        let resized = unsafe { self.remap(bytes, memmap2::RemapOptions::new().may_move(true)) };
        // Only advice: without huge pages the memory is slower, not wrong.
        if bytes >= HUGE_PAGE {
            let _ = self.advise(memmap2::Advice::HugePage);
        }
        resized.is_ok()
    }

    #[cfg(not(target_os = "linux"))]
    pub fn resize(&mut self, _: usize) -> bool {
        false
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if self.len() <= MAX_CACHED_BYTES
            && let Ok(mut cached_mappings) = CACHED_MAPPINGS.try_lock()
        {
            cached_mappings.extend(self.map.take().map(|map| (map, self.start)));
            while cached_mappings
                .iter()
                .map(|(map, _)| map.len())
                .sum::<usize>()
                > MAX_CACHED_BYTES
            {
                cached_mappings.remove(0);
            }
        }
    }
}

impl Deref for Mapping {
    type Target = MmapMut;

    fn deref(&self) -> &MmapMut {
        self.map.as_ref().expect("only `drop` takes the map")
    }
}

impl DerefMut for Mapping {
    fn deref_mut(&mut self) -> &mut MmapMut {
        self.map.as_mut().expect("only `drop` takes the map")
    }
}
