use npcurr_core::genetic::{self, Gene, Selection, Settings};
use npcurr_core::memory;
use numpy::IntoPyArray;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::{Array, OrRaise, Reals, lock, persistent_class};

fn selection_named(name: &str, tournament_size: usize) -> PyResult<Selection> {
    match name {
        "roulette" => Ok(Selection::Roulette),
        "rank" => Ok(Selection::Rank),
        "tournament" => Ok(Selection::Tournament(tournament_size)),
        _ => Err(PyValueError::new_err(format!(
            "unknown selection '{name}'; choose from roulette, rank, tournament"
        ))),
    }
}

fn as_genes(genes: Vec<(f64, f64, bool, bool)>) -> PyResult<Vec<Gene>> {
    let gene = |(low, high, integer, blend)| Gene { low, high, integer, blend };
    memory::collect(genes.into_iter().map(gene)).or_raise()
}

persistent_class!(GeneticAlgorithm(genetic::GeneticAlgorithm) {
    #[new]
    #[expect(clippy::too_many_arguments)]
    fn new(
        genes: Vec<(f64, f64, bool, bool)>,
        population: usize,
        elite: f64,
        mutation_rate: f64,
        mutation_scale: f64,
        selection: &str,
        tournament_size: usize,
        seed: u64,
    ) -> PyResult<Self> {
        let selection = selection_named(selection, tournament_size)?;
        let settings = Settings { population, elite, mutation_rate, mutation_scale, selection };
        let core = genetic::GeneticAlgorithm::new(as_genes(genes)?, settings, seed);
        Ok(Self(core.or_raise()?.into()))
    }

    fn __len__(&self) -> usize {
        lock(&self.0).population()
    }

    fn generation(&self) -> usize {
        lock(&self.0).generation()
    }

    fn ask<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, f64>> {
        let genomes = memory::copy(lock(&self.0).genomes());
        Ok(genomes.or_raise()?.into_pyarray(py))
    }

    fn tell(&self, fitness: Reals<'_>) -> PyResult<()> {
        let fitness = fitness.as_slice()?;
        lock(&self.0).tell(fitness).or_raise()
    }

    fn select<'py>(&self, py: Python<'py>, fitness: Reals<'_>, count: usize) -> PyResult<Array<'py, i64>> {
        let fitness = fitness.as_slice()?;
        let chosen = lock(&self.0).select(fitness, count).or_raise()?;
        let chosen = memory::collect(chosen.into_iter().map(|index| index as i64));
        Ok(chosen.or_raise()?.into_pyarray(py))
    }
});

persistent_class!(Archive(genetic::Archive) {
    #[new]
    fn new(
        genes: Vec<(f64, f64, bool, bool)>,
        population: usize,
        mutation_rate: f64,
        mutation_scale: f64,
        selection: &str,
        tournament_size: usize,
        seed: u64,
    ) -> PyResult<Self> {
        let selection = selection_named(selection, tournament_size)?;
        let settings = Settings { population, elite: 0.0, mutation_rate, mutation_scale, selection };
        Ok(Self(genetic::Archive::new(as_genes(genes)?, settings, seed).or_raise()?.into()))
    }

    fn __len__(&self) -> usize {
        lock(&self.0).niches()
    }

    fn genomes<'py>(&self, py: Python<'py>) -> PyResult<Array<'py, f64>> {
        let genomes = memory::copy(lock(&self.0).genomes());
        Ok(genomes.or_raise()?.into_pyarray(py))
    }

    fn breed<'py>(&self, py: Python<'py>, fitness: Reals<'_>, count: usize) -> PyResult<Array<'py, f64>> {
        let children = lock(&self.0).breed(fitness.as_slice()?, count);
        Ok(children.or_raise()?.into_pyarray(py))
    }

    fn admit<'py>(
        &self,
        py: Python<'py>,
        fitness: Reals<'_>,
        candidates: Reals<'_>,
        theirs: Reals<'_>,
    ) -> PyResult<Array<'py, f64>> {
        let found = lock(&self.0).admit(fitness.as_slice()?, candidates.as_slice()?, theirs.as_slice()?);
        Ok(found.or_raise()?.into_pyarray(py))
    }
});
