//! Spends fewer draws on what is learnt, and stops learning from what the rest contradicts.
//!
//! Draws come in passes, which are shuffled epochs that leave examples out. Between two passes a
//! review gives each example a chance of being in a pass, and a trust from 0 to 1. A loss's weight
//! is its trust over its chance, so leaving learnt examples out does not change the objective.

mod doubt;
mod gap;

use doubt::{Doubt, Verdict};

use super::Sampler;
use crate::error::{check_indices, check_losses, check_size, is_loss};
use crate::random::{Random, Sweep, below};
use crate::state::{Persistent, State};
use crate::{Error, Result, memory};

/// A review takes its statistics from at most this many examples, always the same ones.
const SURVEYED: usize = 4096;
/// Chances are whole multiples of 1 / `CERTAIN`, so that their sum is exact.
const CERTAIN: u16 = 1 << 15;
/// The chance of an example that is wholly learnt, and so a bound on the weights.
const LEAST_CHANCE: f32 = 0.15;
/// Doubted examples get this many draws for each draw of a trusted one, within `RECHECK_CHANCES`.
const RECHECKS: f64 = 0.12;
const RECHECK_CHANCES: (f64, f64) = (0.01, 0.5);
/// Trust falls from 1 to 0 over this share of the threshold.
const TRUST_RAMP: f32 = 0.35;
const UNSEEN: f64 = f64::NAN;

fn is_mean_loss(value: f64) -> bool {
    is_loss(value) || value.is_nan()
}

#[derive(Clone, Copy, Debug, Default)]
pub struct LearnableSettings {
    /// The loss of a model that knows nothing; by default that of the first examples reported.
    pub ceiling: Option<f64>,
    /// Whether some labels are wrong; by default the losses decide.
    pub doubt: Option<bool>,
}

#[derive(Clone, Debug)]
pub struct Learnable {
    /// Running means, with half the weight on the newest loss.
    losses: Vec<f64>,
    /// The means of `losses` over time, up to the last review.
    histories: Vec<f64>,
    trusts: Vec<f32>,
    chances: Vec<u16>,
    total_chance: u64,
    /// Makes the mean weight of a draw 1.
    weight_scale: f64,
    /// Each pass adds an example's chance to its credit, and takes the example when that is whole.
    /// Independent coins would leave some out for long by bad luck.
    credits: Vec<u16>,
    /// What is left of the pass. It has room for every example.
    pass: Vec<u32>,
    reported: usize,
    reported_at_review: usize,
    doubt: Doubt,
    random: Random,
}

/// Both are of a loss's height above the floor, which is NaN for an unseen example.
#[derive(Clone, Copy)]
struct Rule {
    per_threshold: f64,
    per_mean: f64,
}

impl Rule {
    #[inline]
    fn trust(&self, height: f64) -> f32 {
        let doubt = ((height * self.per_threshold) as f32 - 1.0) * (1.0 / TRUST_RAMP) + 0.5;
        let doubt = if doubt > 0.0 { doubt } else { 0.0 };
        if doubt < 1.0 { 1.0 - doubt } else { 0.0 }
    }

    /// The chance of a trusted example.
    #[inline]
    fn need(&self, height: f64) -> f32 {
        let need = (height * self.per_mean) as f32;
        let need = if need < 1.0 { need } else { 1.0 };
        if need > LEAST_CHANCE { need } else { LEAST_CHANCE }
    }
}

impl Learnable {
    pub fn new(size: usize, settings: LearnableSettings, seed: u64) -> Result<Self> {
        check_size(size)?;
        let mut random = Random::new(seed);
        Ok(Self {
            doubt: Doubt::new(size, settings.ceiling, settings.doubt)?,
            losses: memory::filled(UNSEEN, size)?,
            histories: memory::filled(UNSEEN, size)?,
            trusts: memory::filled(1.0, size)?,
            chances: memory::filled(CERTAIN, size)?,
            total_chance: size as u64 * u64::from(CERTAIN),
            weight_scale: 1.0,
            credits: memory::collect((0..size).map(|_| random.below(CERTAIN.into()) as u16))?,
            pass: memory::with_room(size)?,
            reported: 0,
            reported_at_review: 0,
            random,
        })
    }

    /// What to multiply the examples' losses by.
    pub fn loss_weights(&self, indices: &[i64]) -> Result<Vec<f64>> {
        check_indices(indices, self.size())?;
        let scale = self.weight_scale * f64::from(CERTAIN);
        memory::collect(indices.iter().map(|&index| {
            scale * f64::from(self.trusts[index as usize]) / f64::from(self.chances[index as usize])
        }))
    }

