#![doc = include_str!("../README.md")]
#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]

mod about;
mod aggregate;
mod array;
mod attention;
mod batch;
mod buffer;
mod context;
mod error;
mod graph;
mod group;
mod handle;
mod hooks;
mod knn;
mod layout;
mod loader;
mod negatives;
mod points;
mod sample;
mod sample_options;
mod source;
mod store;
pub mod sys;
mod timed;
mod typed;
mod typed_sample;
mod walk;

pub use about::{cuda_device_info, dtype_name, dtype_size, version, DeviceInfo};
pub use aggregate::{aggregate, aggregate_backward, aggregate_backward_into, aggregate_into};
pub use aggregate::{
    edge_softmax, edge_softmax_backward, edge_softmax_backward_into, edge_softmax_into,
};
pub use aggregate::{AggregateOptions, GradientOutput, Gradients, Reduction};
pub use array::{Bf16, Bool, Element, Float, Id, View, ViewMut, F128, F16};
pub use attention::{attend, attend_backward, attend_backward_into, attend_into};
pub use attention::{Attended, Attention, AttentionGradientOutput, AttentionGradients};
pub use batch::Batch;
pub use buffer::{DeviceBuffer, ManagedBuffer, Memory, OwnedBuffer, PinnedBuffer};
pub use context::{cuda_device_count, Context, ContextStats, Device};
pub use error::{Error, ErrorKind, Result};
pub use graph::{coo_to_csc, indptr_to_coo, indptr_to_labels, Csc, CscOutput, Graph, GraphOptions};
pub use group::{group_edges, group_edges_into, GroupOptions, GroupOutput, Groups};
pub use knn::{
    knn, knn_graph, knn_graph_on_store, knn_in_segments, Index, IvfOptions, Metric, Neighbours,
    SearchOptions,
};
pub use knn::{knn_graph_into, knn_into, Rows, SearchOutput};
pub use loader::{Exclusion, Feature, Loader, LoaderOptions, LoaderStats, Stage};
pub use negatives::NegativeOptions;
pub use points::{farthest_points, farthest_points_into, find_segments, FarthestOptions};
pub use points::{radius, radius_graph, radius_graph_into, radius_into, RadiusOptions, Within};
pub use sample::{relabel, relabel_into, Sample, SampleOutput};
pub use sample_options::{HopOptions, Method, RelationOptions, SampleOptions};
pub use source::Ids;
pub use store::{gather, gather_into, save_aligned, save_aligned_shaped};
pub use store::{Engine, Format, PendingRead, Store, StoreOptions, StoreStats};
pub use timed::Times;
pub use typed::{NodeType, Relation, TypedGraph};
pub use typed_sample::{TypedPairs, TypedSample, TypedSeeds};
pub use walk::{WalkOptions, Walks};
