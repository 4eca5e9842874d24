//! Arrays, errors and saved state, between Python and Rust.

use std::sync::{Mutex, MutexGuard, PoisonError};

use npcurr_core::state::State;
use npcurr_core::{Error, memory};
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyReadonlyArray1};
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;

pub type Indices<'py> = PyReadonlyArray1<'py, i64>;
pub type Reals<'py> = PyReadonlyArray1<'py, f64>;
pub type Array<'py, T> = Bound<'py, PyArray1<T>>;

/// Up to this length, copying an array costs less than borrowing it or handing it over.
const SHORT: usize = 1024;

/// `None` unless `object` is a short plain array of `T`: flat, contiguous and aligned.
#[inline]
pub fn copy_if_short<T: Element>(object: &Bound<'_, PyAny>) -> Option<Vec<T>> {
    let array = object.cast_exact::<PyArray1<T>>().ok()?;
    (array.len() <= SHORT).then(|| array.to_vec().ok())?
}

pub fn to_array<T: Element>(py: Python<'_>, values: Vec<T>) -> Array<'_, T> {
    if values.len() <= SHORT { values.to_pyarray(py) } else { values.into_pyarray(py) }
}

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for npcurr_core::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| match error {
            Error::Memory { .. } => PyMemoryError::new_err(error.to_string()),
            _ => PyValueError::new_err(error.to_string()),
        })
    }
}

/// Callers create no Python object while they hold the guard: that could run the garbage
/// collector, which could switch to a thread that then waits for this lock for ever.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn state_to_dict(py: Python<'_>, state: State) -> PyResult<Bound<'_, PyDict>> {
    let dict = PyDict::new(py);
    for (name, values) in state.reals {
        dict.set_item(name, values.into_pyarray(py))?;
    }
    for (name, values) in state.integers {
        dict.set_item(name, values.into_pyarray(py))?;
    }
    Ok(dict)
}

pub fn state_from_dict(dict: &Bound<'_, PyDict>) -> PyResult<State> {
    let mut state = State::default();
    for (name, values) in dict {
        if let Ok(reals) = values.extract::<Reals>() {
            state.reals.insert(
                name.extract()?,
                memory::collect(reals.as_array().iter().copied()).or_raise()?,
            );
        } else if let Ok(integers) = values.extract::<Indices>() {
            state.integers.insert(
                name.extract()?,
                memory::collect(integers.as_array().iter().copied()).or_raise()?,
            );
        }
    }
    Ok(state)
}

/// A class around a `Persistent` core type, with `save`, `load` and the given methods.
macro_rules! persistent_class {
    ($name:ident($core:ty) { $($methods:tt)* }) => {
        #[pyclass(frozen, module = "npcurr._core")]
        pub struct $name(std::sync::Mutex<$core>);

        #[pymethods]
        impl $name {
            fn save<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, pyo3::types::PyDict>> {
                let state = npcurr_core::state::Persistent::save(&*lock(&self.0));
                crate::convert::state_to_dict(py, state.or_raise()?)
            }

            #[staticmethod]
            fn load(state: &Bound<'_, pyo3::types::PyDict>) -> PyResult<Self> {
                let state = crate::convert::state_from_dict(state)?;
                let core: $core = npcurr_core::state::Persistent::load(&state).or_raise()?;
                Ok(Self(core.into()))
            }

            $($methods)*
        }
    };
}
pub(crate) use persistent_class;
