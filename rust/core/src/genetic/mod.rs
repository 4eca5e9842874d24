//! A genetic algorithm over bounded real and integer genes, with elitism.

mod archive;
mod gene;
mod selection;

use std::hint::select_unpredictable;

pub use archive::Archive;
pub use gene::Gene;
pub use selection::Selection;

use crate::error::{check_count, check_length, check_setting, check_share, check_values};
use crate::random::Random;
use crate::state::{Persistent, State};
use crate::{Error, MAX_TASKS, Result, memory};

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub population: usize,
    /// The share of a generation that survives unchanged, rounded to whole genomes.
    pub elite: f64,
    /// The chance that a child's gene mutates.
    pub mutation_rate: f64,
    /// The standard deviation of a mutation, as a share of the gene's range.
    pub mutation_scale: f64,
    pub selection: Selection,
}

#[derive(Clone, Debug)]
pub struct GeneticAlgorithm {
    genes: Vec<Gene>,
    settings: Settings,
    /// One genome after another.
    genomes: Vec<f64>,
    /// The generation before, kept for its memory.
    spare: Vec<f64>,
    generation: usize,
    random: Random,
}

/// All that breeding allocates, so that a lack of memory shows before anything changes.
struct BreedingRoom {
    blended: Vec<usize>,
    picked: Vec<(u32, u32)>,
}

impl GeneticAlgorithm {
    pub fn new(genes: Vec<Gene>, settings: Settings, seed: u64) -> Result<Self> {
        check_count("the number of genes", genes.len(), 1, MAX_TASKS / 2)?;
        check_count("population", settings.population, 2, MAX_TASKS / genes.len())?;
        genes.iter().enumerate().try_for_each(|(position, gene)| gene.check(position))?;
        check_share("elite", settings.elite)?;
        check_share("mutation_rate", settings.mutation_rate)?;
        let scale = settings.mutation_scale;
        check_setting(scale > 0.0 && scale <= 1.0, "mutation_scale", "above 0, at most 1", scale)?;
        if let Selection::Tournament(entrants) = settings.selection {
            check_count("tournament_size", entrants, 1, 1000)?;
        }
        let mut random = Random::new(seed);
        let values = genes.iter().cycle().take(settings.population * genes.len());
        let genomes = memory::collect(values.map(|gene| gene.draw(&mut random)))?;
        let spare = memory::filled(0.0, genomes.len())?;
        Ok(Self { genes, settings, genomes, spare, generation: 0, random })
    }

    pub fn genomes(&self) -> &[f64] {
        &self.genomes
    }

    pub fn population(&self) -> usize {
        self.settings.population
    }

    pub fn generation(&self) -> usize {
        self.generation
    }

    /// `count` genomes' indices, drawn with replacement as parents are.
    pub fn select(&mut self, fitness: &[f64], count: usize) -> Result<Vec<usize>> {
        check_length("fitness values", fitness.len(), self.population())?;
        check_values("fitness", fitness, f64::is_finite, "is not finite")?;
        check_count("the number of draws", count, 0, 2 * MAX_TASKS)?;
        let mut random = self.random.clone();
        let parents = self.settings.selection.parents(fitness, count, &mut random)?;
        self.random = random;
        Ok(parents)
    }

    /// Breeds the next generation: the elite first, fittest first, and then the children.
    pub fn tell(&mut self, fitness: &[f64]) -> Result<()> {
        let (population, width) = (self.population(), self.genes.len());
        let elites = (self.settings.elite * population as f64).round() as usize;
        let mut room = self.breeding_room()?;
        let generator_before = self.random.clone();
        let parents = self.select(fitness, 2 * (population - elites))?;
        let survivors = selection::fittest_first(fitness, elites, &mut self.random)
            .inspect_err(|_| self.random = generator_before)?;

        let mut next = std::mem::take(&mut self.spare);
        let (kept, children) = next.split_at_mut(elites * width);
        for (genome, &index) in kept.chunks_exact_mut(width).zip(&survivors) {
            genome.copy_from_slice(&self.genomes[index * width..][..width]);
        }
        self.breed(&parents, &mut room, children);
        self.spare = std::mem::replace(&mut self.genomes, next);
        self.generation += 1;
        Ok(())
    }

    fn breeding_room(&self) -> Result<BreedingRoom> {
        let width = self.genes.len();
        Ok(BreedingRoom {
            blended: memory::collect((0..width).filter(|&gene| self.genes[gene].blend))?,
            picked: memory::filled((0, 0), width * 512usize.div_ceil(width))?,
        })
    }

