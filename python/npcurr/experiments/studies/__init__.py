"""Many runs, paired by seed: their plan, workers and statistics, and the theses' studies."""
