//! Finds the gap that parts contradicted examples from the rest.
//!
//! A height is a loss on the scale where the floor is 0 and the ceiling 1. The losses of clean data
//! thin out steadily towards the top. Wrong labels form a second group there, with few in between.

/// Bins are a quarter of an octave wide, and a band is two of them.
const BIN_RATIO: f64 = 1.189_207_115_002_721;
const BINS: usize = 96;
/// The bin that begins at a height of 1.
const CEILING_BIN: usize = 44;
/// The lowest gap is at a height of 0.59: a loss far under the ceiling contradicts nothing.
const LOWEST_GAP: usize = CEILING_BIN - 3;
/// Each side of a gap holds this many times what its band does.
const LEAST_CONTRAST: f64 = 3.0;
/// Where no fuller band lies above, as with gross errors of every size, it takes this many: clean
/// data with overlapping classes has a shoulder that reaches the lower figure.
const LEAST_CONTRAST_WITHOUT_PEAK: f64 = 3.8;
/// A gap's band holds less than this share of what the fullest band does.
const VALLEY: f64 = 0.8;
/// Any data has a few examples this hard, and rare classes look like them at first.
const LEAST_SHARE_ABOVE: f64 = 0.03;

/// By the exponent of the fourth power, since logarithms differ from one platform to another.
#[inline]
fn bin(height: f64) -> usize {
    let square = if height > 0.0 { height * height } else { 0.0 };
    let exponent = ((square * square).to_bits() >> 52) as usize;
    (exponent + CEILING_BIN).saturating_sub(1023).min(BINS - 1)
}

/// The height of the clearest gap, if there is one.
pub(super) fn find(heights: impl Iterator<Item = f64>) -> Option<f64> {
    let mut counts = [0u32; BINS];
    heights.for_each(|height| counts[bin(height)] += 1);
    let counts = counts.map(f64::from);
    // The outer bins take all that lies beyond them, so they belong to no band.
    let band = |middle: usize| counts[middle - 1] + counts[middle];
    let fullest = (2..BINS - 1).map(band).fold(0.0, f64::max);
    let total: f64 = counts.iter().sum();
    let mut below: f64 = counts[..LOWEST_GAP - 1].iter().sum();
    let mut height = 1.0 / (BIN_RATIO * BIN_RATIO * BIN_RATIO);
    let (mut gap, mut best) = (None, LEAST_CONTRAST);
    for middle in LOWEST_GAP..BINS - 1 {
        let (within, above) = (band(middle), total - below - band(middle));
        // A small set has empty bands by chance, so a band counts a standard error more.
        let within = within + within.sqrt() + 1.0;
        let contrast = below.min(above) / within;
        let has_peak = || (middle + 1..BINS - 1).any(|higher| band(higher) > within);
        if contrast > best
            && (contrast > LEAST_CONTRAST_WITHOUT_PEAK || has_peak())
            && within < VALLEY * fullest
            && above > LEAST_SHARE_ABOVE * total
        {
            (gap, best) = (Some(height), contrast);
        }
        below += counts[middle - 1];
        height *= BIN_RATIO;
    }
    gap
}