    fn breed(&mut self, parents: &[usize], room: &mut BreedingRoom, children: &mut [f64]) {
        self.cross(parents, &room.blended, children);
        self.mutate(children, &mut room.picked);
    }

    fn first_out_of_bounds(&self, genomes: &[f64]) -> Option<usize> {
        genomes.iter().zip(self.genes.iter().cycle()).position(|(&value, gene)| !gene.allows(value))
    }

    fn cross(&mut self, parents: &[usize], blended: &[usize], children: &mut [f64]) {
        let width = self.genes.len();
        for (child, pair) in children.chunks_exact_mut(width).zip(parents.chunks_exact(2)) {
            let starts = [pair[0] * width, pair[1] * width];
            let mut coins = 0;
            for (gene, value) in child.iter_mut().enumerate() {
                coins = if gene % 64 == 0 { self.random.bits() } else { coins >> 1 };
                *value =
                    self.genomes[select_unpredictable(coins & 1 == 0, starts[0], starts[1]) + gene];
            }
            for &gene in blended {
                let [a, b] = starts.map(|start| self.genomes[start + gene]);
                child[gene] = self.genes[gene].between(a, b, &mut self.random);
            }
        }
    }

    /// Picks the genes first, without branches: a branch for each gene would often be mispredicted.
    /// `picked` is room for the places and genes of a whole number of genomes.
    fn mutate(&mut self, children: &mut [f64], picked: &mut [(u32, u32)]) {
        let Settings { mutation_rate, mutation_scale, .. } = self.settings;
        let width = self.genes.len();
        let threshold = (mutation_rate * (1u64 << 53) as f64) as u64;
        let mut random = self.random.clone();
        for chunk in children.chunks_mut(picked.len()) {
            let mut count = 0;
            for start in (0..chunk.len() as u32).step_by(width) {
                for gene in 0..width as u32 {
                    picked[count] = (start + gene, gene);
                    count += usize::from(random.bits() >> 11 < threshold);
                }
            }
            for &(place, gene) in &picked[..count] {
                let value = &mut chunk[place as usize];
                *value = self.genes[gene as usize].mutate(*value, mutation_scale, &mut random);
            }
        }
        self.random = random;
    }
}

impl Persistent for GeneticAlgorithm {
    fn save(&self) -> Result<State> {
        let mut state = State::default();
        state.put_count("size", self.population());
        state.put_count("genes", self.genes.len());
        state.put_reals("low", self.genes.iter().map(|gene| gene.low))?;
        state.put_reals("high", self.genes.iter().map(|gene| gene.high))?;
        state.put_integers("integer", self.genes.iter().map(|gene| gene.integer.into()))?;
        state.put_integers("blend", self.genes.iter().map(|gene| gene.blend.into()))?;
        state.put_real("elite", self.settings.elite);
        state.put_real("mutation_rate", self.settings.mutation_rate);
        state.put_real("mutation_scale", self.settings.mutation_scale);
        let selection = match self.settings.selection {
            Selection::Roulette => [0, 0],
            Selection::Rank => [1, 0],
            Selection::Tournament(entrants) => [2, entrants as i64],
        };
        state.put_integers("selection", selection)?;
        state.put_reals("genomes", self.genomes.iter().copied())?;
        state.put_count("generation", self.generation);
        self.random.save(&mut state)?;
        Ok(state)
    }

    fn load(state: &State) -> Result<Self> {
        let width = state.count("genes")?;
        let (low, high) =
            (state.reals("low", width, |_| true)?, state.reals("high", width, |_| true)?);
        let integer = state.integers("integer", width, |_| true)?;
        let blend = state.integers("blend", width, |_| true)?;
        let genes = memory::collect((0..width).map(|i| Gene {
            low: low[i],
            high: high[i],
            integer: integer[i] != 0,
            blend: blend[i] != 0,
        }))?;
        let settings = Settings {
            population: state.size()?,
            elite: state.real("elite")?,
            mutation_rate: state.real("mutation_rate")?,
            mutation_scale: state.real("mutation_scale")?,
            selection: match *state.integers("selection", 2, |value| value >= 0)? {
                [0, _] => Selection::Roulette,
                [1, _] => Selection::Rank,
                [2, entrants] => Selection::Tournament(entrants as usize),
                _ => return Err(Error::State("selection")),
            },
        };
        let fresh = Self::new(genes, settings, 0)?;
        let genomes = memory::copy(state.reals("genomes", fresh.genomes.len(), |_| true)?)?;
        if fresh.first_out_of_bounds(&genomes).is_some() {
            return Err(Error::State("genomes"));
        }
        Ok(Self {
            genomes,
            generation: state.count("generation")?,
            random: Random::load(state)?,
            ..fresh
        })
    }
}
