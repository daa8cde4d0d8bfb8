//! Run-time dispatch on the instruction set, so that one build runs on any CPU.

use fearless_simd::{Fallback, Level, Simd};

/// Each variant holds the token that proves that the CPU has its instructions.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Backend {
    Scalar(Fallback),
    #[cfg(target_arch = "aarch64")]
    Neon(fearless_simd::Neon),
    #[cfg(target_arch = "x86_64")]
    Sse4_2(fearless_simd::Sse4_2),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
}

/// An instruction set that this machine has.
#[derive(Clone, Copy, Debug)]
pub struct Cpu(pub(crate) Backend);

/// Evaluates `$body` with `$simd` bound to the SIMD token of `$cpu`.
macro_rules! with_simd {
    ($cpu:expr, |$simd:ident| $body:expr) => {
        match $cpu.0 {
            $crate::runtime::cpu::Backend::Scalar($simd) => $body,
            #[cfg(target_arch = "aarch64")]
            $crate::runtime::cpu::Backend::Neon($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::runtime::cpu::Backend::Sse4_2($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::runtime::cpu::Backend::Avx2($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::runtime::cpu::Backend::Avx512($simd) => $body,
        }
    };
}
pub(crate) use with_simd;

/// Compiles `$body` for the instruction set of `$target`, a [`Cpu`] or a SIMD token, and evaluates
/// it. Functions that it calls benefit only if they are inlined. Copying a captured value inside
/// it, as in `let low = { low };`, lets the value stay in a register.
macro_rules! vectorized {
    ($target:expr, $body:expr) => {
        $target.vectorize(
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use vectorized;

impl Cpu {
    pub(crate) const SCALAR: Self = Self(Backend::Scalar(Fallback::new()));

    /// Every instruction set that this machine has, the fastest last.
    pub fn detect_supported() -> Vec<Self> {
        let backends = [
            Some(Self::SCALAR.0),
            #[cfg(target_arch = "aarch64")]
            Level::new().as_neon().map(Backend::Neon),
            #[cfg(target_arch = "x86_64")]
            Level::new().as_sse4_2().map(Backend::Sse4_2),
            #[cfg(target_arch = "x86_64")]
            Level::new().as_avx2().map(Backend::Avx2),
            #[cfg(target_arch = "x86_64")]
            Level::new().as_avx512().map(Backend::Avx512),
        ];
        backends.into_iter().flatten().map(Self).collect()
    }

    /// `scalar`, `neon`, `sse4.2`, `avx2` or `avx512`.
    pub fn name(self) -> &'static str {
        match self.0 {
            Backend::Scalar(_) => "scalar",
            #[cfg(target_arch = "aarch64")]
            Backend::Neon(_) => "neon",
            #[cfg(target_arch = "x86_64")]
            Backend::Sse4_2(_) => "sse4.2",
            #[cfg(target_arch = "x86_64")]
            Backend::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Backend::Avx512(_) => "avx512",
        }
    }

    /// Calls a copy of `work` compiled for this instruction set. Use [`vectorized`].
    #[inline(always)]
    pub(crate) fn vectorize<R>(self, work: impl FnOnce() -> R) -> R {
        with_simd!(self, |simd| simd.vectorize(work))
    }
}

/// Requests the cache line at `address`, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// For each index below `len`, in order: calls `load`, then `update` on its result, then `store` on
/// the result of that. Each stage runs for four indices before the next one does. Loads then rarely
/// follow a store whose address is still unknown, which stalls loops that scatter or count.
#[inline(always)]
pub(crate) fn for_each_in_stages<A: Copy, B: Copy>(
    len: usize,
    load: impl Fn(usize) -> A,
    mut update: impl FnMut(A) -> B,
    mut store: impl FnMut(B),
) {
    for start in (0..len / 4).map(|group| 4 * group) {
        let [a, b, c, d] = [
            load(start),
            load(start + 1),
            load(start + 2),
            load(start + 3),
        ];
        let [a, b, c, d] = [update(a), update(b), update(c), update(d)];
        store(a);
        store(b);
        store(c);
        store(d);
    }
    for index in len / 4 * 4..len {
        store(update(load(index)));
    }
}
