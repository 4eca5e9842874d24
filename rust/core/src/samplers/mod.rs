//! Samplers: rules for drawing tasks that learn from the losses reported to them.

mod active_bias;
mod distinct;
mod learnable;
mod ranking;
mod regret;
mod replay;
mod uniform;
mod weighted;

pub use active_bias::{ActiveBias, ActiveBiasSettings};
pub use learnable::{Learnable, LearnableSettings};
pub use regret::{Regret, RegretSettings, Standing};
pub use replay::{Replay, ReplaySettings};
pub use uniform::Uniform;
pub use weighted::Weighted;

use crate::error::{check_count, check_indices};
use crate::random::Random;
use crate::sum_tree::SumTree;
use crate::{MAX_DRAWS, Result, memory};

pub trait Sampler {
    fn size(&self) -> usize;

    /// Fills `out` with draws, with replacement.
    fn draw(&mut self, out: &mut [i64]) -> Result<()>;

    /// The draws from which a sample without replacement leaves out the repeats.
    #[doc(hidden)]
    fn draw_for_rejection(&mut self, out: &mut [i64]) -> Result<()> {
        self.draw(out)
    }

    /// A function that gives the chance that the next draw is a given task.
    fn distribution(&self) -> Result<impl Fn(usize) -> f64>;

    /// Reports one value for each index. A repeated index takes its values in order.
    fn update(&mut self, indices: &[i64], values: &[f64]) -> Result<()>;

    /// Forgets what was reported for these tasks.
    fn reset(&mut self, indices: &[i64]) -> Result<()>;

    #[doc(hidden)]
    fn random(&mut self) -> &mut Random;

    /// Without replacement, each draw follows the distribution over the tasks not yet drawn.
    fn sample(&mut self, count: usize, replace: bool) -> Result<Vec<i64>> {
        check_count("the number of draws", count, 0, MAX_DRAWS)?;
        if !replace {
            return distinct::sample(self, count);
        }
        let mut out = memory::filled(0, count)?;
        self.draw(&mut out).map(|()| out)
    }

    fn probabilities(&self) -> Result<Vec<f64>> {
        memory::collect((0..self.size()).map(self.distribution()?))
    }

    fn probabilities_of(&self, indices: &[i64]) -> Result<Vec<f64>> {
        check_indices(indices, self.size())?;
        let probability = self.distribution()?;
        memory::collect(indices.iter().map(|&index| probability(index as usize)))
    }
}

/// Draws from `tree` with probability `tree_share`, and otherwise by `other`.
#[inline]
fn draw_mixture(
    tree: &SumTree,
    tree_share: f64,
    random: &mut Random,
    out: &mut [i64],
    mut other: impl FnMut(&mut Random) -> usize,
) {
    // Enough searches in flight to hide the latency of memory, few enough to stay in cache.
    const CHUNK: usize = 128;
    let (mut masses, mut places, mut leaves) = ([0.0; CHUNK], [0u8; CHUNK], [0; CHUNK]);
    let mut other_places = [0u8; CHUNK];
    let total = tree.total();
    // What `unit() < tree_share` says, in whole numbers.
    let threshold = (tree_share * (1u64 << 53) as f64).ceil() as u64;
    for chunk in out.chunks_mut(CHUNK) {
        let mut searches = 0;
        for place in 0..chunk.len() {
            // The remainders change nothing, but spare the checks of the bounds.
            places[searches % CHUNK] = place as u8;
            other_places[(place - searches) % CHUNK] = place as u8;
            searches += usize::from(random.bits() >> 11 < threshold);
        }
        let others = chunk.len() - searches;
        masses[..searches].fill_with(|| random.unit() * total);
        tree.find(&mut masses[..searches], &mut leaves[..searches]);
        for (&place, &leaf) in places.iter().zip(&leaves[..searches]) {
            chunk[usize::from(place)] = leaf;
        }
        for &place in &other_places[..others] {
            chunk[usize::from(place)] = other(random) as i64;
        }
    }
}
