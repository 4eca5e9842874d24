//! Allocation that can fail. `Vec`'s own methods abort the process when memory runs out, so
//! everything whose length the caller chooses is allocated here.

use crate::{Error, Result};

/// An empty vector that takes `length` items without growing.
pub fn with_room<T>(length: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    match items.try_reserve_exact(length) {
        Ok(()) => Ok(items),
        Err(_) => Err(Error::Memory { bytes: length.saturating_mul(size_of::<T>()) }),
    }
}

pub fn filled<T: Clone>(value: T, length: usize) -> Result<Vec<T>> {
    let mut items = with_room(length)?;
    items.resize(length, value);
    Ok(items)
}

/// Makes room for as many items as the iterator can yield at most.
pub fn collect<T>(items: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
    let items = items.into_iter();
    let mut all = with_room(items.size_hint().1.unwrap_or(usize::MAX))?;
    all.extend(items);
    Ok(all)
}

pub fn copy<T: Copy>(items: &[T]) -> Result<Vec<T>> {
    collect(items.iter().copied())
}
