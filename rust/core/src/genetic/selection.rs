//! Who survives, and who becomes a parent.

use crate::random::Random;
use crate::sum_tree::SumTree;
use crate::{Result, memory};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Selection {
    /// In proportion to fitness.
    Roulette,
    /// In proportion to rank, from 1 for the least fit.
    Rank,
    /// The fittest of this many genomes, drawn with replacement.
    Tournament(usize),
}

/// The genomes' indices with the first `sorted` in order, fittest first. Ties fall at random.
pub(super) fn fittest_first(
    fitness: &[f64],
    sorted: usize,
    random: &mut Random,
) -> Result<Vec<usize>> {
    // One integer key, of fitness, lot and index, sorts far faster than a comparison of floats.
    let mut keys = memory::collect((fitness.iter().zip(0u32..)).map(|(&value, index)| {
        let lot = random.bits() << 32 | u64::from(index);
        u128::from(crate::order::descending(value)) << 64 | u128::from(lot)
    }))?;
    if sorted < keys.len() {
        keys.select_nth_unstable(sorted);
    }
    keys[..sorted].sort_unstable();
    memory::collect(keys.into_iter().map(|key| key as u32 as usize))
}

/// Fitness as weights. Where some is negative, or all lies within 1% so that proportions would
/// tell no genome from another, it is measured from just below the least.
fn roulette_weights(fitness: &[f64]) -> Result<Vec<f64>> {
    let (least, most) = (fitness.iter())
        .fold((f64::MAX, f64::MIN), |(least, most), &value| (least.min(value), most.max(value)));
    if least == most {
        return memory::filled(1.0, fitness.len());
    }
    if least >= 0.0 && least < 0.99 * most {
        return memory::collect(fitness.iter().map(|value| value / most));
    }
    let shrink = if (most - least).is_finite() { 1.0 } else { 0.5 };
    let (least, spread) = (least * shrink, most * shrink - least * shrink);
    let floor = 1.0 / fitness.len() as f64;
    memory::collect(fitness.iter().map(|value| (value * shrink - least) / spread + floor))
}

fn draw_in_proportion(weights: &[f64], count: usize, random: &mut Random) -> Result<Vec<usize>> {
    let tree = SumTree::from_weights(weights)?;
    let total = tree.total();
    let mut masses = memory::collect((0..count).map(|_| random.unit() * total))?;
    let mut chosen = memory::filled(0, count)?;
    tree.find(&mut masses, &mut chosen);
    memory::collect(chosen.into_iter().map(|index| index as usize))
}

impl Selection {
    pub(super) fn parents(
        self,
        fitness: &[f64],
        count: usize,
        random: &mut Random,
    ) -> Result<Vec<usize>> {
        let size = fitness.len();
        match self {
            Self::Roulette => draw_in_proportion(&roulette_weights(fitness)?, count, random),
            Self::Rank => {
                let order = fittest_first(fitness, size, random)?;
                let weights = memory::collect((1..=size).rev().map(|rank| rank as f64))?;
                let ranks = draw_in_proportion(&weights, count, random)?;
                memory::collect(ranks.into_iter().map(|rank| order[rank]))
            }
            Self::Tournament(entrants) => memory::collect((0..count).map(|_| {
                (1..entrants).fold(random.below(size), |best, _| {
                    let rival = random.below(size);
                    if fitness[rival] > fitness[best] { rival } else { best }
                })
            })),
        }
    }
}
