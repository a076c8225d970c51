use crate::array::{provide, trim, zeros, Untyped};
use crate::error::{check, to_i32, Result};
use crate::{sys, Context, Element, Graph, Id, View, ViewMut};
use std::marker::PhantomData;

/// How to sample. The default is uniform, without replacement, in PyG's layout, with seed 0.
#[derive(Clone, Default)]
pub struct SampleOptions<'a> {
    fanouts: Vec<i64>,
    seed: u64,
    replace: bool,
    labor: bool,
    blocks: bool,
    disjoint: bool,
    weights: Untyped<'a>,
    excluded_ids: Untyped<'a>,
    excluded_ends: [Untyped<'a>; 2],
}

impl<'a> SampleOptions<'a> {
    /// The first fanout applies to the seeds, and -1 takes every edge.
    pub fn new(fanouts: &[i64]) -> Self {
        Self { fanouts: fanouts.to_vec(), ..Default::default() }
    }

    /// A sample is a pure function of its inputs and this.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Draws with replacement.
    pub fn replace(self, replace: bool) -> Self {
        Self { replace, ..self }
    }

    /// Draws one number per source, shared by all nodes.
    pub fn labor(self, labor: bool) -> Self {
        Self { labor, ..self }
    }

    /// DGL's layout: each hop expands all nodes so far.
    pub fn blocks(self, blocks: bool) -> Self {
        Self { blocks, ..self }
    }

    /// Grows a tree for each seed.
    pub fn disjoint(self, disjoint: bool) -> Self {
        Self { disjoint, ..self }
    }

    /// One `f32` or `f64` per edge, in CSC order.
    pub fn weights<T: Element>(self, weights: impl Into<View<'a, T>>) -> Self {
        Self { weights: weights.into().0, ..self }
    }

    /// Treats the edges with these ids as absent.
    pub fn exclude_ids<I: Id>(self, ids: impl Into<View<'a, I>>) -> Self {
        Self { excluded_ids: ids.into().0, ..self }
    }

    /// Treats the edges `src[i] -> dst[i]` as absent.
    pub fn exclude_pairs<I: Id>(
        self,
        src: impl Into<View<'a, I>>,
        dst: impl Into<View<'a, I>>,
    ) -> Self {
        Self { excluded_ends: [src.into().0, dst.into().0], ..self }
    }

    pub(crate) fn with_raw<R>(&self, call: impl FnOnce(&sys::gb_sample_options) -> R) -> R {
        let hop = |&fanout: &i64| sys::gb_hop_options {
            fanout,
            method: if self.labor { sys::GB_SAMPLE_LABOR } else { sys::GB_SAMPLE_UNIFORM },
            replace: self.replace.into(),
            weights: self.weights.raw,
            ..Default::default()
        };
        let hops: Vec<_> = self.fanouts.iter().map(hop).collect();
        call(&sys::gb_sample_options {
            hops: hops.as_ptr(),
            num_hops: to_i32(hops.len()),
            layout: if self.blocks { sys::GB_LAYOUT_BLOCKS } else { sys::GB_LAYOUT_FRONTIER },
            seed: self.seed,
            disjoint: self.disjoint.into(),
            exclude_edge_ids: self.excluded_ids.raw,
            exclude_src: self.excluded_ends[0].raw,
            exclude_dst: self.excluded_ends[1].raw,
            ..Default::default()
        })
    }
}

/// A sample on the host. Edges come hop by hop, and within a hop by expanded node.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sample {
    /// The seeds, then the other nodes in order of first appearance.
    pub nodes: Vec<i64>,
    /// Each node's seed in a disjoint sample, and otherwise 0.
    pub trees: Vec<i64>,
    /// Each edge's neighbour, as a place in `nodes`.
    pub sources: Vec<i64>,
    /// Each edge's expanded node, likewise.
    pub destinations: Vec<i64>,
    /// Each edge's id.
    pub edge_ids: Vec<i64>,
    /// For each hop in turn, an offset for each node that it expands and one more, from 0.
    pub indptr: Vec<i64>,
    /// The seeds, then each hop's new nodes.
    pub nodes_per_hop: Vec<i64>,
    /// Each hop's edges.
    pub edges_per_hop: Vec<i64>,
}

/// The caller's buffers for the arrays of a [`Sample`]. A call sets the counts, also when it fails
/// with [`crate::ErrorKind::Capacity`].
pub struct SampleOutput<'a> {
    raw: sys::gb_sample_output,
    per_hop: (Vec<i64>, Vec<i64>),
    borrowed: PhantomData<&'a mut [u8]>,
}

macro_rules! optional_outputs {
    ($($name:ident),*) => {$(
        #[doc = concat!("Room for [`Sample::", stringify!($name), "`].")]
        pub fn $name<I: Id>(mut self, room: impl Into<ViewMut<'a, I>>) -> Self {
            self.raw.$name = room.into().0;
            self
        }
    )*};
}

impl<'a> SampleOutput<'a> {
    /// The two arrays that every sample fills.
    pub fn new<N: Id, S: Id>(
        nodes: impl Into<ViewMut<'a, N>>,
        sources: impl Into<ViewMut<'a, S>>,
    ) -> Self {
        let (nodes, sources) = (nodes.into().0, sources.into().0);
        let raw = sys::gb_sample_output { nodes, sources, ..Default::default() };
        Self { raw, per_hop: Default::default(), borrowed: PhantomData }
    }

