//! Shuffled epochs: every task once, in a new order each time.

use super::Sampler;
use crate::error::{check_indices, check_losses, check_size};
use crate::random::Random;
use crate::state::{Persistent, State};
use crate::{Error, Result, memory};

/// A Fisher-Yates shuffle that advances one draw at a time, so that no call costs O(n).
#[derive(Clone, Debug, Default)]
pub(super) struct Epochs {
    order: Vec<u32>,
    drawn: usize,
}

impl Epochs {
    pub fn new(size: usize) -> Result<Self> {
        Ok(Self { order: memory::collect(0..size as u32)?, drawn: 0 })
    }

    pub fn draw(&mut self, random: &mut Random, out: &mut [i64]) {
        let size = self.order.len();
        for index in out {
            self.order.swap(self.drawn, self.drawn + random.below(size - self.drawn));
            *index = self.order[self.drawn].into();
            self.drawn = if self.drawn + 1 == size { 0 } else { self.drawn + 1 };
        }
    }

    pub fn save(&self, state: &mut State) -> Result<()> {
        state.put_integers("order", self.order.iter().map(|&index| index.into()))?;
        state.put_count("drawn", self.drawn);
        Ok(())
    }

    pub fn load(state: &State, size: usize) -> Result<Self> {
        let order = state.integers("order", size, |index| (0..size as i64).contains(&index))?;
        let mut seen = memory::filled(false, size)?;
        if order.iter().any(|&index| std::mem::replace(&mut seen[index as usize], true)) {
            return Err(Error::State("order"));
        }
        let drawn = state.integers("drawn", 1, |drawn| (0..size as i64).contains(&drawn))?[0];
        Ok(Self {
            order: memory::collect(order.iter().map(|&index| index as u32))?,
            drawn: drawn as usize,
        })
    }
}

#[derive(Clone, Debug)]
pub struct Uniform {
    epochs: Epochs,
    random: Random,
}

impl Uniform {
    pub fn new(size: usize, seed: u64) -> Result<Self> {
        check_size(size)?;
        Ok(Self { epochs: Epochs::new(size)?, random: Random::new(seed) })
    }
}

impl Sampler for Uniform {
    fn size(&self) -> usize {
        self.epochs.order.len()
    }

    fn draw(&mut self, out: &mut [i64]) -> Result<()> {
        self.epochs.draw(&mut self.random, out);
        Ok(())
    }

    fn distribution(&self) -> Result<impl Fn(usize) -> f64> {
        Ok(|_| 1.0 / self.size() as f64)
    }

    fn update(&mut self, indices: &[i64], losses: &[f64]) -> Result<()> {
        check_losses(indices, losses, self.size())
    }

    fn reset(&mut self, indices: &[i64]) -> Result<()> {
        check_indices(indices, self.size())
    }

    fn random(&mut self) -> &mut Random {
        &mut self.random
    }
}

impl Persistent for Uniform {
    fn save(&self) -> Result<State> {
        let mut state = State::default();
        state.put_count("size", self.size());
        self.epochs.save(&mut state)?;
        self.random.save(&mut state)?;
        Ok(state)
    }

    fn load(state: &State) -> Result<Self> {
        Ok(Self { epochs: Epochs::load(state, state.size()?)?, random: Random::load(state)? })
    }
}
