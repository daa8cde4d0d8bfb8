//! The two kinds of count: integer row counts, and sums of weights.

use std::ops::{Add, Sub};

use bytemuck::Pod;

/// `f64` holds every integer below this.
pub(crate) const MAX_EXACT_COUNT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// `i64` without weights, `f64` with them.
pub trait Count:
    Pod + Default + From<u8> + PartialOrd + Send + Sync + Add<Output = Self> + Sub<Output = Self>
{
    /// Whether sums are exact.
    const IS_INTEGER: bool;

    /// The nearest float.
    fn to_f64(self) -> f64;
    /// The integer part.
    fn to_i64(self) -> i64;
    /// The same count, or the nearest.
    fn from_count<C: Count>(count: C) -> Self;
    /// The sum, unless it overflows.
    fn checked_add(self, other: Self) -> Option<Self>;
}

impl Count for i64 {
    const IS_INTEGER: bool = true;

    #[inline(always)]
    fn to_f64(self) -> f64 {
        // Counts are never negative, and AVX2 can vectorize only the unsigned conversion.
        self.cast_unsigned() as f64
    }

    #[inline(always)]
    fn to_i64(self) -> i64 {
        self
    }

    #[inline(always)]
    fn from_count<C: Count>(count: C) -> Self {
        count.to_i64()
    }

    fn checked_add(self, other: Self) -> Option<Self> {
        i64::checked_add(self, other)
    }
}

impl Count for f64 {
    const IS_INTEGER: bool = false;

    #[inline(always)]
    fn to_f64(self) -> f64 {
        self
    }

    #[inline(always)]
    fn to_i64(self) -> i64 {
        self as i64
    }

    #[inline(always)]
    fn from_count<C: Count>(count: C) -> Self {
        count.to_f64()
    }

    fn checked_add(self, other: Self) -> Option<Self> {
        Some(self + other).filter(|sum| sum.is_finite())
    }
}

/// The positives and negatives flagged at one threshold, or held by some rows.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ClassCounts<C> {
    /// The positives.
    pub tp: C,
    /// The negatives.
    pub fp: C,
}

impl<C: Count> ClassCounts<C> {
    /// Whether both classes are present.
    pub fn has_both_classes(self) -> bool {
        self.tp > C::default() && self.fp > C::default()
    }

    /// The same counts as another type, or the nearest.
    #[inline(always)]
    pub fn cast<D: Count>(self) -> ClassCounts<D> {
        ClassCounts {
            tp: D::from_count(self.tp),
            fp: D::from_count(self.fp),
        }
    }

    /// A row's `weight` in the class of its `label`, and 0 in the other.
    #[inline(always)]
    pub(crate) fn from_label(label: u8, weight: C) -> Self {
        // Multiplying, where a condition would become an unpredictable branch.
        let tp = C::from_count(weight.to_f64() * f64::from(label & 1));
        Self {
            tp,
            fp: weight - tp,
        }
    }

    /// The lower count of each class.
    #[inline(always)]
    pub(crate) fn min_each(self, other: Self) -> Self {
        let min = |a: C, b: C| if a < b { a } else { b };
        Self {
            tp: min(self.tp, other.tp),
            fp: min(self.fp, other.fp),
        }
    }

    /// The sum, unless the rows of both classes together are too many to count.
    pub(crate) fn checked_add(self, other: Self) -> crate::Result<Self> {
        let sum = || {
            let (tp, fp) = (
                self.tp.checked_add(other.tp)?,
                self.fp.checked_add(other.fp)?,
            );
            tp.checked_add(fp).map(|_| Self { tp, fp })
        };
        sum().ok_or(crate::Error::Overflow)
    }
}

impl<C: Count> Add for ClassCounts<C> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self {
            tp: self.tp + other.tp,
            fp: self.fp + other.fp,
        }
    }
}

impl<C: Count> Sub for ClassCounts<C> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self {
            tp: self.tp - other.tp,
            fp: self.fp - other.fp,
        }
    }
}

/// A running total of terms that are not negative. With floats it carries its rounding error
/// along, so the error does not grow with the number of terms.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct CompensatedSum<C> {
    total: C,
    compensation: C,
}

// SAFETY: two fields of one `Pod` type in C layout leave no padding and no invalid bit pattern.
unsafe impl<C: Pod> bytemuck::Zeroable for CompensatedSum<C> {}
// SAFETY: as above.
unsafe impl<C: Pod> Pod for CompensatedSum<C> {}

impl<C: Count> CompensatedSum<C> {
    #[inline(always)]
    pub fn add(&mut self, term: C) {
        let total = self.total + term;
        if !C::IS_INTEGER {
            // Knuth's two-sum: the exact error of the addition above.
            let added = total - self.total;
            self.compensation =
                self.compensation + ((self.total - (total - added)) + (term - added));
        }
        self.total = total;
    }

    /// The total. It never falls: a term too small to move `total` goes entirely into
    /// `compensation`, and a larger one outweighs the rounding of `compensation`.
    #[inline(always)]
    pub fn get(self) -> C {
        self.total + self.compensation
    }
}

/// The running total of each class.
#[derive(Clone, Copy, Default)]
pub(crate) struct ClassSums<C> {
    tp: CompensatedSum<C>,
    fp: CompensatedSum<C>,
}

impl<C: Count> ClassSums<C> {
    #[inline(always)]
    pub fn add(&mut self, step: ClassCounts<C>) {
        self.tp.add(step.tp);
        self.fp.add(step.fp);
    }

    #[inline(always)]
    pub fn get(self) -> ClassCounts<C> {
        ClassCounts {
            tp: self.tp.get(),
            fp: self.fp.get(),
        }
    }
}
