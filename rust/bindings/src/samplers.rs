use npcurr_core::memory;
use npcurr_core::samplers::{
    self, ActiveBiasSettings, LearnableSettings, RegretSettings, ReplaySettings, Sampler, Standing,
};
use npcurr_core::welford::{self, Moments};
use numpy::IntoPyArray;
use pyo3::prelude::*;

use crate::convert::{
    Array, Indices, OrRaise, Reals, copy_if_short, lock, persistent_class, to_array,
};

/// A class with `update` and `reset`, and the given methods.
macro_rules! learning_class {
    ($name:ident($core:ty) { $($methods:tt)* }) => {
        persistent_class!($name($core) {
            fn update(&self, indices: Indices<'_>, values: Reals<'_>) -> PyResult<()> {
                let (indices, values) = (indices.as_slice()?, values.as_slice()?);
                lock(&self.0).update(indices, values).or_raise()
            }

            /// The usual call, without Python's conversions. False if it needs them.
            fn update_if_plain(&self, indices: &Bound<'_, PyAny>, values: &Bound<'_, PyAny>) -> PyResult<bool> {
                let widened = || Some(copy_if_short::<f32>(values)?.into_iter().map(f64::from).collect());
                match (copy_if_short::<i64>(indices), copy_if_short::<f64>(values).or_else(widened)) {
                    (Some(indices), Some(values)) if indices.len() == values.len() => {
                        lock(&self.0).update(&indices, &values).or_raise().map(|()| true)
                    }
                    _ => Ok(false),
                }
            }

            fn reset(&self, indices: Indices<'_>) -> PyResult<()> {
                let indices = indices.as_slice()?;
                lock(&self.0).reset(indices).or_raise()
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
                Ok(to_array(py, indices.or_raise()?))
            }

            fn probabilities<'py>(&self, py: Python<'py>, indices: Option<Indices<'_>>) -> PyResult<Array<'py, f64>> {
                let indices = indices.as_ref().map(Indices::as_slice).transpose()?;
                let probabilities = match indices {
                    Some(indices) => lock(&self.0).probabilities_of(indices),
                    None => lock(&self.0).probabilities(),
                };
                Ok(probabilities.or_raise()?.into_pyarray(py))
            }

            $($methods)*
        });
    };
}

sampler_class!(Uniform(samplers::Uniform) {
    #[new]
    fn new(size: usize, seed: u64) -> PyResult<Self> {
        Ok(Self(samplers::Uniform::new(size, seed).or_raise()?.into()))
    }
});

sampler_class!(Weighted(samplers::Weighted) {
    #[new]
    fn new(weights: Reals<'_>, seed: u64) -> PyResult<Self> {
        Ok(Self(samplers::Weighted::new(weights.as_slice()?, seed).or_raise()?.into()))
    }
});

sampler_class!(ActiveBias(samplers::ActiveBias) {
    #[new]
    fn new(size: usize, burn_in: f64, epsilon: Option<f64>, max_ratio: Option<f64>, seed: u64) -> PyResult<Self> {
        let settings = ActiveBiasSettings { burn_in, epsilon, max_ratio };
        Ok(Self(samplers::ActiveBias::new(size, settings, seed).or_raise()?.into()))
    }

    fn scores<'py>(&self, py: Python<'py>, indices: Indices<'_>) -> PyResult<Array<'py, f64>> {
        let indices = indices.as_slice()?;
        let scores = lock(&self.0).scores_of(indices);
        Ok(scores.or_raise()?.into_pyarray(py))
    }

    fn losses(&self) -> PyResult<RunningVariance> {
        let losses = lock(&self.0).losses().try_clone();
        Ok(RunningVariance(losses.or_raise()?.into()))
    }
});

