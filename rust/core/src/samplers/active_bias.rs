//! Active Bias (Chang, Learned-Miller and McCallum, 2017): favour tasks whose loss varies.
//!
//! A task is drawn in proportion to min(score, cap) + ε. The tree holds the capped scores, and ε
//! is a uniform component of a mixture, so a change of ε costs nothing.

use super::uniform::Epochs;
use super::{Sampler, draw_mixture};
use crate::error::{check_indices, check_setting, is_weight};
use crate::random::Random;
use crate::state::{Persistent, State};
use crate::sum_tree::{FAN_OUT, SumTree};
use crate::welford::{Moments, RunningVariance};
use crate::{Result, memory};

/// Far above any useful score or ε, and small enough that no sum of them overflows.
const MAX_SCORE: f64 = 1e160;
/// The cap and the unit are estimated from at most this many evenly spaced tasks.
const CALIBRATION_TASKS: usize = 1024;

#[derive(Clone, Copy, Debug)]
pub struct ActiveBiasSettings {
    /// Draws are shuffled epochs until this many losses a task have been reported.
    pub burn_in: f64,
    /// `None` frees the sampler of the loss's scale: ε is the mean score, and scores measure
    /// losses in units of the median task's standard deviation.
    pub epsilon: Option<f64>,
    /// No task is ever more than this many times as likely as under uniform draws.
    pub max_ratio: Option<f64>,
}

impl ActiveBiasSettings {
    fn check(&self) -> Result<()> {
        check_setting(is_weight(self.burn_in), "burn_in", "finite and at least 0", self.burn_in)?;
        let (epsilon, ratio) = (self.epsilon.unwrap_or(0.0), self.max_ratio.unwrap_or(2.0));
        let rule = "between 0 and 1e160";
        check_setting((0.0..=MAX_SCORE).contains(&epsilon), "epsilon", rule, epsilon)?;
        check_setting(ratio > 1.0 && ratio <= 1e12, "max_ratio", "above 1, at most 1e12", ratio)
    }
}

#[derive(Clone, Debug)]
pub struct ActiveBias {
    settings: ActiveBiasSettings,
    losses: RunningVariance,
    tree: SumTree,
    /// Dropped when the burn-in ends.
    epochs: Option<Epochs>,
    random: Random,
    reported: usize,
    /// The variance that counts as 1 in a score.
    unit_variance: f64,
    cap: f64,
    /// At least the largest weight in the tree.
    peak: f64,
}

/// √(v + v²/(c − 1)), for losses measured in units of √`unit_variance`, in the losses' own units.
#[inline]
fn score(task: &Moments, unit_variance: f64) -> f64 {
    let variance = task.variance();
    let relative = variance / (unit_variance * task.degrees_of_freedom());
    smaller((variance + variance * relative).sqrt(), MAX_SCORE)
}

/// Scores several tasks at once, so that the compiler can share out their divisions and roots.
struct Scorer {
    unit_variance: f64,
    cap: f64,
    peaks: [f64; FAN_OUT],
}

impl Scorer {
    /// The capped scores of up to `FAN_OUT` tasks, then zeros.
    #[inline(always)]
    fn weigh<'a>(&mut self, tasks: impl Iterator<Item = &'a Moments>) -> [f64; FAN_OUT] {
        let (mut counts, mut squares) = ([0.0; FAN_OUT], [0.0; FAN_OUT]);
        for (lane, task) in (0..FAN_OUT).zip(tasks) {
            (counts[lane], squares[lane]) = (task.count, task.squares);
        }
        let mut weights = [0.0; FAN_OUT];
        for lane in 0..FAN_OUT {
            let task = Moments { count: counts[lane], mean: 0.0, squares: squares[lane] };
            let weight = smaller(score(&task, self.unit_variance), self.cap);
            self.peaks[lane] = if weight > self.peaks[lane] { weight } else { self.peaks[lane] };
            weights[lane] = weight;
        }
        weights
    }

    fn peak(&self) -> f64 {
        self.peaks.into_iter().fold(0.0, f64::max)
    }
}

