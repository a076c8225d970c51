use crate::array::Untyped;
use crate::error::{to_i32, Result};
use crate::layout::{row, row_sums, Columns, Layout, Parts};
use crate::{sys, Context, Id, Sample, SampleOptions, SampleOutput, TypedGraph, View};

/// Seeds of one type.
#[derive(Clone)]
pub struct TypedSeeds<'a> {
    node_type: usize,
    nodes: Untyped<'a>,
    times: Untyped<'a>,
}

impl<'a> TypedSeeds<'a> {
    /// Nodes may repeat.
    pub fn new<I: Id>(node_type: usize, nodes: impl Into<View<'a, I>>) -> Self {
        Self { node_type, nodes: nodes.into().0, times: Untyped::default() }
    }

    /// For a timed graph: one for each seed, in place of its node's time.
    pub fn times<T: Id>(self, times: impl Into<View<'a, T>>) -> Self {
        Self { times: times.into().0, ..self }
    }

    pub(crate) fn raw(&self) -> sys::gb_typed_seeds {
        let (nodes, times) = (self.nodes.raw, self.times.raw);
        sys::gb_typed_seeds { nodes, times, r#type: to_i32(self.node_type), ..Default::default() }
    }
}

/// Pairs of one relation, for [`Loader::from_typed_pairs`](crate::Loader::from_typed_pairs).
#[derive(Clone)]
pub struct TypedPairs<'a> {
    relation: usize,
    reverse_relation: Option<usize>,
    ends: [Untyped<'a>; 2],
    negative_weights: [Untyped<'a>; 2],
    times: Untyped<'a>,
}

impl<'a> TypedPairs<'a> {
    /// The pairs `src[i] -> dst[i]`.
    pub fn new<I: Id>(
        relation: usize,
        src: impl Into<View<'a, I>>,
        dst: impl Into<View<'a, I>>,
    ) -> Self {
        let ends = [src.into().0, dst.into().0];
        let (negative_weights, times) = Default::default();
        Self { relation, reverse_relation: None, ends, negative_weights, times }
    }

    /// A timed graph needs one for each pair, as in [`LoaderOptions::times`](crate::LoaderOptions::times).
    pub fn times<T: Id>(self, times: impl Into<View<'a, T>>) -> Self {
        Self { times: times.into().0, ..self }
    }

    /// The relation that holds their reverses, which may be their own.
    /// [`Exclusion::PairsAndReverse`](crate::Exclusion::PairsAndReverse) needs it.
    pub fn reverse_relation(self, relation: usize) -> Self {
        Self { reverse_relation: Some(relation), ..self }
    }

    /// Their negatives draw sources in proportion to these, one per node of that type.
    pub fn negative_src_weights(mut self, weights: impl Into<View<'a, f64>>) -> Self {
        self.negative_weights[0] = weights.into().0;
        self
    }

    /// The same for destinations.
    pub fn negative_dst_weights(mut self, weights: impl Into<View<'a, f64>>) -> Self {
        self.negative_weights[1] = weights.into().0;
        self
    }

    pub(crate) fn raw(&self) -> sys::gb_typed_pairs {
        sys::gb_typed_pairs {
            src: self.ends[0].raw,
            dst: self.ends[1].raw,
            times: self.times.raw,
            negative_src_weights: self.negative_weights[0].raw,
            negative_dst_weights: self.negative_weights[1].raw,
            relation: to_i32(self.relation),
            // C refuses -1 where it needs one. A wrong guess would leak the pairs into their batch.
            reverse_relation: self.reverse_relation.map_or(-1, to_i32),
            ..Default::default()
        }
    }
}

/// As a [`Sample`], with a vector for every type or relation, also if it is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TypedSample {
    /// By type: the seeds, then the other nodes by hop, relation and expanded node.
    pub nodes: Vec<Vec<i64>>,
    /// By type: each node's seed in a disjoint or timed sample, counted over all the seeds as given.
    pub trees: Vec<Vec<i64>>,
    /// By relation: each edge's neighbour, as a place in the `nodes` of its type.
    pub sources: Vec<Vec<i64>>,
    /// By relation: each edge's expanded node, likewise.
    pub destinations: Vec<Vec<i64>>,
    /// By relation: each edge's id.
    pub edge_ids: Vec<Vec<i64>>,
    /// By relation: as [`Sample::indptr`].
    pub indptr: Vec<Vec<i64>>,
    /// By type: the seeds, then each hop's new nodes.
    pub nodes_per_hop: Vec<Vec<i64>>,
    /// By relation: each hop's edges.
    pub edges_per_hop: Vec<Vec<i64>>,
}

impl TypedGraph<'_> {
    /// Samples around `seeds`, in which no type comes twice. A type is expanded through the relations
    /// that lead into it. Time works as in [`Graph::sample_at`](crate::Graph::sample_at).
    pub fn sample(
        &self,
        ctx: &mut Context,
        seeds: &[TypedSeeds<'_>],
        options: &SampleOptions<'_>,
    ) -> Result<TypedSample> {
        let all = Sample::collect(|out| self.sample_into(ctx, seeds, options, out))?;
        let (types, relations) = (self.types().len(), self.relations().len());
        let edges = Parts::of(&row_sums(&all.edges_per_hop, relations), "relations");
        let columns = Columns::Sampled { blocks: options.blocks };
        let Layout { nodes, edges, offsets } =
            Layout::new(&self.schema(), &all.nodes_per_hop, edges, columns);
        let rows = |table, count| (0..count).map(|i| row(table, count, i).to_vec()).collect();
        Ok(TypedSample {
            nodes: nodes.split(all.nodes),
            trees: nodes.split(all.trees),
            sources: edges.split(all.sources),
            destinations: edges.split(all.destinations),
            edge_ids: edges.split(all.edge_ids),
            indptr: offsets.split(all.indptr),
            nodes_per_hop: rows(&all.nodes_per_hop, types),
            edges_per_hop: rows(&all.edges_per_hop, relations),
        })
    }

    /// As [`TypedGraph::sample`].
    pub fn sample_into(
        &self,
        ctx: &mut Context,
        seeds: &[TypedSeeds<'_>],
        options: &SampleOptions<'_>,
        out: &mut SampleOutput<'_>,
    ) -> Result<()> {
        let seeds: Vec<_> = seeds.iter().map(TypedSeeds::raw).collect();
        let input = sys::gb_sample_input {
            typed_seeds: seeds.as_ptr(),
            num_typed_seeds: to_i32(seeds.len()),
            ..Default::default()
        };
        // SAFETY: the seeds' views are valid for the call.
        unsafe { out.fill(ctx, &self.handle, &self.schema(), &input, options) }
    }
}
