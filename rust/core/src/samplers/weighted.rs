//! Draws in proportion to weights that the caller sets.

use super::{Sampler, draw_mixture};
use crate::error::{check_indices, check_length, check_size, check_values, is_weight};
use crate::random::Random;
use crate::state::{Persistent, State};
use crate::sum_tree::SumTree;
use crate::{Error, Result, memory};

#[derive(Clone, Debug)]
pub struct Weighted {
    tree: SumTree,
    random: Random,
}

fn check_weights(weights: &[f64]) -> Result<()> {
    check_values("weight", weights, is_weight, "is negative or not finite")
}

/// Blames the largest weight.
fn overflow(weights: &[f64]) -> Error {
    let position = (0..weights.len()).max_by(|&a, &b| weights[a].total_cmp(&weights[b]));
    let position = position.unwrap_or_default();
    let problem = "makes the sum of the weights overflow";
    Error::Value { name: "weight", position, value: weights[position], problem }
}

impl Weighted {
    /// All weights may be zero at first, as in an empty replay buffer; drawing then fails.
    pub fn new(weights: &[f64], seed: u64) -> Result<Self> {
        check_size(weights.len())?;
        check_weights(weights)?;
        let tree = SumTree::from_weights(weights)?;
        if tree.total().is_infinite() {
            return Err(overflow(weights));
        }
        Ok(Self { tree, random: Random::new(seed) })
    }

    fn positive_total(&self) -> Result<f64> {
        Some(self.tree.total()).filter(|&total| total > 0.0).ok_or(Error::AllZero)
    }
}

impl Sampler for Weighted {
    fn size(&self) -> usize {
        self.tree.size()
    }

    fn draw(&mut self, out: &mut [i64]) -> Result<()> {
        self.positive_total()?;
        draw_mixture(&self.tree, 1.0, &mut self.random, out, |_| unreachable!());
        Ok(())
    }

    fn distribution(&self) -> Result<impl Fn(usize) -> f64> {
        let total = self.positive_total()?;
        Ok(move |index| self.tree.get(index) / total)
    }

    fn update(&mut self, indices: &[i64], weights: &[f64]) -> Result<()> {
        check_length("weights", weights.len(), indices.len())?;
        check_indices(indices, self.size())?;
        check_weights(weights)?;
        let before = memory::collect(indices.iter().map(|&index| self.tree.get(index as usize)))?;
        self.tree.set(indices, |position| weights[position]);
        if self.tree.total().is_infinite() {
            self.tree.set(indices, |position| before[position]);
            return Err(overflow(weights));
        }
        Ok(())
    }

    /// Sets the tasks' weights to zero.
    fn reset(&mut self, indices: &[i64]) -> Result<()> {
        check_indices(indices, self.size())?;
        self.tree.set(indices, |_| 0.0);
        Ok(())
    }

    fn random(&mut self) -> &mut Random {
        &mut self.random
    }
}

impl Persistent for Weighted {
    fn save(&self) -> Result<State> {
        let mut state = State::default();
        state.put_count("size", self.size());
        state.put_reals("weights", self.tree.weights())?;
        self.random.save(&mut state)?;
        Ok(state)
    }

    fn load(state: &State) -> Result<Self> {
        let weights = state.reals("weights", state.size()?, is_weight)?;
        Ok(Self { random: Random::load(state)?, ..Self::new(weights, 0)? })
    }
}