    /// From 1 for an example that is learnt from in full, to 0 for one that is only re-checked.
    pub fn trusts(&self) -> &[f32] {
        &self.trusts
    }

    /// Each example's loss averaged over the whole of training, which memorising does not erase.
    /// An example with no loss yet has the lowest of them.
    pub fn suspicion(&self) -> Result<Vec<f64>> {
        let share = self.share_since_review();
        let pairs = self.histories.iter().zip(&self.losses);
        let mut means = memory::collect(pairs.map(|(&past, &loss)| blend(past, loss, share)))?;
        let least = means.iter().copied().fold(UNSEEN, f64::min);
        let least = if least.is_nan() { 0.0 } else { least };
        means.iter_mut().filter(|mean| mean.is_nan()).for_each(|mean| *mean = least);
        Ok(means)
    }

    fn share_since_review(&self) -> f64 {
        (self.reported - self.reported_at_review) as f64 / self.reported.max(1) as f64
    }

    /// The losses of one example from each of `SURVEYED` stretches. Evenly spaced ones could fall
    /// in step with the order of the data.
    fn survey(&self) -> Vec<f64> {
        let (size, mut sweep) = (self.size(), Sweep(0));
        if size <= SURVEYED {
            return self.losses.clone();
        }
        let start = |stretch: usize| (stretch as u64 * size as u64 / SURVEYED as u64) as usize;
        let pick = |k| self.losses[start(k) + below(sweep.bits(), start(k + 1) - start(k))];
        (0..SURVEYED).map(pick).collect()
    }

    /// O(n), once a pass.
    fn review(&mut self) {
        let survey = self.survey();
        let Verdict { floor, threshold } = self.doubt.review(&survey, self.reported);
        let heights = || survey.iter().filter(|loss| !loss.is_nan()).map(|loss| loss - floor);
        let mut rule = Rule { per_threshold: 1.0 / threshold, per_mean: 0.0 };
        let (mut trusted, mut doubted, mut trusted_height) = (0.0, 0.0, 0.0);
        for height in heights() {
            let trust = f64::from(rule.trust(height));
            (trusted, doubted) = (trusted + trust, doubted + (1.0 - trust));
            trusted_height += trust * height.max(0.0);
        }
        // While all losses are equal this makes every need NaN, which counts as 1.
        rule.per_mean = if trusted_height > 0.0 { trusted / trusted_height } else { f64::NAN };
        let draws: f32 = heights().map(|height| rule.trust(height) * rule.need(height)).sum();
        let recheck = RECHECKS * f64::from(draws) / f64::max(doubted, 1.0);
        let recheck = recheck.clamp(RECHECK_CHANCES.0, RECHECK_CHANCES.1) as f32;

        let share = self.share_since_review();
        for (history, &loss) in self.histories.iter_mut().zip(&self.losses) {
            *history = blend(*history, loss, share);
        }
        let (mut total_chance, mut total_trust) = (0, 0);
        let examples = self.trusts.iter_mut().zip(&mut self.chances).zip(&self.losses);
        for ((trust, chance), loss) in examples {
            *trust = rule.trust(loss - floor);
            *chance = whole(*trust * rule.need(loss - floor) + (1.0 - *trust) * recheck);
            total_chance += u64::from(*chance);
            total_trust += u64::from(whole(*trust));
        }
        self.total_chance = total_chance;
        self.weight_scale = total_chance as f64 / total_trust.max(1) as f64;
        self.reported_at_review = self.reported;
    }

    fn begin_pass(&mut self) {
        // A loader draws ahead, so the last losses of a pass come too late for the next.
        let pass_length = self.total_chance / u64::from(CERTAIN);
        if 2 * (self.reported - self.reported_at_review) as u64 > pass_length {
            self.review();
        }
        self.pass.resize(self.size(), 0);
        let mut length = 0;
        for ((credit, chance), index) in self.credits.iter_mut().zip(&self.chances).zip(0..) {
            let sum = *credit + chance;
            *credit = sum % CERTAIN;
            self.pass[length] = index;
            length += usize::from(sum >= CERTAIN);
        }
        self.pass.truncate(length);
    }
}

/// A share from 0 to 1, in multiples of 1 / `CERTAIN`. Adding 2⁸ rounds it to that and leaves it in
/// the low bits, which unlike a cast the compiler can do for several at once.
#[inline]
fn whole(share: f32) -> u16 {
    (share + 256.0).to_bits() as u16
}

