//! Regret: favour tasks whose loss lies far above what could be reached on them.
//!
//! A draw follows the regrets, or is uniform over the tasks that have something to teach, or is
//! uniform over all. The three shares follow from two sums, so they cost nothing to adapt.
//! The last two kinds of draw sweep the tasks evenly, as epochs do. Independent draws would visit
//! some tasks far more often than others by chance, which makes a worse model.

use super::{Sampler, draw_mixture};
use crate::error::{
    check_indices, check_length, check_losses, check_setting, check_share, check_size,
    check_values, is_loss,
};
use crate::random::{Random, Sweep, below, unit};
use crate::state::{Persistent, State};
use crate::sum_tree::SumTree;
use crate::{Result, memory};

/// In margins, the headroom assumed for a task that has none, or no ceiling.
const USUAL_HEADROOM: f64 = 4.0;
/// Under a lower power, the many clean tasks with a middling regret outweigh the few that the model
/// gets wrong, and it learns to expect too little noise.
const SHARPNESS: i32 = 4;
/// Up to this share, tasks without headroom are more likely hard than wrong, and are drawn like the
/// rest. At twice the share they get only the hedge.
const FEW_FLAT: f64 = 0.05;
/// States saved by release 0.1 have no `hedge`; it was fixed at this.
const HEDGE_OF_OLD_STATES: f64 = 0.25;

#[derive(Clone, Copy, Debug)]
pub struct RegretSettings {
    /// The headroom from which a task counts as wholly learnable.
    pub margin: f64,
    /// The most of the draws that follow the regrets.
    pub focus: f64,
    /// The draws that tasks without headroom keep, and how much their regret still counts. A model
    /// that never meets noise is too sure of itself there; one that meets wrong labels learns them.
    pub hedge: f64,
    /// No task is ever more than this many times as likely as under uniform draws.
    pub max_ratio: f64,
}

