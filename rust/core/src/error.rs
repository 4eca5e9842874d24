//! Errors, and the checks on input that raise them.

/// The most tasks that a store or sampler holds.
pub const MAX_TASKS: usize = 1 << 28;
/// The most draws of one call.
pub const MAX_DRAWS: usize = 1 << 28;
/// The largest loss, in magnitude, for which the square of a variance is still finite.
pub const MAX_LOSS: f64 = 1e75;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("index {index} at position {position} is outside 0..{size}")]
    Index { position: usize, index: i64, size: usize },
    #[error("{name} {value:e} at position {position} {problem}")]
    Value { name: &'static str, position: usize, value: f64, problem: &'static str },
    #[error("got {found} {name}, expected {expected}")]
    Length { name: &'static str, found: usize, expected: usize },
    #[error("{name} must be {rule}, got {value}")]
    Setting { name: &'static str, rule: String, value: String },
    #[error("all weights are zero, so nothing can be drawn")]
    AllZero,
    #[error("cannot draw {count} distinct tasks: only {available} have a positive probability")]
    TooFewTasks { count: usize, available: usize },
    #[error("the saved state's entry '{0}' is missing or invalid")]
    State(&'static str),
    #[error("could not allocate {bytes} bytes")]
    Memory { bytes: usize },
}

pub type Result<T> = std::result::Result<T, Error>;

pub(crate) fn check_setting(
    holds: bool,
    name: &'static str,
    rule: &str,
    value: impl ToString,
) -> Result<()> {
    if holds {
        return Ok(());
    }
    Err(Error::Setting { name, rule: rule.into(), value: value.to_string() })
}

pub(crate) fn check_count(name: &'static str, count: usize, low: usize, high: usize) -> Result<()> {
    if (low..=high).contains(&count) {
        return Ok(());
    }
    check_setting(false, name, &format!("between {low} and {high}"), count)
}

pub(crate) fn check_size(size: usize) -> Result<()> {
    check_count("the number of tasks", size, 1, MAX_TASKS)
}

pub(crate) fn check_share(name: &'static str, share: f64) -> Result<()> {
    check_setting((0.0..=1.0).contains(&share), name, "between 0 and 1", share)
}

pub(crate) fn check_length(name: &'static str, found: usize, expected: usize) -> Result<()> {
    if found == expected { Ok(()) } else { Err(Error::Length { name, found, expected }) }
}

pub(crate) fn check_indices(indices: &[i64], size: usize) -> Result<()> {
    // With no early exit this takes several indices at once. A bad one sets the sign bit.
    let last = size as i64 - 1;
    if indices.iter().fold(0, |signs, &index| signs | index | last.wrapping_sub(index)) >= 0 {
        return Ok(());
    }
    match indices.iter().position(|&index| index as u64 >= size as u64) {
        Some(position) => Err(Error::Index { position, index: indices[position], size }),
        None => Ok(()),
    }
}

pub(crate) fn check_values(
    name: &'static str,
    values: &[f64],
    is_valid: impl Fn(f64) -> bool,
    problem: &'static str,
) -> Result<()> {
    if values.iter().fold(true, |all, &value| all & is_valid(value)) {
        return Ok(());
    }
    match values.iter().position(|&value| !is_valid(value)) {
        Some(position) => Err(Error::Value { name, position, value: values[position], problem }),
        None => Ok(()),
    }
}

pub(crate) fn is_loss(value: f64) -> bool {
    value.abs() <= MAX_LOSS
}

pub(crate) fn is_weight(value: f64) -> bool {
    (0.0..=f64::MAX).contains(&value)
}

/// Checks a report of one loss for each index.
pub(crate) fn check_losses(indices: &[i64], losses: &[f64], size: usize) -> Result<()> {
    check_length("losses", losses.len(), indices.len())?;
    check_indices(indices, size)?;
    check_values("loss", losses, is_loss, "is not a finite number within ±1e75")
}