/// A running mean, which begins at its first value.
#[inline]
fn blend(mean: f64, value: f64, share: f64) -> f64 {
    if mean.is_nan() { value } else { mean + (value - mean) * share }
}

impl Sampler for Learnable {
    fn size(&self) -> usize {
        self.losses.len()
    }

    fn draw(&mut self, mut out: &mut [i64]) -> Result<()> {
        while !out.is_empty() {
            if self.pass.is_empty() {
                self.begin_pass();
            }
            let (now, later) = out.split_at_mut(out.len().min(self.pass.len()));
            for index in now {
                *index = self.pass.swap_remove(self.random.below(self.pass.len())).into();
            }
            out = later;
        }
        Ok(())
    }

    fn distribution(&self) -> Result<impl Fn(usize) -> f64> {
        Ok(|index: usize| f64::from(self.chances[index]) / self.total_chance as f64)
    }

    fn update(&mut self, indices: &[i64], losses: &[f64]) -> Result<()> {
        check_losses(indices, losses, self.size())?;
        self.doubt.note(losses);
        for (&index, &loss) in indices.iter().zip(losses) {
            let mean = &mut self.losses[index as usize];
            *mean = blend(*mean, loss, 0.5);
        }
        self.reported += indices.len();
        // For callers who draw by other means, and take only the weights.
        if self.reported - self.reported_at_review >= self.size() {
            self.review();
        }
        Ok(())
    }

    fn reset(&mut self, indices: &[i64]) -> Result<()> {
        check_indices(indices, self.size())?;
        for &index in indices {
            let index = index as usize;
            self.total_chance += u64::from(CERTAIN - self.chances[index]);
            (self.losses[index], self.histories[index]) = (UNSEEN, UNSEEN);
            (self.trusts[index], self.chances[index]) = (1.0, CERTAIN);
        }
        Ok(())
    }

    fn random(&mut self) -> &mut Random {
        &mut self.random
    }
}

impl Persistent for Learnable {
    fn save(&self) -> Result<State> {
        let mut state = State::default();
        state.put_count("size", self.size());
        state.put_reals("losses", self.losses.iter().copied())?;
        state.put_reals("histories", self.histories.iter().copied())?;
        state.put_reals("trusts", self.trusts.iter().map(|&trust| trust.into()))?;
        state.put_integers("chances", self.chances.iter().map(|&chance| chance.into()))?;
        state.put_real("weight_scale", self.weight_scale);
        state.put_integers("credits", self.credits.iter().map(|&credit| credit.into()))?;
        state.put_count("pass_length", self.pass.len());
        state.put_integers("pass", self.pass.iter().map(|&index| index.into()))?;
        state.put_count("reported", self.reported);
        state.put_count("reported_at_review", self.reported_at_review);
        self.doubt.save(&mut state)?;
        self.random.save(&mut state)?;
        Ok(state)
    }

    fn load(state: &State) -> Result<Self> {
        let (size, certain) = (state.size()?, i64::from(CERTAIN));
        let (reported, reported_at_review) =
            (state.count("reported")?, state.count("reported_at_review")?);
        if reported_at_review > reported {
            return Err(Error::State("reported_at_review"));
        }
        let trusts = state.reals("trusts", size, |trust| (0.0..=1.0).contains(&trust))?;
        let chances = state.integers("chances", size, |chance| (1..=certain).contains(&chance))?;
        let credits = state.integers("credits", size, |credit| (0..certain).contains(&credit))?;
        let length = state.count("pass_length")?.min(size);
        let left = state.integers("pass", length, |index| (0..size as i64).contains(&index))?;
        let mut pass = memory::with_room(size)?;
        pass.extend(left.iter().map(|&index| index as u32));
        Ok(Self {
            losses: memory::copy(state.reals("losses", size, is_mean_loss)?)?,
            histories: memory::copy(state.reals("histories", size, is_mean_loss)?)?,
            trusts: memory::collect(trusts.iter().map(|&trust| trust as f32))?,
            chances: memory::collect(chances.iter().map(|&chance| chance as u16))?,
            total_chance: chances.iter().sum::<i64>() as u64,
            weight_scale: state.reals("weight_scale", 1, |scale| scale > 0.0 && is_loss(scale))?[0],
            credits: memory::collect(credits.iter().map(|&credit| credit as u16))?,
            pass,
            reported,
            reported_at_review,
            doubt: Doubt::load(state, size, reported)?,
            random: Random::load(state)?,
        })
    }
}
