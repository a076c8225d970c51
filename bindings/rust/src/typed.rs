use crate::array::{zeros, Untyped};
use crate::error::{require, to_i32, to_i64, Error, ErrorKind, Result};
use crate::handle::Handle;
use crate::layout::{Parts, Schema};
use crate::{sys, Context, Csc, CscOutput, Graph, Id, View};
use std::{ffi::CString, sync::Arc};

/// A kind of node in a [`TypedGraph`]. Its nodes are numbered from 0.
#[derive(Clone)]
pub struct NodeType<'a> {
    name: String,
    num_nodes: usize,
    pub(crate) times: Untyped<'a>,
}

impl<'a> NodeType<'a> {
    /// Errors call it by its name.
    pub fn new(name: impl Into<String>, num_nodes: usize) -> Self {
        Self { name: name.into(), num_nodes, times: Untyped::default() }
    }

    /// As [`GraphOptions::node_times`](crate::GraphOptions::node_times). Every relation from this
    /// type must then be timed. [`TypedGraph::with_time`] sees to both.
    pub fn times<T: Id>(self, times: impl Into<View<'a, T>>) -> Self {
        Self { times: times.into().0, ..self }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its nodes.
    pub fn num_nodes(&self) -> usize {
        self.num_nodes
    }
}

/// The edges from one type to another in a [`TypedGraph`]. They have ids of their own.
#[derive(Clone)]
pub struct Relation<'a> {
    src_type: usize,
    name: String,
    dst_type: usize,
    pub(crate) graph: Arc<Graph<'a>>,
}

impl<'a> Relation<'a> {
    /// The graph has as many sources and destinations as those two types have nodes.
    pub fn new(
        src_type: usize,
        name: impl Into<String>,
        dst_type: usize,
        graph: impl Into<Arc<Graph<'a>>>,
    ) -> Self {
        Self { src_type, name: name.into(), dst_type, graph: graph.into() }
    }

    /// The type of its sources.
    pub fn src_type(&self) -> usize {
        self.src_type
    }

    /// Its name, by which errors call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of its destinations.
    pub fn dst_type(&self) -> usize {
        self.dst_type
    }

    /// Its edges, as a graph without types.
    pub fn graph(&self) -> &Arc<Graph<'a>> {
        &self.graph
    }
}

/// A graph of node types and relations. Each is known by its place among those that made the graph.
///
/// It cannot outlive the arrays that its relations borrow:
///
/// ```compile_fail,E0505
/// # use gbcore::*;
/// let mut ctx = Context::new(Device::Cpu).unwrap();
/// let indices = vec![0];
/// let knows = Relation::new(0, "knows", 0, Graph::new(&mut ctx, &[0, 1], &indices).unwrap());
/// let graph = TypedGraph::new(&mut ctx, [NodeType::new("user", 1)], [knows]).unwrap();
/// drop(indices);
/// graph.num_edges();
/// ```
pub struct TypedGraph<'a> {
    pub(crate) handle: Handle<sys::gb_graph>,
    info: sys::gb_graph_info,
    types: Vec<NodeType<'a>>,
    relations: Vec<Relation<'a>>,
}

// SAFETY: a graph never changes, and many threads may read one at once.
unsafe impl Send for TypedGraph<'_> {}
// SAFETY: as above.
unsafe impl Sync for TypedGraph<'_> {}

fn c_names<'n>(names: impl Iterator<Item = &'n str>) -> Result<Vec<CString>> {
    let refused = |name| Error::new(ErrorKind::Argument, format!("the name {name:?} holds a NUL"));
    names.map(|name| CString::new(name).map_err(|_| refused(name))).collect()
}