impl RegretSettings {
    fn check(&self) -> Result<()> {
        let (margin, ratio) = (self.margin, self.max_ratio);
        check_setting(margin > 0.0 && is_loss(margin), "margin", "above 0, at most 1e75", margin)?;
        check_share("focus", self.focus)?;
        check_share("hedge", self.hedge)?;
        check_setting(ratio > 1.0 && ratio <= 1e12, "max_ratio", "above 1, at most 1e12", ratio)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Standing {
    /// The lowest loss that could be reached.
    pub floor: f64,
    /// The loss of a trivial prediction, or infinity if that is unknown.
    pub ceiling: f64,
    /// The last loss, and the ceiling until there is one.
    pub loss: f64,
}

impl Standing {
    /// From 0 to 1.
    #[inline]
    fn learnability(&self, margin: f64) -> f64 {
        share(self.ceiling - self.floor, margin).powi(2)
    }

    /// From 0 to 1. Regret counts against the task's own headroom; in absolute terms, noisy tasks
    /// would always have less of it than clean ones, and be starved.
    #[inline]
    fn priority(&self, RegretSettings { margin, hedge, .. }: RegretSettings) -> f64 {
        let (regret, usual) = (self.loss - self.floor, USUAL_HEADROOM * margin);
        let own = if self.ceiling.is_finite() { self.ceiling - self.floor } else { usual };
        let learnable = self.learnability(margin);
        learnable * share(regret, own.max(margin)).powi(SHARPNESS)
            + (1.0 - learnable) * hedge * share(regret, usual).powi(SHARPNESS)
    }
}

#[inline]
fn share(part: f64, whole: f64) -> f64 {
    (part / whole).clamp(0.0, 1.0)
}

#[derive(Clone, Debug)]
pub struct Regret {
    settings: RegretSettings,
    tasks: Vec<Standing>,
    priorities: SumTree,
    learnabilities: SumTree,
    /// Over all tasks, and over the learnabilities.
    sweeps: [Sweep; 2],
    random: Random,
}

fn is_ceiling(value: f64) -> bool {
    is_loss(value) || value == f64::INFINITY
}

fn standings(floors: &[f64], ceilings: &[f64]) -> Result<Vec<Standing>> {
    check_length("ceilings", ceilings.len(), floors.len())?;
    check_values("floor", floors, is_loss, "is not a finite number within ±1e75")?;
    check_values("ceiling", ceilings, is_ceiling, "is neither within ±1e75 nor infinity")?;
    let unseen = |(&floor, &ceiling)| Standing { floor, ceiling, loss: ceiling };
    memory::collect(floors.iter().zip(ceilings).map(unseen))
}

impl Regret {
    pub fn new(
        floors: &[f64],
        ceilings: &[f64],
        settings: RegretSettings,
        seed: u64,
    ) -> Result<Self> {
        check_size(floors.len())?;
        let mut random = Random::new(seed);
        let sweeps = [Sweep(random.bits()), Sweep(random.bits())];
        Self::of(standings(floors, ceilings)?, settings, sweeps, random)
    }

    fn of(
        tasks: Vec<Standing>,
        settings: RegretSettings,
        sweeps: [Sweep; 2],
        random: Random,
    ) -> Result<Self> {
        settings.check()?;
        let mut priorities = SumTree::new(tasks.len())?;
        let mut learnabilities = SumTree::new(tasks.len())?;
        priorities.fill(|index, _| tasks[index].priority(settings));
        learnabilities.fill(|index, _| tasks[index].learnability(settings.margin));
        Ok(Self { settings, tasks, priorities, learnabilities, sweeps, random })
    }

    pub fn standings(&self) -> &[Standing] {
        &self.tasks
    }

    /// New tasks take these places.
    pub fn replace(&mut self, indices: &[i64], floors: &[f64], ceilings: &[f64]) -> Result<()> {
        check_length("floors", floors.len(), indices.len())?;
        check_indices(indices, self.size())?;
        for (&index, task) in indices.iter().zip(standings(floors, ceilings)?) {
            self.tasks[index as usize] = task;
        }
        let (tasks, margin) = (&self.tasks, self.settings.margin);
        self.learnabilities.set(indices, |at| tasks[indices[at] as usize].learnability(margin));
        self.reprioritise(indices);
        Ok(())
    }

    fn reprioritise(&mut self, indices: &[i64]) {
        let (tasks, settings) = (&self.tasks, self.settings);
        self.priorities.set(indices, |at| tasks[indices[at] as usize].priority(settings));
    }

    /// The shares of the draws that follow the priorities and the learnabilities.
    fn shares(&self) -> (f64, f64) {
        let size = self.size() as f64;
        let (priority, learnable) =
            (self.priorities.total() / size, self.learnabilities.total() / size);
        // No leaf is above 1, so a share of `reach` times the mean keeps within half of the bound.
        let reach = (self.settings.max_ratio - 1.0) / 2.0;
        // While most tasks are far from their floors, the priorities tell few of them apart.
        let mastery = if priority < learnable { 1.0 - priority / learnable } else { 0.0 };
        let by_regret = (self.settings.focus * mastery).min(reach * priority);
        let hedge = self.settings.hedge;
        let hedged = if hedge > 0.0 { hedge / (1.0 - learnable).max(hedge) } else { 0.0 };
        let unfocused = hedged.max(share(2.0 * FEW_FLAT - (1.0 - learnable), FEW_FLAT));
        (by_regret, (1.0 - by_regret - unfocused).clamp(0.0, reach * learnable))
    }

    /// `bits` places each draw that does not follow the priorities.
    fn draw_by(
        &mut self,
        out: &mut [i64],
        bits: impl Fn(&mut Sweep, &mut Random) -> u64,
    ) -> Result<()> {
        let (size, (by_regret, by_learnability)) = (self.size(), self.shares());
        let (random, [over_all, over_learnable]) = (&mut self.random, &mut self.sweeps);
        // Both trees are searched a batch at a time; the places left open go to the second.
        let (mut masses, mut found) =
            (memory::with_room(out.len())?, memory::with_room(out.len())?);
        draw_mixture(&self.priorities, by_regret, random, out, |random| {
            if random.unit() * (1.0 - by_regret) >= by_learnability {
                return below(bits(over_all, random), size);
            }
            masses.push(unit(bits(over_learnable, random)) * self.learnabilities.total());
            size
        });
        found.resize(masses.len(), 0);
        self.learnabilities.find(&mut masses, &mut found);
        let open = out.iter_mut().filter(|index| **index == size as i64);
        open.zip(found).for_each(|(place, index)| *place = index);
        Ok(())
    }
}

impl Sampler for Regret {
    fn size(&self) -> usize {
        self.tasks.len()
    }

    fn draw(&mut self, out: &mut [i64]) -> Result<()> {
        self.draw_by(out, |sweep, _| sweep.bits())
    }

    fn draw_for_rejection(&mut self, out: &mut [i64]) -> Result<()> {
        self.draw_by(out, |_, random| random.bits())
    }

    fn distribution(&self) -> Result<impl Fn(usize) -> f64> {
        let (by_regret, by_learnability) = self.shares();
        let uniform = (1.0 - by_regret - by_learnability).max(0.0) / self.size() as f64;
        let part = |tree: &SumTree, share: f64, index| {
            if share > 0.0 { share * (tree.get(index) / tree.total()) } else { 0.0 }
        };
        Ok(move |index| {
            uniform
                + part(&self.priorities, by_regret, index)
                + part(&self.learnabilities, by_learnability, index)
        })
    }

    fn update(&mut self, indices: &[i64], losses: &[f64]) -> Result<()> {
        check_losses(indices, losses, self.size())?;
        for (&index, &loss) in indices.iter().zip(losses) {
            self.tasks[index as usize].loss = loss;
        }
        self.reprioritise(indices);
        Ok(())
    }

    /// The floors and ceilings stay.
    fn reset(&mut self, indices: &[i64]) -> Result<()> {
        check_indices(indices, self.size())?;
        for &index in indices {
            let task = &mut self.tasks[index as usize];
            task.loss = task.ceiling;
        }
        self.reprioritise(indices);
        Ok(())
    }

    fn random(&mut self) -> &mut Random {
        &mut self.random
    }
}

impl Persistent for Regret {
    fn save(&self) -> Result<State> {
        let mut state = State::default();
        state.put_count("size", self.size());
        state.put_real("margin", self.settings.margin);
        state.put_real("focus", self.settings.focus);
        state.put_real("hedge", self.settings.hedge);
        state.put_real("max_ratio", self.settings.max_ratio);
        state.put_reals("floors", self.tasks.iter().map(|task| task.floor))?;
        state.put_reals("ceilings", self.tasks.iter().map(|task| task.ceiling))?;
        state.put_reals("losses", self.tasks.iter().map(|task| task.loss))?;
        state.put_integers("sweeps", self.sweeps.iter().map(|sweep| sweep.0 as i64))?;
        self.random.save(&mut state)?;
        Ok(state)
    }

    fn load(state: &State) -> Result<Self> {
        let size = state.size()?;
        let settings = RegretSettings {
            margin: state.real("margin")?,
            focus: state.real("focus")?,
            hedge: if state.reals.contains_key("hedge") {
                state.real("hedge")?
            } else {
                HEDGE_OF_OLD_STATES
            },
            max_ratio: state.real("max_ratio")?,
        };
        let floors = state.reals("floors", size, is_loss)?;
        let mut tasks = standings(floors, state.reals("ceilings", size, is_ceiling)?)?;
        for (task, &loss) in tasks.iter_mut().zip(state.reals("losses", size, is_ceiling)?) {
            task.loss = loss;
        }
        let sweeps = state.integers("sweeps", 2, |_| true)?;
        Self::of(tasks, settings, [0, 1].map(|k| Sweep(sweeps[k] as u64)), Random::load(state)?)
    }
}
