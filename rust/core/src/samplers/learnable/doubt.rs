//! Decides whether the data holds wrong labels, and above which loss an example is doubted.
//!
//! A class that the model has yet to learn also has losses far above the rest, so a gap is not
//! proof. The examples above it are first watched, to see that they are not being learnt. They are
//! then set aside on trial. Without wrong labels a model gets better, so some of those set aside
//! improve untrained. Without a class it gets worse on every one, and then doubt ends for good.

use super::gap;
use crate::error::{check_setting, is_loss};
use crate::state::State;
use crate::{Error, Result};

/// The ceiling is the mean of this many first losses.
const FIRST_LOSSES: usize = 256;
/// An untrained model's losses have an upper quartile of at most 13 times the lower one, as squared
/// normal errors do. A trained model's are spread far wider, and say nothing of the ceiling.
const TRAINED_SPREAD: f64 = 40.0;
const FLOOR_QUANTILE: f64 = 0.02;
/// A watch and a trial last until the losses reported have grown by these factors.
const WATCH_LENGTH: f64 = 1.2;
const TRIAL_LENGTH: f64 = 4.0;
/// Suspects are being learnt if the median one keeps less than this share of its height.
const STALLED: f64 = 0.88;
/// A trial fails if a smaller share of the suspects improves.
const LEAST_IMPROVED: f64 = 0.02;
/// Hard examples lie just above the gap, so the threshold follows the suspects up: to this share of
/// their median height, but not past `HIGHEST_THRESHOLD`.
const THRESHOLD_OF_MEDIAN: f64 = 0.7;
const HIGHEST_THRESHOLD: f64 = 1.15;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    Trusting,
    Watching,
    Doubting,
    /// Doubt was tried and did harm, or the caller ruled it out.
    Ended,
    /// The caller knows that some labels are wrong, so there is no watch and no trial.
    Insisting,
}

const STAGES: [Stage; 5] =
    [Stage::Trusting, Stage::Watching, Stage::Doubting, Stage::Ended, Stage::Insisting];

#[derive(Clone, Copy, Debug)]
pub(super) struct Verdict {
    /// About the lowest loss.
    pub floor: f64,
    /// How far above the floor a loss is half trusted; infinite while all are trusted.
    pub threshold: f64,
}

#[derive(Clone, Debug)]
pub(super) struct Doubt {
    given_ceiling: Option<f64>,
    first_losses: Vec<f64>,
    stage: Stage,
    /// The losses that had been reported when the stage began.
    began: usize,
    /// For each surveyed example, its loss at that time if it was a suspect, and otherwise NaN.
    suspected_at: Vec<f64>,
}

/// Of the values that are not NaN; NaN if there are none.
fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.retain(|value| !value.is_nan());
    if values.is_empty() {
        return f64::NAN;
    }
    let place = (share * values.len() as f64) as usize;
    *values.select_nth_unstable_by(place, f64::total_cmp).1
}

impl Doubt {
    pub fn new(surveyed: usize, ceiling: Option<f64>, doubt: Option<bool>) -> Result<Self> {
        let given = ceiling.unwrap_or(0.0);
        check_setting(is_loss(given), "ceiling", "a finite number within ±1e75", given)?;
        let stage = match doubt {
            None => Stage::Trusting,
            Some(true) => Stage::Insisting,
            Some(false) => Stage::Ended,
        };
        let (first_losses, suspected_at) = (Vec::new(), vec![f64::NAN; surveyed]);
        Ok(Self { given_ceiling: ceiling, first_losses, stage, began: 0, suspected_at })
    }

    #[inline]
    pub fn note(&mut self, losses: &[f64]) {
        self.first_losses.extend(losses.iter().take(FIRST_LOSSES - self.first_losses.len()));
    }

    fn first_quantile(&self, share: f64) -> f64 {
        quantile(self.first_losses.iter().copied(), share)
    }

    /// The loss of a model that knows nothing.
    fn ceiling(&self) -> Option<f64> {
        if self.given_ceiling.is_some() || self.first_losses.len() < FIRST_LOSSES {
            return self.given_ceiling;
        }
        let [least, lower, upper, cap] = [0.0, 0.25, 0.75, 0.9].map(|q| self.first_quantile(q));
        let is_untrained = upper - least <= TRAINED_SPREAD * (lower - least);
        let capped: f64 = self.first_losses.iter().map(|loss| loss.min(cap)).sum();
        (is_untrained || self.stage == Stage::Insisting).then_some(capped / FIRST_LOSSES as f64)
    }

