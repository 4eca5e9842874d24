//! The generator, named so that no release of a dependency changes its stream.

use rand_distr::{Distribution, StandardNormal};
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

use crate::state::State;
use crate::{Error, Result};

#[derive(Clone, Debug)]
pub struct Random(Xoshiro256PlusPlus);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    #[inline]
    pub fn bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// Uniform on [0, 1).
    #[inline]
    pub fn unit(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Uniform on `0..count`, to within `count` / 2⁶⁴.
    #[inline]
    pub fn below(&mut self, count: usize) -> usize {
        ((u128::from(self.bits()) * count as u128) >> 64) as usize
    }

    #[inline]
    pub fn normal(&mut self) -> f64 {
        StandardNormal.sample(&mut self.0)
    }

    pub fn save(&self, state: &mut State) {
        let bytes = self.0.state();
        let words = bytes.as_chunks::<8>().0.iter().map(|&word| i64::from_le_bytes(word));
        state.put_integers("generator", words);
    }

    pub fn load(state: &State) -> Result<Self> {
        let words = state.integers("generator", 4, |_| true)?;
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let seed = bytes.try_into().map_err(|_| Error::State("generator"))?;
        Ok(Self(Xoshiro256PlusPlus::from_seed(seed)))
    }
}
