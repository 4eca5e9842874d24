//! Draws without replacement, for any sampler.

use std::collections::HashSet;
use std::hash::{BuildHasherDefault, Hasher};

use super::Sampler;
use crate::{Error, Result};

/// Indices are small and come from our own generator, so one multiplication hashes them.
#[derive(Default)]
struct IndexHasher(u64);

impl Hasher for IndexHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_i64(self.0 as i64 ^ i64::from(byte)));
    }

    fn write_i64(&mut self, index: i64) {
        self.0 = (index as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(26);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

/// Rejects repeats while that is cheaper than a pass over all tasks, then makes that pass.
/// Both give exactly the distribution of drawing one task at a time from those that remain.
pub(super) fn sample<S: Sampler + ?Sized>(sampler: &mut S, count: usize) -> Result<Vec<i64>> {
    let size = sampler.size();
    if count > size {
        return Err(too_few(sampler, count));
    }
    let generator_before = sampler.random().clone();
    let mut seen: HashSet<i64, BuildHasherDefault<IndexHasher>> = HashSet::default();
    seen.reserve(count);
    let mut out = Vec::with_capacity(count);
    let mut draws = vec![0; count];
    let mut attempts = 0;
    while out.len() < count && attempts < 2 * count + size / 4 {
        let wanted = &mut draws[..count - out.len()];
        sampler.draw_for_rejection(wanted)?;
        attempts += wanted.len();
        out.extend(wanted.iter().filter(|&&index| seen.insert(index)));
    }
    let missing = count - out.len();
    if missing == 0 {
        return Ok(out);
    }

    // The largest of log p + Gumbel noise are such draws, in order.
    let mut race: Vec<_> = (sampler.probabilities()?.into_iter().zip(0..))
        .filter(|&(probability, index)| probability > 0.0 && !seen.contains(&index))
        .collect();
    if race.len() < missing {
        *sampler.random() = generator_before;
        return Err(too_few(sampler, count));
    }
    for (key, _) in &mut race {
        *key = key.ln() - (-sampler.random().unit().ln()).ln();
    }
    let largest_first = |a: &(f64, i64), b: &(f64, i64)| b.0.total_cmp(&a.0);
    race.select_nth_unstable_by(missing - 1, largest_first);
    race[..missing].sort_unstable_by(largest_first);
    out.extend(race[..missing].iter().map(|&(_, index)| index));
    Ok(out)
}

fn too_few<S: Sampler + ?Sized>(sampler: &S, count: usize) -> Error {
    match sampler.probabilities() {
        Ok(all) => {
            Error::TooFewTasks { count, available: all.iter().filter(|&&p| p > 0.0).count() }
        }
        Err(error) => error,
    }
}
