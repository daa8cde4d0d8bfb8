//! Scores as unsigned integers that sort in the order of a sweep.
//!
//! A higher score has a lower key, both zeros share one key, and the top bit is set exactly for
//! negative scores. Keys that agree on that bit can drop it to carry the label: see [`Key::pack`].

use bytemuck::Pod;
use fearless_simd::SimdIntElement;

/// `u32` for `f32` scores, `u64` for `f64` scores.
pub trait Key: SimdIntElement<Unsigned = Self> + Pod + Send + Sync {
    /// The float of the same width.
    type Score: Pod + PartialOrd + Into<f64> + Send + Sync;
    /// The key of a score of zero.
    const MIDDLE: Self;
    /// The magnitude of infinity; NaNs have larger ones.
    const INFINITE: Self;

    /// The low bits of `value`.
    fn truncate(value: u64) -> Self;
    /// The same number as a `u64`.
    fn widen(self) -> u64;
    /// The nearest score to `value`.
    fn round(value: f64) -> Self::Score;

    /// The key of a score.
    #[inline(always)]
    fn from_score(score: Self::Score) -> Self {
        let bits: Self = bytemuck::cast(score);
        let magnitude = bits & Self::MIDDLE;
        if bits.is_negative() {
            Self::MIDDLE + magnitude
        } else {
            Self::MIDDLE - magnitude
        }
    }

    /// The score of a key.
    #[inline(always)]
    fn to_score(self) -> Self::Score {
        bytemuck::cast(self.magnitude() | (self & !Self::MIDDLE))
    }

    /// Whether the score is below zero.
    #[inline(always)]
    fn is_negative(self) -> bool {
        self > Self::MIDDLE
    }

    /// Whether the score is neither infinite nor NaN.
    #[inline(always)]
    fn is_finite(self) -> bool {
        (Self::MIDDLE - Self::INFINITE < self) & (self < Self::MIDDLE + Self::INFINITE)
    }

    /// Bits of which the top one is set exactly if `score` is infinite or NaN. Combining these with
    /// `|` validates many scores without a comparison for each.
    #[inline(always)]
    fn carry_exponent(score: Self::Score) -> Self {
        (bytemuck::cast::<_, Self>(score) & Self::MIDDLE) + (!Self::MIDDLE - Self::INFINITE)
    }

    /// The bits of the score's absolute value.
    #[inline(always)]
    fn magnitude(self) -> Self {
        if self.is_negative() {
            self - Self::MIDDLE
        } else {
            Self::MIDDLE - self
        }
    }

    /// The key without its top bit, followed by a label of 0 or 1.
    #[inline(always)]
    fn pack(self, label: u8) -> Self {
        (self << 1) | Self::truncate(label.into())
    }

    /// The bits of a packed key's score, given the sign that packing dropped.
    #[inline(always)]
    fn unpack_score_bits(self, is_negative: bool) -> Self {
        let (inverted_bits, increment) = match is_negative {
            true => (!Self::MIDDLE, Self::from(true)),
            false => (Self::MIDDLE, Self::default()),
        };
        ((self >> 1) ^ inverted_bits) + increment
    }

    /// The label of a packed key.
    #[inline(always)]
    fn label(self) -> u8 {
        (self.widen() & 1) as u8
    }

    /// Whether two packed keys have the same score.
    #[inline(always)]
    fn is_tied_with(self, other: Self) -> bool {
        self >> 1 == other >> 1
    }
}

macro_rules! impl_key {
    ($key:ty, $score:ty) => {
        impl Key for $key {
            type Score = $score;
            const MIDDLE: Self = <$key>::MAX >> 1;
            const INFINITE: Self = <$score>::INFINITY.to_bits();

            #[inline(always)]
            fn truncate(value: u64) -> Self {
                value as $key
            }

            #[inline(always)]
            fn widen(self) -> u64 {
                self as u64
            }

            #[inline(always)]
            fn round(value: f64) -> $score {
                value as $score
            }
        }
    };
}
impl_key!(u32, f32);
impl_key!(u64, f64);

/// The number of bits needed to write `value`. `u64::bit_width` is newer than the Rust that the
/// Arm tests are built with.
#[inline(always)]
pub(crate) fn get_bit_width(value: u64) -> usize {
    value.checked_ilog2().map_or(0, |bit| bit as usize + 1)
}

/// The least and the greatest of `keys`.
#[inline(always)]
pub(crate) fn find_min_max<K: Key>(keys: &[K]) -> (K, K) {
    let (mut min, mut max) = (!K::default(), K::default());
    for &key in keys {
        min = min.min(key);
        max = max.max(key);
    }
    (min, max)
}

/// The number of packed keys whose label is 1.
#[inline(always)]
pub(crate) fn count_positives<K: Key>(keys: &[K]) -> usize {
    // Summing in the keys' own width vectorizes best, and a chunk cannot overflow it.
    let mut count = 0;
    for chunk in keys.chunks(1 << 30) {
        let labels = chunk.iter().map(|&key| key & K::from(true));
        count += labels.sum::<K>().widen() as usize;
    }
    count
}
