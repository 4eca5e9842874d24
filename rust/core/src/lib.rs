//! The bookkeeping of a curriculum: running variances, samplers and genetic operators.
//!
//! A call that returns an error has changed nothing, and a seed fixes every stream.

mod error;
pub mod genetic;
pub mod memory;
mod order;
mod random;
pub mod samplers;
pub mod state;
pub mod sum_tree;
pub mod welford;

pub use error::{Error, MAX_DRAWS, MAX_LOSS, MAX_TASKS, Result};
