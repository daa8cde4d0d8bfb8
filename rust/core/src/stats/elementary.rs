//! `exp` and `ln` without branches or calls. Unlike the standard library's they vectorize, and
//! they give the same result on every CPU. Neither ever falls, even between adjacent floats: every
//! step is a monotone operation on terms of one sign, and each reduced range is clamped to its ends.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// Adding this rounds to an integer, and leaves that integer in the low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// The polynomial whose coefficient of `x^i` is `coefficients[i]`, for an even number of them.
/// Summing in pairs halves the chain of dependent operations.
#[inline(always)]
fn evaluate_polynomial<const N: usize>(coefficients: [f64; N], x: f64) -> f64 {
    let (square, mut sum) = (x * x, coefficients[N - 2] + coefficients[N - 1] * x);
    let mut index = N - 2;
    while index > 0 {
        index -= 2;
        sum = sum * square + (coefficients[index] + coefficients[index + 1] * x);
    }
    sum
}

/// The lesser of `x` and `bound`, or NaN for an `x` of NaN. Unlike `f64::min`, one instruction.
#[inline(always)]
pub(super) fn select_min(x: f64, bound: f64) -> f64 {
    if x > bound { bound } else { x }
}

/// The same for the greater.
#[inline(always)]
pub(super) fn select_max(x: f64, bound: f64) -> f64 {
    if x < bound { bound } else { x }
}

/// `e^x` to a relative 1e-13, for `x` clamped to ±700.
#[inline(always)]
pub(super) fn exp(x: f64) -> f64 {
    const INVERSE_FACTORIALS: [f64; 16] = {
        let (mut terms, mut index) = ([1.0; 16], 1);
        while index < terms.len() {
            terms[index] = terms[index - 1] / index as f64;
            index += 1;
        }
        terms
    };
    let x = x.clamp(-700.0, 700.0);
    let shifted = (x * LOG2_E - 0.5) + ROUNDER;
    let remainder = select_max(x - (shifted - ROUNDER) * LN_2, 0.0);
    let power_of_two = f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52);
    select_min(evaluate_polynomial(INVERSE_FACTORIALS, remainder), 2.0) * power_of_two
}

/// `ln(x)` to a relative 1e-15, for `x` from 0 to 2^900.
#[inline(always)]
pub(super) fn ln(x: f64) -> f64 {
    const ODD_RECIPROCALS: [f64; 10] = {
        let (mut terms, mut index) = ([0.0; 10], 0);
        while index < terms.len() {
            terms[index] = 2.0 * LOG2_E / (2 * index + 1) as f64;
            index += 1;
        }
        terms
    };
    const SCALE_BITS: u64 = 64;
    // Scaling makes a subnormal normal. The offset puts the mantissa between √½ and √2.
    let scaled = (x * (1u128 << SCALE_BITS) as f64).to_bits();
    let offset = 1f64.to_bits() - FRAC_1_SQRT_2.to_bits();
    let biased_exponent = scaled.wrapping_add(offset) >> 52;
    let mantissa = f64::from_bits(scaled.wrapping_sub(biased_exponent.wrapping_sub(1023) << 52));
    let exponent = f64::from_bits(ROUNDER.to_bits() + biased_exponent)
        - (ROUNDER + (1023 + SCALE_BITS) as f64);
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let fraction = ratio * evaluate_polynomial(ODD_RECIPROCALS, ratio * ratio);
    let value = (exponent + select_min(select_max(fraction, -0.5), 0.5)) * LN_2;
    if x > 0.0 { value } else { f64::NEG_INFINITY }
}

/// `ln(1 - p)`. The second term corrects the rounding of `1 - p`, which is exact from `p` = 0.5 up.
#[inline(always)]
pub(super) fn ln_complement(p: f64) -> f64 {
    let complement = 1.0 - p;
    ln(complement) - ((complement - 1.0) + p) / complement.max(0.5)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_match_the_standard_library() {
        let assert_close = |actual: f64, expected: f64, tolerance: f64| {
            let is_close = (actual - expected).abs() <= tolerance * expected.abs();
            assert!(actual == expected || is_close, "{actual} != {expected}");
        };
        for step in 0..200_000 {
            let x = f64::from(step) * 0.003_73;
            assert_close(exp(x.min(700.0)), x.min(700.0).exp(), 1e-13);
            assert_close(exp(-x.min(700.0)), (-x.min(700.0)).exp(), 1e-13);
            for p in [(-x).exp(), 1.0 - (-x).exp(), f64::from(step) / 200_000.0] {
                assert_close(ln(p), p.ln(), 1e-15);
                assert_close(ln(p * 1e16), (p * 1e16).ln(), 1e-15);
                assert_close(ln_complement(p), (-p).ln_1p(), 1e-15);
            }
        }
    }

    #[test]
    fn functions_never_fall_between_adjacent_floats() {
        let assert_rising = |function: fn(f64) -> f64, center: f64| {
            let mut x = (0..200).fold(center, |x, _| x.next_down());
            for _ in 0..400 {
                assert!(function(x) <= function(x.next_up()), "falls after {x}");
                x = x.next_up();
            }
        };
        // Every fourth step is at the end of a reduced range.
        for step in -4000..4000 {
            assert_rising(exp, f64::from(step) / 4.0 * LN_2);
            assert_rising(ln, (f64::from(step.min(3600)) / 4.0).exp2());
        }
    }
}
