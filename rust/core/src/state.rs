//! Saved state as named arrays, which need no pickle and survive changes to the structs.

use std::collections::BTreeMap;

use crate::{Error, Result, memory};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    pub reals: BTreeMap<String, Vec<f64>>,
    pub integers: BTreeMap<String, Vec<i64>>,
}

/// Something that can be saved, and restored to continue exactly where it was.
pub trait Persistent: Sized {
    fn save(&self) -> Result<State>;
    /// Checks every entry, so that a damaged state gives an error rather than a later panic.
    fn load(state: &State) -> Result<Self>;
}

/// Counters stay far enough below the integer limit that adding to them cannot overflow.
pub(crate) fn is_count(value: i64) -> bool {
    (0..1 << 53).contains(&value)
}

fn checked<'a, T: Copy>(
    entries: &'a BTreeMap<String, Vec<T>>,
    name: &'static str,
    length: usize,
    is_valid: impl Fn(T) -> bool,
) -> Result<&'a [T]> {
    match entries.get(name) {
        Some(values) if values.len() == length && values.iter().all(|&v| is_valid(v)) => Ok(values),
        _ => Err(Error::State(name)),
    }
}

impl State {
    pub(crate) fn put_reals(
        &mut self,
        name: &str,
        values: impl IntoIterator<Item = f64>,
    ) -> Result<()> {
        self.reals.insert(name.into(), memory::collect(values)?);
        Ok(())
    }

    pub(crate) fn put_integers(
        &mut self,
        name: &str,
        values: impl IntoIterator<Item = i64>,
    ) -> Result<()> {
        self.integers.insert(name.into(), memory::collect(values)?);
        Ok(())
    }

    pub(crate) fn put_count(&mut self, name: &str, count: usize) {
        self.integers.insert(name.into(), vec![count as i64]);
    }

    pub(crate) fn put_real(&mut self, name: &str, value: f64) {
        self.reals.insert(name.into(), vec![value]);
    }

    /// An absent number is stored as NaN.
    pub(crate) fn put_optional(&mut self, name: &str, value: Option<f64>) {
        self.put_real(name, value.unwrap_or(f64::NAN));
    }

    pub(crate) fn reals(
        &self,
        name: &'static str,
        length: usize,
        is_valid: impl Fn(f64) -> bool,
    ) -> Result<&[f64]> {
        checked(&self.reals, name, length, is_valid)
    }

    pub(crate) fn integers(
        &self,
        name: &'static str,
        length: usize,
        is_valid: impl Fn(i64) -> bool,
    ) -> Result<&[i64]> {
        checked(&self.integers, name, length, is_valid)
    }

    pub(crate) fn real(&self, name: &'static str) -> Result<f64> {
        Ok(self.reals(name, 1, |value| value >= 0.0)?[0])
    }

    pub(crate) fn optional(&self, name: &'static str) -> Result<Option<f64>> {
        Ok(Some(self.reals(name, 1, |_| true)?[0]).filter(|value| !value.is_nan()))
    }

    pub(crate) fn count(&self, name: &'static str) -> Result<usize> {
        Ok(self.integers(name, 1, is_count)?[0] as usize)
    }

    /// The number of tasks, which every store and sampler saves under one name.
    pub(crate) fn size(&self) -> Result<usize> {
        let size = self.count("size")?;
        crate::error::check_size(size).map(|()| size)
    }
}
