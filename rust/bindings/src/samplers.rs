use npcurr_core::samplers::{
    self, ActiveBiasSettings, RegretSettings, ReplaySettings, Sampler, Standing,
};
use npcurr_core::welford::{self, Moments};
use numpy::IntoPyArray;
use pyo3::prelude::*;

use crate::convert::{Array, Indices, OrValueError, Reals, lock, persistent_class};

/// A class with `update` and `reset`, and the given methods.
macro_rules! learning_class {
    ($name:ident($core:ty) { $($methods:tt)* }) => {
        persistent_class!($name($core) {
            fn update(&self, indices: Indices<'_>, values: Reals<'_>) -> PyResult<()> {
                let (indices, values) = (indices.as_slice()?, values.as_slice()?);
                lock(&self.0).update(indices, values).or_value_error()
            }

            fn reset(&self, indices: Indices<'_>) -> PyResult<()> {
                let indices = indices.as_slice()?;
                lock(&self.0).reset(indices).or_value_error()
            }

            $($methods)*
        });
    };
}

/// A class with the methods of `Sampler`, and the given ones.
macro_rules! sampler_class {
    ($name:ident($core:ty) { $($methods:tt)* }) => {
        learning_class!($name($core) {
            fn __len__(&self) -> usize {
                lock(&self.0).size()
            }

            fn sample<'py>(&self, py: Python<'py>, count: usize, replace: bool) -> PyResult<Array<'py, i64>> {
                let indices = lock(&self.0).sample(count, replace);
                Ok(indices.or_value_error()?.into_pyarray(py))
            }

            fn probabilities<'py>(&self, py: Python<'py>, indices: Option<Indices<'_>>) -> PyResult<Array<'py, f64>> {
                let indices = indices.as_ref().map(Indices::as_slice).transpose()?;
                let probabilities = match indices {
                    Some(indices) => lock(&self.0).probabilities_of(indices),
                    None => lock(&self.0).probabilities(),
                };
                Ok(probabilities.or_value_error()?.into_pyarray(py))
            }

            $($methods)*
        });
    };
}

sampler_class!(Uniform(samplers::Uniform) {
    #[new]
    fn new(size: usize, seed: u64) -> PyResult<Self> {
        Ok(Self(samplers::Uniform::new(size, seed).or_value_error()?.into()))
    }
});

sampler_class!(Weighted(samplers::Weighted) {
    #[new]
    fn new(weights: Reals<'_>, seed: u64) -> PyResult<Self> {
        Ok(Self(samplers::Weighted::new(weights.as_slice()?, seed).or_value_error()?.into()))
    }
});

sampler_class!(ActiveBias(samplers::ActiveBias) {
    #[new]
    fn new(size: usize, burn_in: f64, epsilon: Option<f64>, max_ratio: Option<f64>, seed: u64) -> PyResult<Self> {
        let settings = ActiveBiasSettings { burn_in, epsilon, max_ratio };
        Ok(Self(samplers::ActiveBias::new(size, settings, seed).or_value_error()?.into()))
    }

    fn scores<'py>(&self, py: Python<'py>, indices: Indices<'_>) -> PyResult<Array<'py, f64>> {
        let indices = indices.as_slice()?;
        let scores = lock(&self.0).scores_of(indices);
        Ok(scores.or_value_error()?.into_pyarray(py))
    }

    fn losses(&self) -> RunningVariance {
        RunningVariance(lock(&self.0).losses().clone().into())
    }
});

sampler_class!(Replay(samplers::Replay) {
    #[new]
    fn new(size: usize, temperature: f64, staleness: f64, rerank_every: usize, seed: u64) -> PyResult<Self> {
        let settings = ReplaySettings { temperature, staleness, rerank_every };
        Ok(Self(samplers::Replay::new(size, settings, seed).or_value_error()?.into()))
    }
});

sampler_class!(Regret(samplers::Regret) {
    #[new]
    fn new(floors: Reals<'_>, ceilings: Reals<'_>, margin: f64, focus: f64, max_ratio: f64, seed: u64) -> PyResult<Self> {
        let settings = RegretSettings { margin, focus, max_ratio };
        let sampler = samplers::Regret::new(floors.as_slice()?, ceilings.as_slice()?, settings, seed);
        Ok(Self(sampler.or_value_error()?.into()))
    }

    fn replace(&self, indices: Indices<'_>, floors: Reals<'_>, ceilings: Reals<'_>) -> PyResult<()> {
        let (indices, floors, ceilings) = (indices.as_slice()?, floors.as_slice()?, ceilings.as_slice()?);
        lock(&self.0).replace(indices, floors, ceilings).or_value_error()
    }

    fn standings<'py>(&self, py: Python<'py>) -> [Array<'py, f64>; 3] {
        let tasks = lock(&self.0).standings().to_vec();
        let columns: [fn(&Standing) -> f64; 3] = [|t| t.floor, |t| t.ceiling, |t| t.loss];
        columns.map(|column| tasks.iter().map(column).collect::<Vec<_>>().into_pyarray(py))
    }
});

learning_class!(RunningVariance(welford::RunningVariance) {
    #[new]
    fn new(size: usize) -> PyResult<Self> {
        Ok(Self(welford::RunningVariance::new(size).or_value_error()?.into()))
    }

    fn __len__(&self) -> usize {
        lock(&self.0).moments().len()
    }

    fn merge(&self, other: &Self) -> PyResult<()> {
        // A copy, so that a store can merge with itself without taking its lock twice.
        let other = lock(&other.0).clone();
        lock(&self.0).merge(&other).or_value_error()
    }

    fn counts<'py>(&self, py: Python<'py>) -> Array<'py, i64> {
        self.column(|task| task.count as i64).into_pyarray(py)
    }

    fn means<'py>(&self, py: Python<'py>) -> Array<'py, f64> {
        self.column(|task| task.mean).into_pyarray(py)
    }

    fn variances<'py>(&self, py: Python<'py>) -> Array<'py, f64> {
        self.column(Moments::variance).into_pyarray(py)
    }
});

impl RunningVariance {
    fn column<T>(&self, value: impl Fn(&Moments) -> T) -> Vec<T> {
        lock(&self.0).moments().iter().map(value).collect()
    }
}
