//! Properties of the tree, the store and the samplers, on arbitrary input.

use npcurr_core::samplers::{
    ActiveBias, ActiveBiasSettings, Replay, ReplaySettings, Sampler, Weighted,
};
use npcurr_core::state::Persistent;
use npcurr_core::sum_tree::SumTree;
use npcurr_core::welford::RunningVariance;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn weight() -> impl Strategy<Value = f64> {
    prop_oneof![Just(0.0), 0.0..1.0, Just(1e17), Just(5e-324), 1e-300..1e300]
}

fn reports(size: i64) -> impl Strategy<Value = (Vec<i64>, Vec<f64>)> {
    let loss = prop_oneof![8 => -10.0..10.0, 1 => Just(0.0), 1 => -1e75..1e75];
    vec((0..size, loss), 0..300).prop_map(|pairs| pairs.into_iter().unzip())
}

fn two_pass_variance(values: &[f64]) -> f64 {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (values.len() - 1) as f64
}

fn continues_after_saving<S: Sampler + Persistent>(mut sampler: S, report: &(Vec<i64>, Vec<f64>)) {
    sampler.update(&report.0, &report.1).unwrap();
    sampler.sample(7, true).unwrap();
    let mut copy = S::load(&sampler.save().unwrap()).unwrap();
    for _ in 0..2 {
        assert_eq!(sampler.probabilities(), copy.probabilities());
        assert_eq!(sampler.sample(50, true), copy.sample(50, true));
        sampler.update(&report.0, &report.1).unwrap();
        copy.update(&report.0, &report.1).unwrap();
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn welford_agrees_with_two_passes(
        offsets in vec(-1e3..1e3, 2..200),
        centre in prop_oneof![Just(0.0), Just(1e9)],
        cut in 0usize..200,
    ) {
        let values: Vec<f64> = offsets.iter().map(|offset| centre + offset).collect();
        let (first, second) = values.split_at(cut % values.len());
        let store_of = |values: &[f64]| {
            let mut store = RunningVariance::new(1).unwrap();
            store.update(&vec![0; values.len()], values).unwrap();
            store
        };
        let mut merged = store_of(first);
        merged.merge(&store_of(second)).unwrap();
        let expected = two_pass_variance(&values);
        for store in [store_of(&values), merged] {
            let found = store.moments()[0].variance();
            prop_assert!((found - expected).abs() <= 1e-6 * (1.0 + expected));
        }
    }

    #[test]
    fn the_tree_depends_on_its_leaves_alone(
        mut weights in vec(weight(), 1..700),
        changes in vec((any::<prop::sample::Index>(), weight()), 0..100),
    ) {
        let mut tree = SumTree::from_weights(&weights).unwrap();
        for (place, weight) in changes {
            let index = place.index(weights.len());
            weights[index] = weight;
            tree.set(&[index as i64], |_| weight);
        }
        prop_assert_eq!(format!("{tree:?}"), format!("{:?}", SumTree::from_weights(&weights).unwrap()));
    }

    #[test]
    fn a_search_never_ends_on_a_zero_weight(weights in vec(weight(), 1..700), unit in 0.0..1.0) {
        let tree = SumTree::from_weights(&weights).unwrap();
        let total = tree.total();
        prop_assume!(total > 0.0);
        let mut leaves = [0; 4];
        tree.find(&mut [0.0, unit * total, total.next_down(), total], &mut leaves);
        prop_assert!(leaves.iter().all(|&leaf| weights[leaf as usize] > 0.0));
    }

    #[test]
    fn a_search_inverts_the_cumulative_sum(counts in vec(0usize..4, 1..700)) {
        let expected: Vec<i64> =
            (0..).zip(&counts).flat_map(|(leaf, &count)| vec![leaf; count]).collect();
        let weights: Vec<_> = counts.iter().map(|&count| count as f64).collect();
        let mut masses: Vec<_> = (0..expected.len()).map(|mass| mass as f64).collect();
        let mut leaves = vec![0; expected.len()];
        SumTree::from_weights(&weights).unwrap().find(&mut masses, &mut leaves);
        prop_assert_eq!(leaves, expected);
    }

    #[test]
    fn active_bias_bounds_every_share(batches in vec(reports(40), 1..6), ratio in 1.01..20.0) {
        let settings = ActiveBiasSettings { burn_in: 0.0, epsilon: None, max_ratio: Some(ratio) };
        let mut sampler = ActiveBias::new(40, settings, 0).unwrap();
        for (indices, losses) in batches {
            sampler.update(&indices, &losses).unwrap();
            let probabilities = sampler.probabilities().unwrap();
            prop_assert!((probabilities.iter().sum::<f64>() - 1.0).abs() < 1e-12);
            prop_assert!(probabilities.iter().all(|&p| p > 0.0 && p <= ratio / 40.0 + 1e-12));
        }
    }

    #[test]
    fn saved_samplers_continue_their_streams(report in reports(40), burn_in in 0.0..8.0) {
        let settings = ActiveBiasSettings { burn_in, epsilon: None, max_ratio: Some(3.0) };
        continues_after_saving(ActiveBias::new(40, settings, 1).unwrap(), &report);
        let settings = ReplaySettings { temperature: 0.5, staleness: 0.3, rerank_every: 100 };
        continues_after_saving(Replay::new(40, settings, 1).unwrap(), &report);
    }
}

#[test]
fn tasks_past_the_precision_of_a_float32_are_reachable() {
    let size = (1 << 24) + 3;
    let mut sampler = Weighted::new(&vec![0.0; size], 0).unwrap();
    let last: Vec<_> = (size as i64 - 4..size as i64).collect();
    sampler.update(&last, &[1.0; 4]).unwrap();
    let mut drawn = sampler.sample(200, true).unwrap();
    drawn.sort_unstable();
    drawn.dedup();
    assert_eq!(drawn, last);
}
