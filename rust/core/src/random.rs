//! The generator, named so that no release of a dependency changes its stream.

use rand_distr::{Distribution, StandardNormal};
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

use crate::state::State;
use crate::{Error, Result};

/// From uniform bits, a number uniform on [0, 1).
#[inline]
pub fn unit(bits: u64) -> f64 {
    (bits >> 11) as i64 as f64 / (1u64 << 53) as f64
}

/// From uniform bits, a number uniform on `0..count`, to within `count` / 2⁶⁴.
#[inline]
pub fn below(bits: u64, count: usize) -> usize {
    ((u128::from(bits) * count as u128) >> 64) as usize
}

/// Steps of the golden ratio around a circle. From a random start each point is uniform, and any
/// stretch of them is spread almost evenly.
#[derive(Clone, Debug)]
pub struct Sweep(pub u64);

impl Sweep {
    #[inline]
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        self.0
    }
}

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

    #[inline]
    pub fn unit(&mut self) -> f64 {
        unit(self.bits())
    }

    #[inline]
    pub fn below(&mut self, count: usize) -> usize {
        below(self.bits(), count)
    }

    #[inline]
    pub fn normal(&mut self) -> f64 {
        StandardNormal.sample(&mut self.0)
    }

    pub fn save(&self, state: &mut State) -> Result<()> {
        let bytes = self.0.state();
        let words = bytes.as_chunks::<8>().0.iter().map(|&word| i64::from_le_bytes(word));
        state.put_integers("generator", words)
    }

    pub fn load(state: &State) -> Result<Self> {
        let words = state.integers("generator", 4, |_| true)?;
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let seed = bytes.try_into().map_err(|_| Error::State("generator"))?;
        Ok(Self(Xoshiro256PlusPlus::from_seed(seed)))
    }
}
