#![doc = include_str!("../README.md")]
#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]

mod array;
mod buffer;
mod context;
mod error;
mod graph;
mod handle;
mod knn;
mod loader;
mod sample;
mod source;
mod store;
pub mod sys;

pub use array::{Bf16, Bool, Element, Id, View, ViewMut, F16};
pub use buffer::{DeviceBuffer, OwnedBuffer, PinnedBuffer};
pub use context::{cuda_device_count, Context, Device};
pub use error::{Error, ErrorKind, Result};
pub use graph::{coo_to_csc, indptr_to_coo, Csc, CscOutput, Graph, GraphOptions};
pub use knn::{knn, knn_graph, Index, IvfOptions, Metric, Neighbours, SearchOptions};
pub use loader::{Batch, Exclusion, Feature, Loader, LoaderOptions};
pub use sample::{relabel, Sample, SampleOptions, SampleOutput};
pub use store::{gather, gather_into, save_aligned, Engine, PendingRead, Store, StoreOptions};
