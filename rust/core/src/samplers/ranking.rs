//! Tasks in the order of their losses. A new ranking sorts only those whose loss has changed.

use crate::order::descending;
use crate::{Result, memory};

/// Packed, since ranking many tasks is bound by the speed of memory.
#[derive(Clone, Copy, Debug)]
#[repr(C, packed(4))]
struct Entry {
    key: u64,
    task: u32,
}

#[derive(Clone, Debug)]
pub(super) struct Ranking {
    /// Sorted, but for the tasks that have changed.
    entries: Vec<Entry>,
    /// A bit for each task.
    has_changed: Vec<u64>,
    /// Room for the changed tasks, so that ranking cannot run out of memory.
    changed: Vec<Entry>,
}

impl Ranking {
    pub fn new(size: usize) -> Result<Self> {
        Ok(Self {
            entries: memory::collect((0..size as u32).map(|task| Entry { key: 0, task }))?,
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
        while let Some(&Entry { key, task }) = self.entries.get(rank) {
            let (mut end, mut sum) = (rank + 1, weights[rank]);
            while self.entries.get(end).is_some_and(|&next| next.key == key) {
                (sum, end) = (sum + weights[end], end + 1);
            }
            if let tied @ [_, _, ..] = &self.entries[rank..end] {
                let share = sum / tied.len() as f64;
                tied.iter().for_each(|entry| give(entry.task as usize, share));
            } else {
                give(task as usize, sum);
            }
            rank = end;
        }
    }

    fn sort(&mut self, losses: &[f64]) {
        let (entries, has_changed) = (&mut self.entries[..], &mut self.has_changed[..]);
        let mut unchanged = 0;
        for place in 0..entries.len() {
            let task = entries[place].task as usize;
            entries[unchanged] = entries[place];
            unchanged += (!has_changed[task / 64] >> (task % 64) & 1) as usize;
        }
        self.changed.clear();
        for (bits, first) in has_changed.iter_mut().zip((0..).step_by(64)) {
            while *bits != 0 {
                let task = first + bits.trailing_zeros();
                *bits &= *bits - 1;
                if let Some(&loss) = losses.get(task as usize) {
                    self.changed.push(Entry { key: descending(loss), task });
                }
            }
        }
        self.changed.sort_unstable_by_key(|entry| entry.key);

        // Merges from the end, where the changed tasks left their room.
        for (before, &entry) in self.changed.iter().enumerate().rev() {
            while unchanged > 0 && entries[unchanged - 1].key > entry.key {
                entries[unchanged + before] = entries[unchanged - 1];
                unchanged -= 1;
            }
            entries[unchanged + before] = entry;
        }
    }
}
