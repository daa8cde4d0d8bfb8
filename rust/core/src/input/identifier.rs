//! Hashes of identifiers and rows. Pickled policies store them, so they must never change.

/// A bijection in which each input bit affects all 64 output bits.
#[inline(always)]
pub fn mix_hash(bits: u64) -> u64 {
    let bits = (bits ^ (bits >> 32)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let bits = (bits ^ (bits >> 29)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    bits ^ (bits >> 32)
}

/// The hash of a row's label and score, which is the same for -0.0 and 0.0.
#[inline(always)]
pub fn hash_row(is_positive: bool, score: f64) -> u64 {
    mix_hash((score + 0.0).to_bits()).wrapping_add(u64::from(is_positive))
}

/// One spelling for an identifier that may have been saved as a number: "007" and "7.0" give "7".
pub fn normalize_identifier(text: &str) -> &str {
    // Python's `str.strip` also removes the four ASCII separator characters.
    let text = text.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\x1c'..='\x1f'));
    let digits = text.strip_suffix(".0").unwrap_or(text);
    if !is_decimal(digits) {
        return text;
    }
    let significant = digits.trim_start_matches('0');
    &digits[digits.len() - significant.len().max(1)..]
}

/// A hash that is the same for all spellings of an identifier. That of an integer's text is the
/// [`mix_hash`] of the integer.
pub fn hash_identifier(text: &str) -> u64 {
    let text = normalize_identifier(text);
    let digits = text.strip_prefix('-').unwrap_or(text);
    if is_decimal(digits)
        && text.len() <= 20
        && let Ok(magnitude) = digits.parse::<u64>()
    {
        let is_negative = digits.len() < text.len();
        return mix_hash([magnitude, magnitude.wrapping_neg()][usize::from(is_negative)]);
    }
    // Mixed case is kept, since generated ids such as "aXb" and "AxB" are distinct.
    if text.chars().any(char::is_uppercase) && has_uniform_case(text) {
        hash_characters(&text.to_lowercase())
    } else {
        hash_characters(text)
    }
}

fn is_decimal(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether `text` has no lowercase letter, or exactly the first letter of each word is uppercase.
fn has_uniform_case(text: &str) -> bool {
    let is_cased = |c: char| c.is_uppercase() || c.is_lowercase();
    let follows_letter = std::iter::once(false).chain(text.chars().map(is_cased));
    let mut pairs = text.chars().zip(follows_letter);
    !text.chars().any(char::is_lowercase)
        || pairs.all(|(c, follows_letter)| !is_cased(c) || c.is_lowercase() == follows_letter)
}

fn hash_characters(text: &str) -> u64 {
    let terms = (text.chars().zip(1..))
        .map(|(c, position)| u64::from(c).wrapping_mul(mix_hash(position) | 1));
    mix_hash(terms.fold(0, u64::wrapping_add))
}
