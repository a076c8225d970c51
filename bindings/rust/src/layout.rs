//! C puts the results of all types or relations end to end. This finds each one's part.

use crate::error::{require_below, Result};
use std::ops::Range;

/// As much of a graph as gives its results their layout.
pub(crate) enum Schema {
    /// One type and one relation.
    Plain,
    Typed {
        num_types: usize,
        dst_types: Vec<usize>,
    },
}

impl Schema {
    pub fn num_types(&self) -> usize {
        match self {
            Self::Plain => 1,
            Self::Typed { num_types, .. } => *num_types,
        }
    }

    /// By relation.
    pub fn dst_types(&self) -> &[usize] {
        match self {
            Self::Plain => &[0],
            Self::Typed { dst_types, .. } => dst_types,
        }
    }
}

/// One of a table's `rows` equal rows.
pub(crate) fn row(table: &[i64], rows: usize, number: usize) -> &[i64] {
    let width = table.len() / rows;
    &table[number * width..][..width]
}

/// The sum of each.
pub(crate) fn row_sums(table: &[i64], rows: usize) -> Vec<i64> {
    (0..rows).map(|number| row(table, rows, number).iter().sum()).collect()
}

/// Ranges that follow each other from 0.
pub(crate) struct Parts {
    ranges: Vec<Range<usize>>,
    what: &'static str,
}

impl Parts {
    /// Errors call the parts `what`.
    pub fn of(sizes: &[i64], what: &'static str) -> Self {
        let mut end = 0;
        let next = |&size: &i64| {
            let start = end;
            end += size as usize;
            start..end
        };
        Self { ranges: sizes.iter().map(next).collect(), what }
    }

    pub fn len(&self) -> usize {
        self.ranges.len()
    }

    pub fn get(&self, number: usize) -> Result<Range<usize>> {
        require_below(number, self.len(), self.what)?;
        Ok(self.ranges[number].clone())
    }

    pub fn split(&self, all: Vec<i64>) -> Vec<Vec<i64>> {
        self.ranges.iter().map(|range| all[range.clone()].to_vec()).collect()
    }
}

/// Which of a type's nodes have offsets in each relation into it.
#[derive(Clone, Copy)]
pub(crate) enum Columns {
    /// For each hop, those that it expands.
    Sampled { blocks: bool },
    /// All of them, once.
    Induced,
}

impl Columns {
    fn offsets(self, nodes_per_hop: &[i64]) -> i64 {
        let hops = 0..nodes_per_hop.len() - 1;
        let so_far = |hop: usize| nodes_per_hop[..=hop].iter().sum::<i64>();
        match self {
            Self::Sampled { blocks: false } => hops.map(|hop| nodes_per_hop[hop] + 1).sum(),
            Self::Sampled { blocks: true } => hops.map(|hop| so_far(hop) + 1).sum(),
            Self::Induced => so_far(hops.end) + 1,
        }
    }
}

/// The parts of a sample or a batch.
pub(crate) struct Layout {
    pub nodes: Parts,
    pub edges: Parts,
    pub offsets: Parts,
}

impl Layout {
    pub fn new(schema: &Schema, nodes_per_hop: &[i64], edges: Parts, columns: Columns) -> Self {
        let types = schema.num_types();
        let offsets_into = |&dst: &usize| columns.offsets(row(nodes_per_hop, types, dst));
        let offsets: Vec<_> = schema.dst_types().iter().map(offsets_into).collect();
        let nodes = Parts::of(&row_sums(nodes_per_hop, types), "types");
        Self { nodes, edges, offsets: Parts::of(&offsets, "relations") }
    }
}