sampler_class!(Learnable(samplers::Learnable) {
    #[new]
    fn new(size: usize, ceiling: Option<f64>, doubt: Option<bool>, seed: u64) -> PyResult<Self> {
        let settings = LearnableSettings { ceiling, doubt };
        Ok(Self(samplers::Learnable::new(size, settings, seed).or_raise()?.into()))
    }

    fn loss_weights<'py>(&self, py: Python<'py>, indices: Indices<'_>) -> PyResult<Array<'py, f64>> {
        let indices = indices.as_slice()?;
        let weights = lock(&self.0).loss_weights(indices);
        Ok(to_array(py, weights.or_raise()?))
    }

    /// As `update_if_plain`.
    fn loss_weights_if_plain<'py>(&self, indices: &Bound<'py, PyAny>) -> PyResult<Option<Array<'py, f64>>> {
        let Some(plain) = copy_if_short::<i64>(indices) else { return Ok(None) };
        let weights = lock(&self.0).loss_weights(&plain);
        Ok(Some(to_array(indices.py(), weights.or_raise()?)))
    }

    fn trust<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, f64>> {
        let trusts = memory::collect(lock(&self.0).trusts().iter().map(|&trust| trust.into()));
        Ok(trusts.or_raise()?.into_pyarray(py))
    }

    fn suspicion<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, f64>> {
        let suspicion = lock(&self.0).suspicion();
        Ok(suspicion.or_raise()?.into_pyarray(py))
    }
});

sampler_class!(Replay(samplers::Replay) {
    #[new]
    fn new(size: usize, temperature: f64, staleness: f64, rerank_every: usize, seed: u64) -> PyResult<Self> {
        let settings = ReplaySettings { temperature, staleness, rerank_every };
        Ok(Self(samplers::Replay::new(size, settings, seed).or_raise()?.into()))
    }
});

sampler_class!(Regret(samplers::Regret) {
    #[new]
    fn new(floors: Reals<'_>, ceilings: Reals<'_>, margin: f64, focus: f64, hedge: f64, max_ratio: f64, seed: u64) -> PyResult<Self> {
        let settings = RegretSettings { margin, focus, hedge, max_ratio };
        let sampler = samplers::Regret::new(floors.as_slice()?, ceilings.as_slice()?, settings, seed);
        Ok(Self(sampler.or_raise()?.into()))
    }

    fn replace(&self, indices: Indices<'_>, floors: Reals<'_>, ceilings: Reals<'_>) -> PyResult<()> {
        let (indices, floors, ceilings) = (indices.as_slice()?, floors.as_slice()?, ceilings.as_slice()?);
        lock(&self.0).replace(indices, floors, ceilings).or_raise()
    }

    fn standings<'py>(&self, py: Python<'py>) -> PyResult<Vec<Array<'py, f64>>> {
        let tasks = memory::copy(lock(&self.0).standings());
        let tasks = tasks.or_raise()?;
        let columns: [fn(&Standing) -> f64; 3] = [|t| t.floor, |t| t.ceiling, |t| t.loss];
        let array = |column| Ok(memory::collect(tasks.iter().map(column)).or_raise()?.into_pyarray(py));
        columns.into_iter().map(array).collect()
    }
});

learning_class!(RunningVariance(welford::RunningVariance) {
    #[new]
    fn new(size: usize) -> PyResult<Self> {
        Ok(Self(welford::RunningVariance::new(size).or_raise()?.into()))
    }

    fn __len__(&self) -> usize {
        lock(&self.0).moments().len()
    }

    fn merge(&self, other: &Self) -> PyResult<()> {
        // A copy, so that a store can merge with itself without taking its lock twice.
        let other = lock(&other.0).try_clone();
        let other = other.or_raise()?;
        lock(&self.0).merge(&other).or_raise()
    }

    fn counts<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, i64>> {
        self.column(py, |task| task.count as i64)
    }

    fn means<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, f64>> {
        self.column(py, |task| task.mean)
    }

    fn variances<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, f64>> {
        self.column(py, Moments::variance)
    }
});

impl RunningVariance {
    fn column<'py, T: numpy::Element>(
        &self,
        py: Python<'py>,
        value: impl Fn(&Moments) -> T,
    ) -> PyResult<Array<'py, T>> {
        let column = memory::collect(lock(&self.0).moments().iter().map(value));
        Ok(column.or_raise()?.into_pyarray(py))
    }
}
