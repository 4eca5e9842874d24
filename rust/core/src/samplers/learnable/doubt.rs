//! Decides whether the data holds wrong labels, and above which loss an example is doubted.
//!
//! A class that the model has yet to learn also has losses far above the rest, so a gap is not
//! proof. The examples above it are first watched, to see that they are not being learnt. They are
//! then set aside on trial. If the model then behaves as if it had lost a class, or if many of them
//! turn out to be ordinary examples, doubt ends for good.

use std::ops::Range;

use super::{SURVEYED, gap};
use crate::error::{check_setting, is_loss};
use crate::state::State;
use crate::{Error, Result};

/// The ceiling is the mean of this many first losses.
const FIRST_LOSSES: usize = 256;
/// An untrained model's losses have an upper quartile of at most 13 times the lower one, as squared
/// normal errors do. A trained model's are spread far wider, and say nothing of the ceiling.
const TRAINED_SPREAD: f64 = 40.0;
const FLOOR_QUANTILE: f64 = 0.02;
/// A watch lasts until the losses reported have grown by this factor, and by this number: a pass
/// over a small set is only a step or two, in which nothing can be seen to be learnt.
const WATCH_FACTOR: f64 = 1.2;
const WATCH_LOSSES: usize = 2000;
/// Likewise a trial. After it, a model that has finished learning easy data would fail it too.
const TRIAL_FACTOR: f64 = 2.4;
const TRIAL_EPOCHS: usize = 6;
/// Suspects are being learnt if the median one keeps less than this share of its height.
const STALLED: f64 = 0.88;
/// Without a class a model gets better on few suspects, and soon has nearly no unsettled example,
/// one between these heights. Without wrong labels it still has the classes to tell apart.
const FEW_IMPROVED: f64 = 0.15;
const NEARLY_NONE: f64 = 0.01;
const UNSETTLED: Range<f64> = 0.25..1.0;
/// The gap was no gap if this share of the suspects falls under this height untrained.
const MANY_CLEARED: f64 = 0.27;
const CLEARED: f64 = 0.5;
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
    size: usize,
    given_ceiling: Option<f64>,
    first_losses: Vec<f64>,
    stage: Stage,
    /// The losses that had been reported when the stage began.
    began: usize,
    /// The surveyed examples' losses at that time, and the gap's. Those above it are the suspects.
    losses_then: Vec<f64>,
    gap_then: f64,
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
    pub fn new(size: usize, ceiling: Option<f64>, doubt: Option<bool>) -> Result<Self> {
        let given = ceiling.unwrap_or(0.0);
        check_setting(is_loss(given), "ceiling", "a finite number within ±1e75", given)?;
        let stage = match doubt {
            None => Stage::Trusting,
            Some(true) => Stage::Insisting,
            Some(false) => Stage::Ended,
        };
        Ok(Self {
            size,
            given_ceiling: ceiling,
            first_losses: Vec::new(),
            stage,
            began: 0,
            losses_then: vec![f64::NAN; size.min(SURVEYED)],
            gap_then: f64::INFINITY,
        })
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
        let trusting = Verdict { floor, threshold: f64::INFINITY };
        let span = match self.ceiling() {
            Some(ceiling) if ceiling > floor && self.stage != Stage::Ended => ceiling - floor,
            _ => return trusting,
        };
        let per_span = 1.0 / span;
        let height_of = |loss: f64| (loss - floor) * per_span;
        let heights = || losses.iter().filter(|loss| !loss.is_nan()).map(|&loss| height_of(loss));
        let gap = gap::find(heights());
        if let Some(stage) = self.next_stage(losses, height_of, gap.is_some(), reported) {
            (self.stage, self.began) = (stage, reported);
            self.losses_then.copy_from_slice(losses);
            self.gap_then = gap.map_or(f64::INFINITY, |gap| floor + span * gap);
        }
        let (Some(gap), Stage::Doubting | Stage::Insisting) = (gap, self.stage) else {
            return trusting;
        };
        let median = quantile(heights().filter(|&height| height > gap), 0.5);
        let height = gap.max((THRESHOLD_OF_MEDIAN * median).min(HIGHEST_THRESHOLD));
        Verdict { floor, threshold: span * height }
    }

    /// `None` where the present stage goes on.
    fn next_stage(
        &self,
        losses: &[f64],
        height_of: impl Fn(f64) -> f64,
        has_gap: bool,
        reported: usize,
    ) -> Option<Stage> {
        let age = reported as f64 / self.began as f64;
        let is_watch_over = age >= WATCH_FACTOR && reported >= self.began + WATCH_LOSSES;
        let is_on_trial = age < TRIAL_FACTOR || reported < self.began + TRIAL_EPOCHS * self.size;
        match (self.stage, has_gap) {
            (Stage::Ended | Stage::Insisting, _) | (Stage::Trusting, false) => None,
            (Stage::Watching, _) if !is_watch_over => None,
            (_, false) => Some(Stage::Trusting),
            (Stage::Trusting, true) => Some(Stage::Watching),
            (Stage::Watching, true) => {
                let kept =
                    self.suspects(losses).map(|(then, now)| height_of(now) / height_of(then));
                Some(if quantile(kept, 0.5) > STALLED { Stage::Doubting } else { Stage::Watching })
            }
            (Stage::Doubting, true) => {
                (is_on_trial && self.trial_fails(losses, height_of)).then_some(Stage::Ended)
            }
        }
    }

    /// Each suspect's loss when the stage began, and now.
    fn suspects(&self, losses: &[f64]) -> impl Iterator<Item = (f64, f64)> {
        let pairs = self.losses_then.iter().copied().zip(losses.iter().copied());
        pairs.filter(|&(then, now)| then > self.gap_then && !now.is_nan())
    }

    fn trial_fails(&self, losses: &[f64], height_of: impl Fn(f64) -> f64) -> bool {
        let (mut suspects, mut checked, mut improved, mut cleared) = (0.0, 0.0, 0.0, 0.0);
        for (then, now) in self.suspects(losses) {
            suspects += 1.0;
            checked += f64::from(now != then);
            improved += f64::from(now < then);
            cleared += f64::from(height_of(now) < CLEARED);
        }
        let unsettled = |losses: &[f64]| {
            losses.iter().filter(|&&loss| UNSETTLED.contains(&height_of(loss))).count() as f64
        };
        let lost_a_class = improved < FEW_IMPROVED * checked
            && unsettled(losses) <= NEARLY_NONE * unsettled(&self.losses_then);
        lost_a_class || cleared > MANY_CLEARED * suspects
    }

    pub fn save(&self, state: &mut State) -> Result<()> {
        state.put_optional("ceiling", self.given_ceiling);
        state.put_reals("first_losses", self.first_losses.iter().copied())?;
        state.put_count("stage", self.stage as usize);
        state.put_count("began", self.began);
        state.put_real("gap_then", self.gap_then);
        state.put_reals("losses_then", self.losses_then.iter().copied())
    }

    pub fn load(state: &State, size: usize, reported: usize) -> Result<Self> {
        let first_losses = state.reals("first_losses", reported.min(FIRST_LOSSES), is_loss)?;
        Ok(Self {
            first_losses: first_losses.to_vec(),
            stage: *STAGES.get(state.count("stage")?).ok_or(Error::State("stage"))?,
            began: state.count("began")?,
            gap_then: state.reals("gap_then", 1, |gap| !gap.is_nan())?[0],
            losses_then: state
                .reals("losses_then", size.min(SURVEYED), super::is_mean_loss)?
                .to_vec(),
            ..Self::new(size, state.optional("ceiling")?, None)?
        })
    }
}
