use crate::array::Untyped;
use crate::buffer::Placement;
use crate::error::{check, require, require_below, Result};
use crate::{sys, Context, Graph, Id, TypedGraph, View};
use std::{collections::BTreeMap, sync::Arc};

/// The times of nodes and edges, for [`Graph::with_time`] and [`TypedGraph::with_time`]. They are
/// `i32` or `i64`, in any one unit.
///
/// An edge's time is the later of its own and its source node's, of those that it has. An edge with
/// neither is seen at all times.
#[derive(Clone, Default)]
pub struct Times<'a> {
    by_type: BTreeMap<usize, Untyped<'a>>,
    by_relation: BTreeMap<usize, Untyped<'a>>,
}

impl<'a> Times<'a> {
    /// One per node of a graph without types, which must not be bipartite.
    pub fn nodes<T: Id>(self, times: impl Into<View<'a, T>>) -> Self {
        self.nodes_of(0, times)
    }

    /// One per edge id of a graph without types.
    pub fn edges<T: Id>(self, times: impl Into<View<'a, T>>) -> Self {
        self.edges_of(0, times)
    }

    /// One per node of this type.
    pub fn nodes_of<T: Id>(mut self, node_type: usize, times: impl Into<View<'a, T>>) -> Self {
        self.by_type.insert(node_type, times.into().0);
        self
    }

    /// One per edge id of this relation.
    pub fn edges_of<T: Id>(mut self, relation: usize, times: impl Into<View<'a, T>>) -> Self {
        self.by_relation.insert(relation, times.into().0);
        self
    }

    fn check(&self, types: usize, relations: usize) -> Result<()> {
        require(self.by_type.len() + self.by_relation.len() > 0, || {
            "no node or edge is given a time".into()
        })?;
        self.by_type.keys().try_for_each(|&number| require_below(number, types, "types"))?;
        self.by_relation
            .keys()
            .try_for_each(|&number| require_below(number, relations, "relations"))
    }

    fn of_edges(&self, relation: usize) -> Untyped<'a> {
        self.by_relation.get(&relation).cloned().unwrap_or_default()
    }

    /// A copy of that type's times, if it has any.
    fn copy_nodes(
        &self,
        ctx: &mut Context,
        node_type: usize,
        placement: Placement,
    ) -> Result<Untyped<'static>> {
        let times = match self.by_type.get(&node_type) {
            Some(times) => &times.raw,
            None => return Ok(Untyped::default()),
        };
        // SAFETY: the view is valid for the call, which fills the copy.
        unsafe {
            let copy = placement.ids(times.dtype, times.rows as usize)?;
            check(sys::gb_copy(ctx.as_raw(), times, &copy.raw))?;
            Ok(copy)
        }
    }
}

impl<'a> Graph<'a> {
    /// The same graph with these times, in place of any that it had. It does not borrow them.
    ///
    /// Each column is put in time order, with ties by edge id. Edges keep their ids, but their
    /// positions may change: see [`Graph::in_csc_order`]. If all columns are in order already, the
    /// two graphs share them. New arrays are on the device of `indices`. In host memory, they are
    /// pinned if the context is a GPU's.
    pub fn with_time(&self, ctx: &mut Context, times: &Times<'_>) -> Result<Self> {
        times.check(1, 1)?;
        let node_times = times.copy_nodes(ctx, 0, self.placement(ctx))?;
        self.retimed(ctx, &times.of_edges(0), &node_times, node_times.clone())
    }

    fn placement(&self, ctx: &Context) -> Placement {
        // An empty `indices` may be anywhere.
        let array = if self.num_edges() > 0 { &self.indices } else { &self.indptr };
        Placement::new(ctx, array.raw.device)
    }

    fn retimed(
        &self,
        ctx: &mut Context,
        by_id: &Untyped<'_>,
        by_source: &Untyped<'_>,
        node_times: Untyped<'a>,
    ) -> Result<Self> {
        let (graph, placement) = (self.handle.pointer, self.placement(ctx));
        let (mut indices, mut options) = (self.indices.clone(), self.options.clone());
        (options.csc_times, options.node_times) = (Untyped::default(), node_times);
        if by_id.is_present() || by_source.is_present() {
            // SAFETY: every view is valid for both calls, which fill each new array once.
            unsafe {
                let room = |dtype| placement.ids(dtype, self.num_edges());
                let (times, mut in_order) = (room(sys::GB_INT64)?, 0);
                let (by_id, by_source) = (by_id.or_null(), by_source.or_null());
                check(sys::gb_edge_times(
                    ctx.as_raw(),
                    graph,
                    by_id,
                    by_source,
                    &times.raw,
                    &mut in_order,
                ))?;
                if in_order != 0 {
                    options.csc_times = times;
                } else {
                    // Without ids, `room` makes i64 for the positions.
                    (indices, options.edge_ids) =
                        (room(indices.raw.dtype)?, room(options.edge_ids.raw.dtype)?);
                    options.csc_times = room(sys::GB_INT64)?;
                    let sorted = [&indices.raw, &options.edge_ids.raw, &options.csc_times.raw];
                    check(sys::gb_sort_by_time(
                        ctx.as_raw(),
                        graph,
                        &times.raw,
                        sorted[0],
                        sorted[1],
                        sorted[2],
                    ))?;
                }
            }
        }
        Self::create(ctx, self.indptr.clone(), indices, options.validate(false))
    }
}

impl TypedGraph<'_> {
    /// As [`Graph::with_time`], for any of the types and relations.
    pub fn with_time(&self, ctx: &mut Context, times: &Times<'_>) -> Result<Self> {
        let (mut types, mut relations) = (self.types().to_vec(), self.relations().to_vec());
        times.check(types.len(), relations.len())?;
        let first = relations.first().map(|relation| relation.graph.placement(ctx));
        let placement = first.unwrap_or_else(|| Placement::new(ctx, ctx.device().code()));
        for (number, own) in types.iter_mut().enumerate() {
            own.times = times.copy_nodes(ctx, number, placement)?;
        }
        // So that times of the wrong length are blamed on their type.
        Self::new(ctx, types.clone(), [])?;
        for (number, own) in relations.iter_mut().enumerate() {
            let (by_id, by_source) = (times.of_edges(number), &types[own.src_type()].times);
            let timed = own.graph.retimed(ctx, &by_id, by_source, Untyped::default());
            own.graph =
                Arc::new(timed.map_err(|error| error.naming(&format!("relation {}", own.name())))?);
        }
        Self::new(ctx, types, relations)
    }
}
