//! Who survives, and who becomes a parent.

use crate::random::Random;
use crate::sum_tree::SumTree;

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
pub(super) fn fittest_first(fitness: &[f64], sorted: usize, random: &mut Random) -> Vec<usize> {
    // One integer key, of fitness, lot and index, sorts far faster than a comparison of floats.
    let mut keys: Vec<u128> = (fitness.iter().zip(0u32..))
        .map(|(&value, index)| {
            let lot = random.bits() << 32 | u64::from(index);
            u128::from(crate::order::descending(value)) << 64 | u128::from(lot)
        })
        .collect();
    if sorted < keys.len() {
        keys.select_nth_unstable(sorted);
    }
    keys[..sorted].sort_unstable();
    keys.into_iter().map(|key| key as u32 as usize).collect()
}

/// Fitness as weights. Where some is negative, or all lies within 1% so that proportions would
/// tell no genome from another, it is measured from just below the least.
fn roulette_weights(fitness: &[f64]) -> Vec<f64> {
    let (least, most) = (fitness.iter())
        .fold((f64::MAX, f64::MIN), |(least, most), &value| (least.min(value), most.max(value)));
    if least == most {
        return vec![1.0; fitness.len()];
    }
    if least >= 0.0 && least < 0.99 * most {
        return fitness.iter().map(|value| value / most).collect();
    }
    let shrink = if (most - least).is_finite() { 1.0 } else { 0.5 };
    let (least, spread) = (least * shrink, most * shrink - least * shrink);
    let floor = 1.0 / fitness.len() as f64;
    fitness.iter().map(|value| (value * shrink - least) / spread + floor).collect()
}

fn draw_in_proportion(weights: &[f64], count: usize, random: &mut Random) -> Vec<usize> {
    let tree = SumTree::from_weights(weights);
    let total = tree.total();
    let mut masses: Vec<_> = (0..count).map(|_| random.unit() * total).collect();
    let mut chosen = vec![0; count];
    tree.find(&mut masses, &mut chosen);
    chosen.into_iter().map(|index| index as usize).collect()
}

impl Selection {
    pub(super) fn parents(self, fitness: &[f64], count: usize, random: &mut Random) -> Vec<usize> {
        let size = fitness.len();
        match self {
            Self::Roulette => draw_in_proportion(&roulette_weights(fitness), count, random),
            Self::Rank => {
                let order = fittest_first(fitness, size, random);
                let weights: Vec<_> = (1..=size).rev().map(|rank| rank as f64).collect();
                draw_in_proportion(&weights, count, random).into_iter().map(|k| order[k]).collect()
            }
            Self::Tournament(entrants) => (0..count)
                .map(|_| {
                    (1..entrants).fold(random.below(size), |best, _| {
                        let rival = random.below(size);
                        if fitness[rival] > fitness[best] { rival } else { best }
                    })
                })
                .collect(),
        }
    }
}
