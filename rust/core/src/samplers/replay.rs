//! The rule of Prioritized Level Replay (Jiang, Grefenstette and Rocktäschel, 2021).
//!
//! P = (1 − ρ)·P_rank + ρ·P_stale. Ranks are refreshed at an interval; staleness is always
//! current, and counts the losses reported since the task's own.

use super::ranking::Ranking;
use super::{Sampler, draw_mixture};
use crate::error::{check_indices, check_losses, check_setting, check_share, check_size, is_loss};
use crate::random::Random;
use crate::state::{Persistent, State};
use crate::sum_tree::SumTree;
use crate::{Error, Result, memory};

/// A task with no loss yet ranks first, so that it soon gets one.
const UNSEEN: f64 = f64::INFINITY;

#[derive(Clone, Copy, Debug)]
pub struct ReplaySettings {
    /// β: P_rank ∝ rank^(−1/β).
    pub temperature: f64,
    /// ρ: the share of draws that go by staleness.
    pub staleness: f64,
    /// Ranks are recomputed after this many losses or resets.
    pub rerank_every: usize,
}

#[derive(Clone, Debug)]
pub struct Replay {
    settings: ReplaySettings,
    losses: Vec<f64>,
    /// rank^(−1/β), from the first rank on.
    rank_weights: Vec<f64>,
    tree: SumTree,
    ranking: Ranking,
    changes_since_ranking: usize,
    /// The clock counts reported losses.
    clock: i64,
    last_visits: Vec<i64>,
    last_visit_sum: i128,
    /// At most the earliest of `last_visits`.
    earliest_visit: i64,
    random: Random,
}

impl Replay {
    pub fn new(size: usize, settings: ReplaySettings, seed: u64) -> Result<Self> {
        check_size(size)?;
        let ReplaySettings { temperature, staleness, rerank_every } = settings;
        check_setting(temperature > 0.0, "temperature", "positive", temperature)?;
        check_share("staleness", staleness)?;
        check_setting(rerank_every > 0, "rerank_every", "at least 1", rerank_every)?;
        let rank_weights =
            memory::collect((1..=size).map(|r| (r as f64).powf(-1.0 / temperature)))?;
        let mean = rank_weights.iter().sum::<f64>() / size as f64;
        let mut tree = SumTree::new(size)?;
        tree.fill(|_, _| mean);
        Ok(Self {
            settings,
            losses: memory::filled(UNSEEN, size)?,
            ranking: Ranking::new(size)?,
            rank_weights,
            tree,
            changes_since_ranking: 0,
            clock: 0,
            last_visits: memory::filled(0, size)?,
            last_visit_sum: 0,
            earliest_visit: 0,
            random: Random::new(seed),
        })
    }

    fn note_changes(&mut self, count: usize) {
        self.changes_since_ranking += count;
        if self.changes_since_ranking >= self.settings.rerank_every {
            self.rerank();
        }
    }

    fn rerank(&mut self) {
        self.tree.edit(None, |leaves| {
            self.ranking.deal(&self.losses, &self.rank_weights, |task, w| leaves.set(task, w));
        });
        self.earliest_visit = self.last_visits.iter().copied().min().unwrap_or_default();
        self.changes_since_ranking = 0;
    }

    fn mark_visited(&mut self, index: usize) {
        self.last_visit_sum += i128::from(self.clock - self.last_visits[index]);
        self.last_visits[index] = self.clock;
        self.ranking.note_change(index);
    }

    fn total_staleness(&self) -> f64 {
        (i128::from(self.clock) * self.size() as i128 - self.last_visit_sum) as f64
    }

    fn stale_share(&self) -> f64 {
        if self.total_staleness() > 0.0 { self.settings.staleness } else { 0.0 }
    }
}

impl Sampler for Replay {
    fn size(&self) -> usize {
        self.losses.len()
    }