/// `f64::min` without its handling of NaN, which costs several instructions.
#[inline]
fn smaller(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

/// The cap c that equals `multiple` times the mean of min(score, c), which no outlier can raise.
fn self_consistent_cap(scores: &[f64], multiple: f64) -> f64 {
    let mut cap = f64::INFINITY;
    loop {
        let below: f64 = scores.iter().filter(|&&score| score < cap).sum();
        let above = scores.iter().filter(|&&score| score >= cap).count();
        let next = below / (scores.len() as f64 / multiple - above as f64);
        if !(next > 0.0 && next < cap) {
            return cap;
        }
        cap = next;
    }
}

impl ActiveBias {
    pub fn new(size: usize, settings: ActiveBiasSettings, seed: u64) -> Result<Self> {
        settings.check()?;
        Ok(Self {
            settings,
            losses: RunningVariance::new(size)?,
            tree: SumTree::new(size)?,
            epochs: (settings.burn_in > 0.0).then(|| Epochs::new(size)).transpose()?,
            random: Random::new(seed),
            reported: 0,
            unit_variance: if settings.epsilon.is_some() { 1.0 } else { f64::INFINITY },
            cap: f64::INFINITY,
            peak: 0.0,
        })
    }

    pub fn losses(&self) -> &RunningVariance {
        &self.losses
    }

    /// The tasks' scores before the cap and ε.
    pub fn scores_of(&self, indices: &[i64]) -> Result<Vec<f64>> {
        check_indices(indices, self.size())?;
        let tasks = self.losses.moments();
        memory::collect(
            indices.iter().map(|&index| score(&tasks[index as usize], self.unit_variance)),
        )
    }

    /// The chance that a draw follows the scores rather than being uniform.
    fn scored_share(&self) -> f64 {
        let mean = self.tree.total() / self.size() as f64;
        if mean == 0.0 || self.epochs.is_some() {
            return 0.0;
        }
        let share = mean / (mean + self.settings.epsilon.unwrap_or(mean));
        // The cap lags behind the scores, so a larger uniform share enforces the bound meanwhile.
        match self.settings.max_ratio {
            Some(ratio) if self.peak > mean => share.min((ratio - 1.0) / (self.peak / mean - 1.0)),
            _ => share,
        }
    }

    fn rescore(&mut self, indices: &[i64]) {
        let (tasks, mut scorer) = (self.losses.moments(), self.scorer(self.peak));
        self.tree.edit(Some(indices), |leaves| {
            for group in indices.chunks(FAN_OUT) {
                let weights = scorer.weigh(group.iter().map(|&index| &tasks[index as usize]));
                group.iter().zip(weights).for_each(|(&index, w)| leaves.set(index as usize, w));
            }
        });
        self.peak = scorer.peak();
    }

    fn rescore_all(&mut self) {
        let (tasks, mut scorer) = (self.losses.moments(), self.scorer(0.0));
        self.tree.edit(None, |leaves| {
            for (weights, group) in leaves.groups().zip(tasks.chunks(FAN_OUT)) {
                *weights = scorer.weigh(group.iter());
            }
        });
        self.peak = scorer.peak();
    }

    fn scorer(&self, peak: f64) -> Scorer {
        Scorer { unit_variance: self.unit_variance, cap: self.cap, peaks: [peak; FAN_OUT] }
    }

    /// O(n), once in every n losses.
    fn calibrate(&mut self) {
        let varying = || self.losses.moments().iter().filter(|task| task.variance() > 0.0);
        let stride = self.size().div_ceil(CALIBRATION_TASKS);
        let spaced = self.losses.moments().iter().step_by(stride);
        let mut sample: Vec<_> = spaced.filter(|task| task.variance() > 0.0).collect();
        if sample.len() < CALIBRATION_TASKS / 4 {
            sample = varying().step_by(1 + varying().count() / CALIBRATION_TASKS).collect();
        }
        if self.settings.epsilon.is_none() && !sample.is_empty() {
            let mut variances: Vec<_> = sample.iter().map(|task| task.variance()).collect();
            self.unit_variance =
                *variances.select_nth_unstable_by(sample.len() / 2, f64::total_cmp).1;
        }
        if let Some(ratio) = self.settings.max_ratio {
            let scores: Vec<_> = sample.iter().map(|t| score(t, self.unit_variance)).collect();
            // With ε at the mean score, a score of 2·ratio − 1 means has exactly that ratio.
            self.cap = self_consistent_cap(&scores, 2.0 * ratio - 1.0);
        }
        self.rescore_all();
    }

    fn is_burning_in(&self) -> bool {
        (self.reported as f64) < self.settings.burn_in * self.size() as f64
    }
}

impl Sampler for ActiveBias {
    fn size(&self) -> usize {
        self.tree.size()
    }

    fn draw(&mut self, out: &mut [i64]) -> Result<()> {
        let (size, share) = (self.size(), self.scored_share());
        match &mut self.epochs {
            Some(epochs) => epochs.draw(&mut self.random, out),
            None => draw_mixture(&self.tree, share, &mut self.random, out, |r| r.below(size)),
        }
        Ok(())
    }

    fn distribution(&self) -> Result<impl Fn(usize) -> f64> {
        let share = self.scored_share();
        let uniform = (1.0 - share) / self.size() as f64;
        let total = if share > 0.0 { self.tree.total() } else { 1.0 };
        Ok(move |index| uniform + share * (self.tree.get(index) / total))
    }

    fn update(&mut self, indices: &[i64], losses: &[f64]) -> Result<()> {
        self.losses.update(indices, losses)?;
        let epoch = self.reported / self.size();
        self.reported += indices.len();
        let burn_in_ends = !self.is_burning_in() && self.epochs.take().is_some();
        if burn_in_ends || self.reported / self.size() > epoch {
            self.calibrate();
        } else {
            self.rescore(indices);
        }
        Ok(())
    }

    fn reset(&mut self, indices: &[i64]) -> Result<()> {
        self.losses.reset(indices)?;
        self.rescore(indices);
        Ok(())
    }

    fn random(&mut self) -> &mut Random {
        &mut self.random
    }
}

impl Persistent for ActiveBias {
    fn save(&self) -> Result<State> {
        let mut state = self.losses.save()?;
        state.put_real("burn_in", self.settings.burn_in);
        state.put_optional("epsilon", self.settings.epsilon);
        state.put_optional("max_ratio", self.settings.max_ratio);
        state.put_count("reported", self.reported);
        state.put_real("unit_variance", self.unit_variance);
        state.put_real("cap", self.cap);
        state.put_real("peak", self.peak);
        self.random.save(&mut state)?;
        if let Some(epochs) = &self.epochs {
            epochs.save(&mut state)?;
        }
        Ok(state)
    }

    fn load(state: &State) -> Result<Self> {
        let settings = ActiveBiasSettings {
            burn_in: state.real("burn_in")?,
            epsilon: state.optional("epsilon")?,
            max_ratio: state.optional("max_ratio")?,
        };
        settings.check()?;
        let mut sampler = Self {
            settings,
            losses: RunningVariance::load(state)?,
            tree: SumTree::new(state.size()?)?,
            epochs: None,
            random: Random::load(state)?,
            reported: state.count("reported")?,
            unit_variance: state.reals("unit_variance", 1, |variance| variance > 0.0)?[0],
            cap: state.real("cap")?,
            peak: 0.0,
        };
        if sampler.is_burning_in() {
            sampler.epochs = Some(Epochs::load(state, sampler.size())?);
        }
        sampler.rescore_all();
        sampler.peak = sampler.peak.max(state.real("peak")?);
        Ok(sampler)
    }
}
