//! A running count, mean and variance for each task, by Welford's method.

use crate::error::{check_indices, check_length, check_losses, check_size};
use crate::state::{Persistent, State, is_count};
use crate::{Result, memory};

/// Bounds on saved values: loose enough for any that `update` can reach, tight enough to square.
const MAX_MEAN: f64 = 2.0 * crate::MAX_LOSS;
const MAX_VARIANCE: f64 = MAX_MEAN * MAX_MEAN;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moments {
    pub count: f64,
    pub mean: f64,
    /// The sum of squared deviations from the mean.
    pub(crate) squares: f64,
}

impl Moments {
    #[inline]
    fn push(&mut self, value: f64) {
        let before = value - self.mean;
        self.count += 1.0;
        self.mean += before / self.count;
        self.squares += before * (value - self.mean);
    }

    /// Chan's formula for the union of two samples.
    fn merge(&mut self, other: &Self) {
        if other.count > 0.0 {
            let gap = other.mean - self.mean;
            let share = other.count / (self.count + other.count);
            self.squares += other.squares + gap * gap * self.count * share;
            self.mean += gap * share;
            self.count += other.count;
        }
    }

    /// The divisor of the sample variance, kept at 1 below two values.
    #[inline]
    pub fn degrees_of_freedom(&self) -> f64 {
        let fewer = self.count - 1.0;
        if fewer > 1.0 { fewer } else { 1.0 }
    }

    /// The sample variance, and 0 below two values.
    #[inline]
    pub fn variance(&self) -> f64 {
        self.squares / self.degrees_of_freedom()
    }
}

#[derive(Clone, Debug)]
pub struct RunningVariance {
    tasks: Vec<Moments>,
}

impl RunningVariance {
    pub fn new(size: usize) -> Result<Self> {
        check_size(size)?;
        Ok(Self { tasks: memory::filled(Moments::default(), size)? })
    }

    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self { tasks: memory::copy(&self.tasks)? })
    }

    pub fn moments(&self) -> &[Moments] {
        &self.tasks
    }

    /// Adds one value for each index. A repeated index takes its values in order.
    pub fn update(&mut self, indices: &[i64], values: &[f64]) -> Result<()> {
        check_losses(indices, values, self.tasks.len())?;
        for (&index, &value) in indices.iter().zip(values) {
            self.tasks[index as usize].push(value);
        }
        Ok(())
    }

    pub fn reset(&mut self, indices: &[i64]) -> Result<()> {
        check_indices(indices, self.tasks.len())?;
        for &index in indices {
            self.tasks[index as usize] = Moments::default();
        }
        Ok(())
    }

    /// Takes in every value that `other` has seen.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        check_length("tasks to merge", other.tasks.len(), self.tasks.len())?;
        self.tasks.iter_mut().zip(&other.tasks).for_each(|(ours, theirs)| ours.merge(theirs));
        Ok(())
    }
}

impl Persistent for RunningVariance {
    fn save(&self) -> Result<State> {
        let mut state = State::default();
        state.put_count("size", self.tasks.len());
        state.put_integers("counts", self.tasks.iter().map(|task| task.count as i64))?;
        state.put_reals("means", self.tasks.iter().map(|task| task.mean))?;
        state.put_reals("squares", self.tasks.iter().map(|task| task.squares))?;
        Ok(state)
    }

    fn load(state: &State) -> Result<Self> {
        let size = state.size()?;
        let counts = state.integers("counts", size, is_count)?;
        let means = state.reals("means", size, |mean| mean.abs() <= MAX_MEAN)?;
        let squares = state.reals("squares", size, |squares| squares >= 0.0)?;
        let moments =
            |i: usize| Moments { count: counts[i] as f64, mean: means[i], squares: squares[i] };
        let tasks = memory::collect((0..size).map(moments))?;
        if tasks.iter().any(|task| task.variance() > MAX_VARIANCE) {
            return Err(crate::Error::State("squares"));
        }
        Ok(Self { tasks })
    }
}