    optional_outputs!(trees, destinations, edge_ids, indptr);

    /// The numbers of nodes, edges and offsets.
    pub fn sizes(&self) -> [usize; 3] {
        [self.raw.num_nodes, self.raw.num_edges, self.raw.num_offsets].map(|size| size as usize)
    }

    /// [`Sample::nodes_per_hop`] and [`Sample::edges_per_hop`].
    pub fn per_hop(&self) -> (&[i64], &[i64]) {
        (&self.per_hop.0, &self.per_hop.1)
    }
}

impl Graph<'_> {
    /// Samples around `seeds`.
    pub fn sample<'s, I: Id>(
        &self,
        ctx: &mut Context,
        seeds: impl Into<View<'s, I>>,
        options: &SampleOptions<'_>,
    ) -> Result<Sample> {
        unsafe extern "C" fn allocate(out: *mut sys::gb_sample_output) -> sys::gb_status {
            // SAFETY: the call lends its output, whose data is the `Sample` below.
            let (out, sample) = unsafe { (&mut *out, &mut *(*out).allocate_data.cast::<Sample>()) };
            provide([
                (&mut sample.nodes, &mut out.nodes, out.num_nodes),
                (&mut sample.trees, &mut out.trees, out.num_nodes),
                (&mut sample.sources, &mut out.sources, out.num_edges),
                (&mut sample.destinations, &mut out.destinations, out.num_edges),
                (&mut sample.edge_ids, &mut out.edge_ids, out.num_edges),
                (&mut sample.indptr, &mut out.indptr, out.num_offsets),
            ])
        }
        let mut sample = Sample::default();
        let raw = sys::gb_sample_output {
            allocate: Some(allocate),
            allocate_data: (&mut sample as *mut Sample).cast(),
            ..Default::default()
        };
        let mut out = SampleOutput { raw, per_hop: Default::default(), borrowed: PhantomData };
        self.sample_into(ctx, seeds, options, &mut out)?;
        let [nodes, edges, offsets] = out.sizes();
        for per_node in [&mut sample.nodes, &mut sample.trees] {
            trim(per_node, nodes);
        }
        for per_edge in [&mut sample.sources, &mut sample.destinations, &mut sample.edge_ids] {
            trim(per_edge, edges);
        }
        trim(&mut sample.indptr, offsets);
        (sample.nodes_per_hop, sample.edges_per_hop) = out.per_hop;
        Ok(sample)
    }

    /// As [`Graph::sample`].
    pub fn sample_into<'s, I: Id>(
        &self,
        ctx: &mut Context,
        seeds: impl Into<View<'s, I>>,
        options: &SampleOptions<'_>,
        out: &mut SampleOutput<'_>,
    ) -> Result<()> {
        let (seeds, hops) = (seeds.into(), options.fanouts.len());
        let input = sys::gb_sample_input { seeds: *seeds.raw(), ..Default::default() };
        out.per_hop = (vec![0; hops + 1], vec![0; hops]);
        out.raw.nodes_per_hop = out.per_hop.0.as_mut_ptr();
        out.raw.edges_per_hop = out.per_hop.1.as_mut_ptr();
        // SAFETY: every view is valid for the call, and the counts have an entry for each hop.
        check(options.with_raw(|raw| unsafe {
            sys::gb_sample(ctx.as_raw(), self.handle.pointer, &input, raw, &mut out.raw)
        }))
    }

    /// `count` uniform pairs of nodes, as sources and destinations.
    pub fn negative_sample(
        &self,
        ctx: &mut Context,
        count: usize,
        seed: u64,
        reject_edges: bool,
    ) -> Result<(Vec<i64>, Vec<i64>)> {
        let reject_edges = if reject_edges { sys::GB_YES } else { sys::GB_NO };
        let options = sys::gb_negative_options { seed, reject_edges, ..Default::default() };
        let mut pairs = (zeros(count, 1)?, zeros(count, 1)?);
        let (src, dst) = (ViewMut::from(&mut pairs.0).0, ViewMut::from(&mut pairs.1).0);
        // SAFETY: both views are valid for the call.
        check(unsafe {
            sys::gb_negative_sample(ctx.as_raw(), self.handle.pointer, &options, &src, &dst)
        })?;
        Ok(pairs)
    }
}

/// The seeds as given, then the other distinct ids in order of first appearance; and each id's place.
pub fn relabel<'a, I: Id>(
    ctx: &mut Context,
    seeds: impl Into<View<'a, I>>,
    ids: impl Into<View<'a, I>>,
) -> Result<(Vec<I>, Vec<I>)> {
    let (seeds, ids, mut count) = (seeds.into(), ids.into(), 0);
    let mut nodes = zeros(seeds.shape().0 + ids.shape().0, 1)?;
    let mut local = zeros(ids.shape().0, 1)?;
    let out = (ViewMut::from(&mut nodes).0, ViewMut::from(&mut local).0);
    // SAFETY: every view is valid for the call.
    check(unsafe {
        sys::gb_relabel(ctx.as_raw(), seeds.raw(), ids.raw(), &out.0, &out.1, &mut count)
    })?;
    nodes.truncate(count as usize);
    Ok((nodes, local))
}
