//! A tree of sums with O(log n) updates and searches.
//!
//! A node is eight weights in one cache line. Parents are always recomputed from their children,
//! so the tree depends on its leaves alone and cannot drift. A batch moves through the tree one
//! level at a time, without branches, which lets its cache misses overlap.

use crate::{Result, memory};

pub const FAN_OUT: usize = 8;

#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
struct Node([f64; FAN_OUT]);

impl Node {
    #[inline]
    fn sum(&self) -> f64 {
        let w = &self.0;
        ((w[0] + w[2]) + (w[4] + w[6])) + ((w[1] + w[3]) + (w[5] + w[7]))
    }

    /// Where each child's span ends. That of a zero weight ends where the one before it does.
    #[inline]
    fn ends(&self) -> Ends {
        let w = &self.0;
        // Adding 0 turns −0 into 0.
        let first = w[0] + 0.0;
        let second = first + w[1];
        let fourth = second + (w[2] + w[3]);
        let sixth = fourth + (w[4] + w[5]);
        let last = sixth + (w[6] + w[7]);
        [0.0, first, second, second + w[2], fourth, fourth + w[4], sixth, sixth + w[6], last]
            .map(f64::to_bits)
    }
}

/// Zero, then a node's cumulative sums, as bits: floats that are not negative order as those do.
type Ends = [u64; FAN_OUT + 1];

/// Moves a search from a node to the child that holds its mass.
#[inline]
fn descend(ends: &Ends, mass: &mut f64, node: &mut i64) {
    // Rounding can push the mass to the end, past the last child that has any weight.
    let bits = mass.to_bits().min(ends[FAN_OUT].wrapping_sub(1));
    let mut child = 4 * usize::from(ends[4] <= bits);
    child += 2 * usize::from(ends[child + 2] <= bits);
    child += usize::from(ends[child + 1] <= bits);
    *mass = f64::from_bits(bits) - f64::from_bits(ends[child]);
    *node = *node * FAN_OUT as i64 + child as i64;
}

/// A tree's weights while they are being changed.
pub struct Leaves<'a>(&'a mut [Node]);

impl Leaves<'_> {
    #[inline]
    pub fn set(&mut self, index: usize, weight: f64) {
        self.0[index / FAN_OUT].0[index % FAN_OUT] = weight;
    }

    /// The weights, `FAN_OUT` at a time. Those past the tree's size must stay 0.
    pub fn groups(&mut self) -> impl Iterator<Item = &mut [f64; FAN_OUT]> {
        self.0.iter_mut().map(|node| &mut node.0)
    }
}

/// Weights must be finite and not negative; callers check that.
#[derive(Clone, Debug)]
pub struct SumTree {
    /// From the leaves up to a level of one node.
    levels: Vec<Vec<Node>>,
    size: usize,
}

impl SumTree {
    /// A tree of `size` zero weights.
    pub fn new(size: usize) -> Result<Self> {
        let mut levels = vec![memory::filled(Node::default(), size.div_ceil(FAN_OUT).max(1))?];
        while let width @ 2.. = levels[levels.len() - 1].len() {
            levels.push(memory::filled(Node::default(), width.div_ceil(FAN_OUT))?);
        }
        Ok(Self { levels, size })
    }

    pub fn from_weights(weights: &[f64]) -> Result<Self> {
        let mut tree = Self::new(weights.len())?;
        tree.fill(|index, _| weights[index]);
        Ok(tree)
    }

    pub fn size(&self) -> usize {
        self.size
    }

    #[inline]
    pub fn total(&self) -> f64 {
        self.levels[self.levels.len() - 1][0].sum()
    }

    #[inline]
    pub fn get(&self, index: usize) -> f64 {
        self.levels[0][index / FAN_OUT].0[index % FAN_OUT]
    }

    pub fn weights(&self) -> impl Iterator<Item = f64> {
        (0..self.size).map(|index| self.get(index))
    }

    /// Sets every weight to `weight(index, old weight)`, in O(n).
    pub fn fill(&mut self, mut weight: impl FnMut(usize, f64) -> f64) {
        for (node, start) in self.levels[0].iter_mut().zip((0..self.size).step_by(FAN_OUT)) {
            for (leaf, index) in node.0.iter_mut().zip(start..self.size) {
                *leaf = weight(index, *leaf);
            }
        }
        self.sum_upwards(None);
    }

    /// Sets the weight of `indices[k]` to `weight(k)`, in order.
    pub fn set(&mut self, indices: &[i64], mut weight: impl FnMut(usize) -> f64) {
        self.edit(Some(indices), |leaves| {
            for (position, &index) in indices.iter().enumerate() {
                leaves.set(index as usize, weight(position));
            }
        });
    }

    /// Lets `change` set the weights of the `changed` leaves, or of any if that is `None`.
    #[inline]
    pub fn edit(&mut self, changed: Option<&[i64]>, change: impl FnOnce(&mut Leaves)) {
        change(&mut Leaves(&mut self.levels[0]));
        self.sum_upwards(changed);
    }

    fn sum_upwards(&mut self, changed: Option<&[i64]>) {
        for level in 1..self.levels.len() {
            let (lower, upper) = self.levels.split_at_mut(level);
            let (children, parents) = (&lower[level - 1][..], &mut upper[0][..]);
            let mut resum = |node: usize| {
                parents[node / FAN_OUT].0[node % FAN_OUT] = children[node].sum();
            };
            match changed {
                Some(leaves) if 2 * leaves.len() < children.len() => {
                    let shift = level as u32 * FAN_OUT.ilog2();
                    leaves.iter().for_each(|&leaf| resum(leaf as usize >> shift));
                }
                _ => {
                    for (parent, group) in parents.iter_mut().zip(children.chunks(FAN_OUT)) {
                        parent.0.iter_mut().zip(group).for_each(|(sum, child)| *sum = child.sum());
                    }
                }
            }
        }
    }

    /// For each mass in [0, total], the leaf whose span holds it; never a leaf of weight zero.
    ///
    /// The total must be positive. `masses` is used up.
    pub fn find(&self, masses: &mut [f64], leaves: &mut [i64]) {
        leaves.fill(0);
        // Summing and descending are separate short loops, whose rounds the processor overlaps.
        let mut sums = [Ends::default(); 32];
        for level in self.levels.iter().rev() {
            if level.len() <= sums.len().min(masses.len() / 2) {
                sums.iter_mut().zip(level).for_each(|(ends, node)| *ends = node.ends());
                for (mass, node) in masses.iter_mut().zip(leaves.iter_mut()) {
                    descend(&sums[*node as usize], mass, node);
                }
                continue;
            }
            for (masses, nodes) in masses.chunks_mut(sums.len()).zip(leaves.chunks_mut(sums.len()))
            {
                for (ends, &node) in sums.iter_mut().zip(&*nodes) {
                    *ends = level[node as usize].ends();
                }
                for ((ends, mass), node) in sums.iter().zip(masses).zip(nodes) {
                    descend(ends, mass, node);
                }
            }
        }
    }
}
