//! The types that a column can hold, and what each means as a label, a score or a key.

/// How the items of a column are stored, in the machine's byte order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Element {
    /// One bit each, lowest first, as in Arrow.
    Bit,
    /// One byte each; anything but 0 is true.
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    BF16,
    F32,
    F64,
}

impl Element {
    /// The bytes that an item takes, or 0 for a bit.
    pub(crate) fn size(self) -> usize {
        match self {
            Self::Bit => 0,
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::BF16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// Whether scores of this type are swept as `f32`; the others are swept as `f64`.
    pub fn is_f32(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32)
    }
}

/// A label's value, in the form that integer columns and float columns each compare with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Number {
    /// The low 64 bits, for an integer column.
    pub integer: i64,
    /// The value, for a float column.
    pub float: f64,
}

/// One decoded item.
pub(crate) trait Item: Copy + PartialEq {
    fn from_number(number: Number) -> Self;
    /// The same value, or NaN if `f64` has none.
    fn to_exact_f64(self) -> f64;
    /// The nearest `f64`.
    fn to_nearest_f64(self) -> f64;
    /// A number that is equal for equal items, and close for close integers.
    fn identity(self) -> i64;
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Item for $integer {
            #[inline(always)]
            fn from_number(number: Number) -> Self {
                number.integer as Self
            }

            #[inline(always)]
            fn to_exact_f64(self) -> f64 {
                let size = self.abs_diff(0) as u64;
                // Exact when no more than 53 bits lie between the highest and the lowest set bit.
                let fits = size >> 53 < (size & size.wrapping_neg()).max(1);
                if fits { self as f64 } else { f64::NAN }
            }

            #[inline(always)]
            fn to_nearest_f64(self) -> f64 {
                self as f64
            }

            #[inline(always)]
            fn identity(self) -> i64 {
                self as i64
            }
        }
    )*};
}
integers!(i8, i16, i32, i64, u8, u16, u32, u64);

macro_rules! floats {
    ($($float:ty),*) => {$(
        impl Item for $float {
            #[inline(always)]
            fn from_number(number: Number) -> Self {
                number.float as Self
            }

            #[inline(always)]
            fn to_exact_f64(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn to_nearest_f64(self) -> f64 {
                self.into()
            }

            #[inline(always)]
            fn identity(self) -> i64 {
                // Adding zero turns -0.0 into 0.0.
                (f64::from(self) + 0.0).to_bits() as i64
            }
        }
    )*};
}
floats!(f32, f64);

/// Widens an IEEE half float with selects alone, so that a loop over it is vectorized.
#[inline(always)]
pub(crate) fn decode_half(bits: u16) -> f32 {
    let size = u32::from(bits & 0x7fff);
    let widened = match size {
        ..0x400 => (size as f32 / (1 << 24) as f32).to_bits(),
        0x400..0x7c00 => (size << 13) + (112 << 23),
        _ => (size << 13) + (224 << 23),
    };
    f32::from_bits(widened | (u32::from(bits >> 15) << 31))
}
