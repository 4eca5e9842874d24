//! One gene: its bounds, and how it is drawn, blended and mutated within them.

use crate::random::Random;
use crate::{Error, Result};

/// Whole numbers beyond this are not all representable.
const MAX_INTEGER: f64 = (1u64 << 53) as f64;

#[derive(Clone, Copy, Debug)]
pub struct Gene {
    pub low: f64,
    pub high: f64,
    pub integer: bool,
    /// A child's value lies between its parents' values, rather than being one of them.
    pub blend: bool,
}

impl Gene {
    pub(super) fn check(&self, position: usize) -> Result<()> {
        let fail = |name, value, problem| Err(Error::Value { name, position, value, problem });
        for value in [self.low, self.high] {
            if value.is_nan() || value.abs() > 1e300 {
                return fail("bound", value, "is not a finite number within ±1e300");
            }
            if self.integer && (value.fract() != 0.0 || value.abs() > MAX_INTEGER) {
                return fail(
                    "bound",
                    value,
                    "is not a whole number within ±2^53, as an integer gene needs",
                );
            }
        }
        if self.low > self.high {
            return fail("low bound", self.low, "is above its high bound");
        }
        Ok(())
    }

    pub(super) fn allows(&self, value: f64) -> bool {
        (self.low..=self.high).contains(&value) && (!self.integer || value.fract() == 0.0)
    }

    #[inline]
    fn clamp(&self, value: f64) -> f64 {
        let value = if value > self.low { value } else { self.low };
        if value < self.high { value } else { self.high }
    }

    pub(super) fn draw(&self, random: &mut Random) -> f64 {
        self.between(self.low, self.high, random)
    }

    /// Uniform between two values of the gene.
    #[inline]
    pub(super) fn between(&self, a: f64, b: f64, random: &mut Random) -> f64 {
        self.clamp(if self.integer {
            a.min(b) + random.below((a - b).abs() as usize + 1) as f64
        } else {
            a + (b - a) * random.unit()
        })
    }

    /// A Gaussian step of `scale` times the range, reflected at the bounds so that values do not
    /// pile up there. An integer gene moves by at least 1, or a narrow one would never change.
    #[inline]
    pub(super) fn mutate(&self, value: f64, scale: f64, random: &mut Random) -> f64 {
        let mut step = random.normal() * scale * (self.high - self.low);
        if self.integer {
            step = step.abs().round().max(1.0).copysign(step);
        }
        let moved = value + step;
        let inside = self.clamp(moved);
        self.clamp(inside + (inside - moved))
    }
}