    fn draw(&mut self, out: &mut [i64]) -> Result<()> {
        let ranked_share = 1.0 - self.stale_share();
        let (last_visits, clock) = (&self.last_visits, self.clock);
        let stalest = (clock - self.earliest_visit) as usize;
        // Every staleness grows with the clock, which no tree of sums follows; rejection does.
        draw_mixture(&self.tree, ranked_share, &mut self.random, out, |random| {
            loop {
                let index = random.below(last_visits.len());
                if (random.below(stalest) as i64) < clock - last_visits[index] {
                    break index;
                }
            }
        });
        Ok(())
    }

    fn distribution(&self) -> Result<impl Fn(usize) -> f64> {
        let per_weight = (1.0 - self.stale_share()) / self.tree.total();
        let per_tick = self.stale_share() / self.total_staleness().max(1.0);
        Ok(move |index| {
            per_weight * self.tree.get(index)
                + per_tick * (self.clock - self.last_visits[index]) as f64
        })
    }

    fn update(&mut self, indices: &[i64], losses: &[f64]) -> Result<()> {
        check_losses(indices, losses, self.size())?;
        // Two short loops have more cache misses in flight than one long one.
        for (&index, &loss) in indices.iter().zip(losses) {
            self.losses[index as usize] = loss;
        }
        for &index in indices {
            self.clock += 1;
            self.mark_visited(index as usize);
        }
        self.note_changes(indices.len());
        Ok(())
    }

    /// Until the next ranking, a reset task has the mean of the ranks' weights.
    fn reset(&mut self, indices: &[i64]) -> Result<()> {
        check_indices(indices, self.size())?;
        for &index in indices {
            self.losses[index as usize] = UNSEEN;
            self.mark_visited(index as usize);
        }
        let mean = self.tree.total() / self.size() as f64;
        self.tree.set(indices, |_| mean);
        self.note_changes(indices.len());
        Ok(())
    }

    fn random(&mut self) -> &mut Random {
        &mut self.random
    }
}

impl Persistent for Replay {
    fn save(&self) -> Result<State> {
        let mut state = State::default();
        state.put_count("size", self.size());
        state.put_real("temperature", self.settings.temperature);
        state.put_real("staleness", self.settings.staleness);
        state.put_count("rerank_every", self.settings.rerank_every);
        state.put_reals("losses", self.losses.iter().copied())?;
        state.put_reals("weights", self.tree.weights())?;
        state.put_count("changes_since_ranking", self.changes_since_ranking);
        state.put_count("clock", self.clock as usize);
        state.put_integers("last_visits", self.last_visits.iter().copied())?;
        state.put_count("earliest_visit", self.earliest_visit as usize);
        self.random.save(&mut state)?;
        Ok(state)
    }

    fn load(state: &State) -> Result<Self> {
        let settings = ReplaySettings {
            temperature: state.real("temperature")?,
            staleness: state.real("staleness")?,
            rerank_every: state.count("rerank_every")?,
        };
        let size = state.size()?;
        let losses = state.reals("losses", size, |loss| is_loss(loss) || loss == UNSEEN)?;
        let (clock, earliest_visit) =
            (state.count("clock")? as i64, state.count("earliest_visit")? as i64);
        let last_visits =
            state.integers("last_visits", size, |t| (earliest_visit..=clock).contains(&t))?;
        let tree =
            SumTree::from_weights(state.reals("weights", size, |w| (0.0..=1.0).contains(&w))?)?;
        if tree.total() == 0.0 {
            return Err(Error::State("weights"));
        }
        Ok(Self {
            losses: memory::copy(losses)?,
            tree,
            changes_since_ranking: state.count("changes_since_ranking")?,
            clock,
            last_visits: memory::copy(last_visits)?,
            last_visit_sum: last_visits.iter().map(|&visit| i128::from(visit)).sum(),
            earliest_visit,
            random: Random::load(state)?,
            ..Self::new(size, settings, 0)?
        })
    }
}
