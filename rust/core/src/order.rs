//! Sort keys for floats.

/// An integer that sorts as `value` does, highest first.
pub fn descending(value: f64) -> u64 {
    // Adding 0 turns −0 into 0, so that the two tie.
    let bits = (value + 0.0).to_bits();
    if bits >> 63 == 0 { !bits ^ (1 << 63) } else { bits }
}