impl<'a> TypedGraph<'a> {
    /// Takes 1 to 65,536 types, and up to as many relations.
    pub fn new(
        ctx: &mut Context,
        types: impl IntoIterator<Item = NodeType<'a>>,
        relations: impl IntoIterator<Item = Relation<'a>>,
    ) -> Result<Self> {
        let (types, relations) = (Vec::from_iter(types), Vec::from_iter(relations));
        let type_names = c_names(types.iter().map(NodeType::name))?;
        let relation_names = c_names(relations.iter().map(Relation::name))?;
        let raw_type = |(own, name): (&NodeType<'_>, &CString)| sys::gb_node_type {
            name: name.as_ptr(),
            num_nodes: to_i64(own.num_nodes),
            times: own.times.raw,
            ..Default::default()
        };
        let raw_relation = |(own, name): (&Relation<'_>, &CString)| sys::gb_relation {
            name: name.as_ptr(),
            graph: own.graph.handle.pointer,
            src_type: to_i32(own.src_type),
            dst_type: to_i32(own.dst_type),
            ..Default::default()
        };
        let raw_types: Vec<_> = types.iter().zip(&type_names).map(raw_type).collect();
        let raw_relations: Vec<_> =
            relations.iter().zip(&relation_names).map(raw_relation).collect();
        // SAFETY: the names are copied, and the graph keeps the times and arrays that it borrows.
        let handle = unsafe {
            Handle::new(sys::gb_graph_free, |made| {
                sys::gb_graph_create_typed(
                    ctx.as_raw(),
                    raw_types.as_ptr(),
                    to_i32(raw_types.len()),
                    raw_relations.as_ptr(),
                    to_i32(raw_relations.len()),
                    made,
                )
            })
        }?;
        Ok(Self { info: handle.describe(sys::gb_graph_get_info)?, handle, types, relations })
    }

    /// Its types, by number.
    pub fn types(&self) -> &[NodeType<'a>] {
        &self.types
    }

    /// Its relations, by number.
    pub fn relations(&self) -> &[Relation<'a>] {
        &self.relations
    }

    /// The nodes of all types.
    pub fn num_nodes(&self) -> usize {
        self.info.num_dst as usize
    }

    /// The edges of all relations.
    pub fn num_edges(&self) -> usize {
        self.info.num_edges as usize
    }

    /// Whether any node or edge has a time.
    pub fn is_timed(&self) -> bool {
        self.info.timed != 0
    }

    pub(crate) fn schema(&self) -> Schema {
        let dst_types = self.relations.iter().map(Relation::dst_type).collect();
        Schema::Typed { num_types: self.types.len(), dst_types }
    }

    fn one_per_type<'n, I: Id>(
        &self,
        nodes: impl IntoIterator<Item = impl Into<View<'n, I>>>,
    ) -> Result<Vec<View<'n, I>>> {
        let nodes: Vec<_> = nodes.into_iter().map(Into::into).collect();
        let (given, types) = (nodes.len(), self.types.len());
        require(given == types, || {
            format!("nodes has {given} lists, but there are {types} types")
        })?;
        Ok(nodes)
    }

    /// For each relation, the edges with both ends among `nodes`, which has a list of distinct nodes
    /// for each type. Sources become positions in the list of their type.
    pub fn subgraph<'n, I: Id>(
        &self,
        ctx: &mut Context,
        nodes: impl IntoIterator<Item = impl Into<View<'n, I>>>,
    ) -> Result<Vec<Csc>> {
        let nodes = self.one_per_type(nodes)?;
        let offsets: Vec<_> =
            self.relations.iter().map(|own| nodes[own.dst_type].raw().rows + 1).collect();
        let (columns, mut edges) = ((offsets.iter().sum::<i64>() - 1).max(0) as usize, Vec::new());
        let all = Csc::collect(columns, true, |out| {
            edges = self.subgraph_into(ctx, &nodes, out)?;
            Ok(edges.iter().sum::<i64>() as usize)
        })?;
        let edges = Parts::of(&edges, "relations");
        let per_edge = edges.split(all.indices).into_iter().zip(edges.split(all.edge_ids));
        let parts = Parts::of(&offsets, "relations").split(all.indptr).into_iter().zip(per_edge);
        Ok(parts.map(|(indptr, (indices, edge_ids))| Csc { indptr, indices, edge_ids }).collect())
    }

    /// As [`TypedGraph::subgraph`], with the relations' results end to end. Returns each one's number
    /// of edges.
    pub fn subgraph_into<'n, I: Id>(
        &self,
        ctx: &mut Context,
        nodes: impl IntoIterator<Item = impl Into<View<'n, I>>>,
        mut out: CscOutput<'_>,
    ) -> Result<Vec<i64>> {
        let (nodes, mut edges) = (self.one_per_type(nodes)?, zeros(self.relations.len(), 1)?);
        let raw: Vec<_> = nodes.iter().map(|view| *view.raw()).collect();
        // SAFETY: there is a valid view for each type, and room for a count for each relation.
        let status = unsafe {
            sys::gb_typed_subgraph(
                ctx.as_raw(),
                self.handle.pointer,
                raw.as_ptr(),
                &mut out.raw,
                edges.as_mut_ptr(),
            )
        };
        out.filled(status)?;
        Ok(edges)
    }
}
