#![doc = include_str!("../README.md")]
#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]

mod array;
mod batch;
mod buffer;
mod context;
mod error;
mod graph;
mod handle;
mod knn;
mod layout;
mod loader;
mod negatives;
mod sample;
mod sample_options;
mod source;
mod store;
pub mod sys;
mod timed;
mod typed;
mod typed_sample;

pub use array::{Bf16, Bool, Element, Id, View, ViewMut, F16};
pub use batch::Batch;
pub use buffer::{DeviceBuffer, OwnedBuffer, PinnedBuffer};
pub use context::{cuda_device_count, Context, Device};
pub use error::{Error, ErrorKind, Result};
pub use graph::{coo_to_csc, indptr_to_coo, Csc, CscOutput, Graph, GraphOptions};
pub use knn::{knn, knn_graph, Index, IvfOptions, Metric, Neighbours, SearchOptions};
pub use loader::{Exclusion, Feature, Loader, LoaderOptions};
pub use negatives::NegativeOptions;
pub use sample::{relabel, Sample, SampleOutput};
pub use sample_options::{RelationOptions, SampleOptions};
pub use store::{gather, gather_into, save_aligned, Engine, PendingRead, Store, StoreOptions};
pub use timed::Times;
pub use typed::{NodeType, Relation, TypedGraph};
pub use typed_sample::{TypedPairs, TypedSample, TypedSeeds};
