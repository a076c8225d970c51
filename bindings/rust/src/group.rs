use crate::array::zeros;
use crate::error::{check, to_i64, Result};
use crate::{sys, Context, Id, View, ViewMut};
use std::{marker::PhantomData, ptr};

/// The nodes that [`group_edges`] joins, and what is known of the edges' order.
#[derive(Clone, Copy, Debug)]
pub struct GroupOptions {
    nodes: (usize, usize),
    loops: usize,
    sorted: sys::gb_choice,
}

impl GroupOptions {
    /// For that many sources and destinations.
    pub fn new(num_src: usize, num_dst: usize) -> Self {
        Self { nodes: (num_src, num_dst), loops: 0, sorted: sys::GB_AUTO }
    }

    /// Starts each of the first `loops` columns with one more edge, from its own node `v`. Its id is
    /// the number of edges plus `v`.
    pub fn loops(self, loops: usize) -> Self {
        Self { loops, ..self }
    }

    /// Whether the destinations never fall, as in a sample; a false `true` is an error. By default the
    /// call looks first.
    pub fn sorted(self, sorted: bool) -> Self {
        Self { sorted: if sorted { sys::GB_YES } else { sys::GB_NO }, ..self }
    }
}

/// Edges in order of destination, on the host.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Groups {
    /// Where each destination's edges start, and where the last's end.
    pub indptr: Vec<i64>,
    /// Each edge's source.
    pub sources: Vec<i64>,
    /// Each edge's destination.
    pub destinations: Vec<i64>,
    /// Each edge's position as it was given.
    pub edge_ids: Vec<i64>,
}

/// The caller's buffers for [`Groups`]. All but `indptr` have an entry for every edge and loop.
pub struct GroupOutput<'a> {
    indptr: sys::gb_array,
    sources: Option<sys::gb_array>,
    destinations: Option<sys::gb_array>,
    edge_ids: Option<sys::gb_array>,
    borrowed: PhantomData<&'a mut [u8]>,
}

impl<'a> GroupOutput<'a> {
    /// `indptr` has one more entry than the columns that are wanted, which may be only the first ones.
    pub fn new<I: Id>(indptr: impl Into<ViewMut<'a, I>>) -> Self {
        let indptr = indptr.into().0;
        Self { indptr, sources: None, destinations: None, edge_ids: None, borrowed: PhantomData }
    }

    /// Room for the sources.
    pub fn sources<I: Id>(self, sources: impl Into<ViewMut<'a, I>>) -> Self {
        Self { sources: Some(sources.into().0), ..self }
    }

    /// Room for the destinations.
    pub fn destinations<I: Id>(self, destinations: impl Into<ViewMut<'a, I>>) -> Self {
        Self { destinations: Some(destinations.into().0), ..self }
    }

    /// Room for the edge ids.
    pub fn edge_ids<I: Id>(self, edge_ids: impl Into<ViewMut<'a, I>>) -> Self {
        Self { edge_ids: Some(edge_ids.into().0), ..self }
    }
}

/// Puts the edges `src[e] -> dst[e]` in order of destination, and otherwise keeps their order. Unlike
/// [`coo_to_csc`](crate::coo_to_csc), it keeps its scratch memory and does not sort what is in order.
pub fn group_edges<'a, I: Id>(
    ctx: &mut Context,
    src: impl Into<View<'a, I>>,
    dst: impl Into<View<'a, I>>,
    options: &GroupOptions,
) -> Result<Groups> {
    let (src, dst) = (src.into(), dst.into());
    let per_edge = || zeros(dst.shape().0.saturating_add(options.loops), 1);
    let mut groups = Groups {
        indptr: zeros(options.nodes.1.saturating_add(1), 1)?,
        sources: per_edge()?,
        destinations: per_edge()?,
        edge_ids: per_edge()?,
    };
    let out = GroupOutput::new(&mut groups.indptr)
        .sources(&mut groups.sources)
        .destinations(&mut groups.destinations)
        .edge_ids(&mut groups.edge_ids);
    group_edges_into(ctx, &src, &dst, options, out)?;
    Ok(groups)
}

/// As [`group_edges`].
pub fn group_edges_into<'a, I: Id>(
    ctx: &mut Context,
    src: impl Into<View<'a, I>>,
    dst: impl Into<View<'a, I>>,
    options: &GroupOptions,
    out: GroupOutput<'_>,
) -> Result<()> {
    let (src, dst) = (src.into(), dst.into());
    let raw = sys::gb_group_options {
        num_src: to_i64(options.nodes.0),
        num_dst: to_i64(options.nodes.1),
        loops: to_i64(options.loops),
        sorted: options.sorted,
        ..Default::default()
    };
    let [sources, destinations, edge_ids] = [&out.sources, &out.destinations, &out.edge_ids]
        .map(|wanted| wanted.as_ref().map_or(ptr::null(), |array| array));
    // SAFETY: every view is valid for the call, which waits: safe code cannot turn on deferral.
    check(unsafe {
        sys::gb_group_edges(
            ctx.as_raw(),
            src.raw(),
            dst.raw(),
            &raw,
            &out.indptr,
            sources,
            destinations,
            edge_ids,
        )
    })
}
