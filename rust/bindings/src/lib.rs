//! `npcurr._core`: converts arguments and errors, and nothing else.
//!
//! Each object sits behind a mutex and no call lets go of the interpreter, so threads may share
//! an object freely. Arrays arrive flat and contiguous; the Python layer sees to that.

mod convert;
mod genetic;
mod samplers;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use crate::genetic::{Archive, GeneticAlgorithm};
    #[pymodule_export]
    use crate::samplers::{
        ActiveBias, Learnable, Regret, Replay, RunningVariance, Uniform, Weighted,
    };
}
