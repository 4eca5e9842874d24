//! Draws without replacement, for any sampler.

use std::collections::HashSet;
use std::hash::{BuildHasherDefault, Hasher};

use super::Sampler;
use crate::{Error, Result, memory};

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

pub(super) fn sample<S: Sampler + ?Sized>(sampler: &mut S, count: usize) -> Result<Vec<i64>> {
    let generator_before = sampler.random().clone();
    draw(sampler, count).inspect_err(|_| *sampler.random() = generator_before)
}

/// Rejects repeats while that is cheaper than a pass over all tasks, then makes that pass.
/// Both give exactly the distribution of drawing one task at a time from those that remain.
fn draw<S: Sampler + ?Sized>(sampler: &mut S, count: usize) -> Result<Vec<i64>> {
    let size = sampler.size();
    if count > size {
        return Err(too_few(sampler, count));
    }
    let mut seen: HashSet<i64, BuildHasherDefault<IndexHasher>> = HashSet::default();
    seen.try_reserve(count).map_err(|_| Error::Memory { bytes: count * size_of::<i64>() })?;
    let mut out = memory::with_room(count)?;
    let mut draws = memory::filled(0, count)?;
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
    let mut race = memory::collect(
        ((0..size).map(sampler.distribution()?).zip(0..))
            .filter(|&(probability, index)| probability > 0.0 && !seen.contains(&index)),
    )?;
    if race.len() < missing {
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
    match sampler.distribution() {
        Ok(probability) => {
            let available = (0..sampler.size()).filter(|&index| probability(index) > 0.0).count();
            Error::TooFewTasks { count, available }
        }
        Err(error) => error,
    }
}
