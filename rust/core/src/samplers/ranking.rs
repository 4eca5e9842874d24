//! Tasks in the order of their losses. A new ranking sorts only those whose loss has changed.

use crate::order::descending;
use crate::{MAX_TASKS, Result, memory};

/// A loss's leading bits and its task's index share one word, which sorts twice as fast as a pair.
const INDEX: u64 = MAX_TASKS as u64 - 1;

#[inline]
fn task_of(word: u64) -> usize {
    (word & INDEX) as usize
}

#[cold]
fn deal_exactly(
    words: &mut [u64],
    losses: &[f64],
    weights: &[f64],
    mut give: impl FnMut(usize, f64),
) {
    let exact = |&word: &u64| descending(losses[task_of(word)]);
    words.sort_unstable_by_key(exact);
    let mut weights = weights.iter();
    for tied in words.chunk_by(|a, b| exact(a) == exact(b)) {
        let share = weights.by_ref().take(tied.len()).sum::<f64>() / tied.len() as f64;
        tied.iter().for_each(|&word| give(task_of(word), share));
    }
}

#[derive(Clone, Debug)]
pub(super) struct Ranking {
    /// Sorted by their leading bits, but for the tasks that have changed.
    words: Vec<u64>,
    /// A bit for each task.
    has_changed: Vec<u64>,
    /// Room for the changed tasks' words, so that ranking cannot run out of memory.
    changed: Vec<u64>,
}

impl Ranking {
    pub fn new(size: usize) -> Result<Self> {
        Ok(Self {
            words: memory::collect(0..size as u64)?,
            has_changed: memory::filled(u64::MAX, size.div_ceil(64))?,
            changed: memory::with_room(size)?,
        })
    }

    #[inline]
    pub fn note_change(&mut self, task: usize) {
        self.has_changed[task / 64] |= 1 << (task % 64);
    }

    /// Gives each task the weight of its rank, highest loss first. Ties share their ranks' equally.
    #[inline]
    pub fn deal(&mut self, losses: &[f64], weights: &[f64], mut give: impl FnMut(usize, f64)) {
        self.sort(losses);
        let mut rank = 0;
        while let Some(&first) = self.words.get(rank) {
            // Nearly always, tasks whose words are close have one loss, and need no more sorting.
            let (mut end, mut sum, mut are_tied) = (rank + 1, weights[rank], true);
            while let Some(&next) = self.words.get(end).filter(|&&next| next ^ first <= INDEX) {
                are_tied &= losses[task_of(next)] == losses[task_of(first)];
                (sum, end) = (sum + weights[end], end + 1);
            }
            let close = &mut self.words[rank..end];
            if let [word] = close {
                give(task_of(*word), sum);
            } else if are_tied {
                let share = sum / close.len() as f64;
                close.iter().for_each(|&word| give(task_of(word), share));
            } else {
                deal_exactly(close, losses, &weights[rank..end], &mut give);
            }
            rank = end;
        }
    }

    fn sort(&mut self, losses: &[f64]) {
        let (words, has_changed) = (&mut self.words[..], &mut self.has_changed[..]);
        let mut unchanged = 0;
        for place in 0..words.len() {
            let task = task_of(words[place]);
            words[unchanged] = words[place];
            unchanged += (!has_changed[task / 64] >> (task % 64) & 1) as usize;
        }
        self.changed.clear();
        for (bits, first) in has_changed.iter_mut().zip((0..).step_by(64)) {
            while *bits != 0 {
                let task = first + bits.trailing_zeros() as usize;
                *bits &= *bits - 1;
                self.changed
                    .extend(losses.get(task).map(|&l| descending(l) & !INDEX | task as u64));
            }
        }
        self.changed.sort_unstable();

        // Merges from the end, where the changed tasks left their room.
        for (before, &word) in self.changed.iter().enumerate().rev() {
            while unchanged > 0 && words[unchanged - 1] > word {
                words[unchanged + before] = words[unchanged - 1];
                unchanged -= 1;
            }
            words[unchanged + before] = word;
        }
    }
}
