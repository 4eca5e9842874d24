"""The parts of a curriculum: a pool, a sampler and a weighter. `protocols` explains each."""
