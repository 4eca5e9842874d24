//! The fittest genome found so far in each niche of the genes' space, as in MAP-Elites.

use super::{Gene, GeneticAlgorithm, Settings};
use crate::error::{check_count, check_length, check_values};
use crate::state::{Persistent, State};
use crate::{Error, MAX_TASKS, Result, memory};

/// A niche is all that lies nearest to one of the first, random genomes. A genome competes only
/// within its niche, so the archive cannot collapse on one region.
#[derive(Clone, Debug)]
pub struct Archive {
    elites: GeneticAlgorithm,
    centres: Vec<f64>,
}

impl Archive {
    pub fn new(genes: Vec<Gene>, settings: Settings, seed: u64) -> Result<Self> {
        let elites = GeneticAlgorithm::new(genes, settings, seed)?;
        Ok(Self { centres: memory::copy(elites.genomes())?, elites })
    }

    pub fn genomes(&self) -> &[f64] {
        self.elites.genomes()
    }

    pub fn niches(&self) -> usize {
        self.elites.population()
    }

    /// `count` children of the archive's genomes, one after another.
    pub fn breed(&mut self, fitness: &[f64], count: usize) -> Result<Vec<f64>> {
        let width = self.elites.genes.len();
        check_count("the number of children", count, 0, MAX_TASKS / width)?;
        let mut children = memory::filled(0.0, count * width)?;
        let mut room = self.elites.breeding_room()?;
        let parents = self.elites.select(fitness, 2 * count)?;
        self.elites.breed(&parents, &mut room, &mut children);
        Ok(children)
    }

    /// Each candidate takes over its niche if it is fitter. Returns the archive's new fitness.
    pub fn admit(
        &mut self,
        fitness: &[f64],
        candidates: &[f64],
        theirs: &[f64],
    ) -> Result<Vec<f64>> {
        let width = self.elites.genes.len();
        check_length("fitness values", fitness.len(), self.niches())?;
        check_length("candidates' genes", candidates.len(), theirs.len() * width)?;
        check_values("fitness", fitness, f64::is_finite, "is not finite")?;
        check_values("candidate's fitness", theirs, f64::is_finite, "is not finite")?;
        if let Some(position) = self.elites.first_out_of_bounds(candidates) {
            let (value, problem) = (candidates[position], "is not one that its gene allows");
            return Err(Error::Value { name: "value", position, value, problem });
        }
        let mut fitness = memory::copy(fitness)?;
        for (candidate, &own) in candidates.chunks_exact(width).zip(theirs) {
            let niche = self.niche_of(candidate);
            if own > fitness[niche] {
                fitness[niche] = own;
                self.elites.genomes[niche * width..][..width].copy_from_slice(candidate);
            }
        }
        Ok(fitness)
    }

    /// Distances are in shares of each gene's range.
    fn niche_of(&self, genome: &[f64]) -> usize {
        let genes = &self.elites.genes;
        let distance = |centre: &[f64]| -> f64 {
            let gaps = genes.iter().zip(centre).zip(genome);
            gaps.map(|((gene, a), b)| ((a - b) / (gene.high - gene.low).max(1e-300)).powi(2)).sum()
        };
        let distances = self.centres.chunks_exact(genes.len()).map(distance).enumerate();
        distances.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(niche, _)| niche)
    }
}

impl Persistent for Archive {
    fn save(&self) -> Result<State> {
        let mut state = self.elites.save()?;
        state.put_reals("centres", self.centres.iter().copied())?;
        Ok(state)
    }

    fn load(state: &State) -> Result<Self> {
        let elites = GeneticAlgorithm::load(state)?;
        let centres =
            memory::copy(state.reals("centres", elites.genomes.len(), f64::is_finite)?)?;
        Ok(Self { elites, centres })
    }
}
