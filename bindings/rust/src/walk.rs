use crate::array::{as_rows, zeros, Untyped};
use crate::error::{check, to_i64, Result};
use crate::{sys, Context, Element, Graph, Id, View, ViewMut};
use std::ptr;

/// How to walk. By default each step is uniform, and the seed is 0.
#[derive(Clone, Default)]
pub struct WalkOptions<'a> {
    steps: usize,
    seed: u64,
    bias: (f64, f64),
    weights: Untyped<'a>,
    edge_ids: bool,
}

impl<'a> WalkOptions<'a> {
    /// Walks of that many steps.
    pub fn new(steps: usize) -> Self {
        Self { steps, ..Default::default() }
    }

    /// The walks are a pure function of the inputs and this.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// node2vec's biases, from 1e-100 to 1e100; 0 stands for 1. The first biased walk sorts a copy of
    /// the columns, which the graph then keeps.
    pub fn bias(self, p: f64, q: f64) -> Self {
        Self { bias: (p, q), ..self }
    }

    /// One `f32` or `f64` per edge, in CSC order.
    pub fn weights<T: Element>(self, weights: impl Into<View<'a, T>>) -> Self {
        Self { weights: weights.into().0, ..self }
    }

    /// Whether [`Graph::random_walk`] fills [`Walks::edge_ids`].
    pub fn edge_ids(self, edge_ids: bool) -> Self {
        Self { edge_ids, ..self }
    }
}

/// Walks on the host, one after another.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Walks {
    /// Each walk's start, and then its node after each step.
    pub nodes: Vec<i64>,
    /// If asked for, the edge of each step, or -1 where the walk stayed.
    pub edge_ids: Vec<i64>,
}

impl Graph<'_> {
    /// A walk from each start. A step goes to an entry of the current node's column, and stays where
    /// it is if there is none of a positive weight.
    pub fn random_walk<'s, I: Id>(
        &self,
        ctx: &mut Context,
        starts: impl Into<View<'s, I>>,
        options: &WalkOptions<'_>,
    ) -> Result<Walks> {
        let starts = starts.into();
        let count = starts.shape().0;
        let mut nodes = zeros(count, options.steps.saturating_add(1))?;
        let mut edge_ids = zeros(count, if options.edge_ids { options.steps } else { 0 })?;
        let taken = options.edge_ids.then(|| ViewMut::from(&mut edge_ids));
        self.random_walk_into(ctx, &starts, options, &mut nodes, taken)?;
        Ok(Walks { nodes, edge_ids })
    }

    /// As [`Graph::random_walk`].
    pub fn random_walk_into<'s, I: Id, O: Id>(
        &self,
        ctx: &mut Context,
        starts: impl Into<View<'s, I>>,
        options: &WalkOptions<'_>,
        nodes: impl Into<ViewMut<'s, O>>,
        edge_ids: Option<ViewMut<'_, O>>,
    ) -> Result<()> {
        let (starts, steps) = (starts.into(), to_i64(options.steps));
        let count = starts.raw().rows;
        let nodes = as_rows(nodes.into(), steps.saturating_add(1), count);
        let edge_ids = edge_ids.map(|out| as_rows(out, steps, count));
        let edge_ids = edge_ids.as_ref().map_or(ptr::null(), |array| array);
        let (seed, (p, q), weights) = (options.seed, options.bias, options.weights.raw);
        let raw = sys::gb_walk_options { seed, p, q, weights, ..Default::default() };
        let graph = self.handle.pointer;
        // SAFETY: every view is valid for the call.
        check(unsafe {
            sys::gb_random_walk(ctx.as_raw(), graph, starts.raw(), &raw, &nodes, edge_ids)
        })
    }
}