    /// `losses` are those of the surveyed examples, with NaN for any that has none.
    pub fn review(&mut self, losses: &[f64], reported: usize) -> Verdict {
        let floor = quantile(losses.iter().copied(), FLOOR_QUANTILE);
        let floor = floor.min(self.first_quantile(FLOOR_QUANTILE));
        let threshold = self.threshold(losses, floor);
        let age = reported as f64 / self.began as f64;
        let next = match (self.stage, threshold.is_finite()) {
            (Stage::Ended | Stage::Insisting, _) => None,
            (_, false) => Some(Stage::Trusting),
            (Stage::Trusting, true) => Some(Stage::Watching),
            (Stage::Watching, true) if age < WATCH_LENGTH => None,
            (Stage::Watching, true) if self.have_stalled(losses, floor) => Some(Stage::Doubting),
            (Stage::Watching, true) => Some(Stage::Watching),
            (Stage::Doubting, true) => {
                (age < TRIAL_LENGTH && self.all_got_worse(losses)).then_some(Stage::Ended)
            }
        };
        if let Some(stage) = next {
            (self.stage, self.began) = (stage, reported);
            for (then, &loss) in self.suspected_at.iter_mut().zip(losses) {
                *then = if loss - floor > threshold { loss } else { f64::NAN };
            }
        }
        let doubts = matches!(self.stage, Stage::Doubting | Stage::Insisting);
        Verdict { floor, threshold: if doubts { threshold } else { f64::INFINITY } }
    }

    fn threshold(&self, losses: &[f64], floor: f64) -> f64 {
        let Some(span) = self.ceiling().map(|ceiling| ceiling - floor).filter(|&span| span > 0.0)
        else {
            return f64::INFINITY;
        };
        let heights = || losses.iter().filter(|loss| !loss.is_nan()).map(|l| (l - floor) / span);
        match gap::find(heights()) {
            Some(gap) => {
                let median = quantile(heights().filter(|&height| height > gap), 0.5);
                span * gap.max((THRESHOLD_OF_MEDIAN * median).min(HIGHEST_THRESHOLD))
            }
            None => f64::INFINITY,
        }
    }

    /// Each suspect's loss when the stage began, and now.
    fn suspects(&self, losses: &[f64]) -> impl Iterator<Item = (f64, f64)> {
        let pairs = self.suspected_at.iter().copied().zip(losses.iter().copied());
        pairs.filter(|(then, now)| !then.is_nan() && !now.is_nan())
    }

    fn have_stalled(&self, losses: &[f64], floor: f64) -> bool {
        let kept = self.suspects(losses).map(|(then, now)| (now - floor) / (then - floor));
        quantile(kept, 0.5) > STALLED
    }

    fn all_got_worse(&self, losses: &[f64]) -> bool {
        let count = |test: fn(&(f64, f64)) -> bool| self.suspects(losses).filter(test).count();
        let (checked, improved) =
            (count(|(then, now)| now != then), count(|(then, now)| now < then));
        let is_enough = checked > 300 || 2 * checked > count(|_| true);
        is_enough && (improved as f64) < LEAST_IMPROVED * checked as f64
    }

    pub fn save(&self, state: &mut State) -> Result<()> {
        state.put_optional("ceiling", self.given_ceiling);
        state.put_reals("first_losses", self.first_losses.iter().copied())?;
        state.put_count("stage", self.stage as usize);
        state.put_count("began", self.began);
        state.put_reals("suspected_at", self.suspected_at.iter().copied())
    }

    pub fn load(state: &State, surveyed: usize, reported: usize) -> Result<Self> {
        let first_losses = state.reals("first_losses", reported.min(FIRST_LOSSES), is_loss)?;
        Ok(Self {
            first_losses: first_losses.to_vec(),
            stage: *STAGES.get(state.count("stage")?).ok_or(Error::State("stage"))?,
            began: state.count("began")?,
            suspected_at: state.reals("suspected_at", surveyed, super::is_mean_loss)?.to_vec(),
            ..Self::new(surveyed, state.optional("ceiling")?, None)?
        })
    }
}
