use crate::array::Untyped;
use crate::error::{check, to_i32, to_i64, Error, ErrorKind, Result};
use crate::handle::{self, Handle};
use crate::store::settings;
use crate::{sys, Context, Device, Element, Graph, Id, SampleOptions, Store, View};
use std::{ffi::CStr, os::raw::c_void, ptr, sync::Arc};

/// Rows to fetch for each batch.
#[derive(Clone)]
pub struct Feature {
    store: Option<Arc<Store>>,
    table: Untyped<'static>,
    per_edge: bool,
}

impl Feature {
    /// From a store, by node.
    pub fn store(store: impl Into<Arc<Store>>) -> Self {
        Self { store: Some(store.into()), table: Untyped::default(), per_edge: false }
    }

    /// From memory, by node.
    pub fn table<T: Element>(table: impl Into<View<'static, T>>) -> Self {
        Self { store: None, table: table.into().0, per_edge: false }
    }

    /// By edge id instead.
    pub fn per_edge(self) -> Self {
        Self { per_edge: true, ..self }
    }

    fn raw(&self) -> sys::gb_feature {
        let store = self.store.as_ref().map_or(ptr::null_mut(), |store| store.handle.pointer);
        sys::gb_feature {
            store,
            table: self.table.raw,
            per_edge: self.per_edge.into(),
            ..Default::default()
        }
    }
}

/// Which of its own edges a batch of pairs must not sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Exclusion {
    /// It may sample them.
    None = sys::GB_EXCLUDE_NONE as isize,
    /// The pairs.
    Pairs = sys::GB_EXCLUDE_PAIRS as isize,
    /// The pairs and their reverses.
    PairsAndReverse = sys::GB_EXCLUDE_PAIRS_AND_REVERSE as isize,
}

/// The settings of a [`Loader`].
#[derive(Clone, Default)]
pub struct LoaderOptions {
    raw: sys::gb_loader_options,
    sampling: SampleOptions<'static>,
    features: Vec<Feature>,
    pair_dst: Untyped<'static>,
}

// SAFETY: the pointers in `raw` are null until a call copies the struct.
unsafe impl Send for LoaderOptions {}
// SAFETY: as above.
unsafe impl Sync for LoaderOptions {}

impl LoaderOptions {
    /// The sampling seed also drives shuffling, and must be the same on every rank.
    pub fn new(sampling: SampleOptions<'static>) -> Self {
        Self { sampling, ..Default::default() }
    }

    /// Adds a feature. [`Batch::feature`] numbers them in this order.
    pub fn feature(mut self, feature: Feature) -> Self {
        self.features.push(feature);
        self
    }

    /// Makes the seeds the pairs `seeds[i] -> destinations[i]`.
    pub fn pairs_to<I: Id>(self, destinations: impl Into<View<'static, I>>) -> Self {
        Self { pair_dst: destinations.into().0, ..self }
    }

    settings! {
        /// Where batches are delivered; the host by default.
        device: Device => device.code(),
        /// Makes batches for the host in pinned memory, ready for a copy to this GPU.
        pinned_for: Device => pinned_for.code(),
        /// Reuses a batch's memory only after the work on all of the GPU's streams at its drop, which
        /// must not fall within a graph capture. This needs a driver for CUDA 12.5.
        any_stream: bool => any_stream.into(),
        /// 1,024 by default.
        batch_size: usize => to_i64(batch_size),
        /// On by default.
        shuffle: bool => if shuffle { sys::GB_YES } else { sys::GB_NO },
        /// Drops a short last batch, and evens the ranks by dropping seeds instead of repeating them.
        drop_last: bool => drop_last.into(),
        /// This process's share of the seeds.
        rank: usize => to_i32(rank),
        /// The number of shares.
        world_size: usize => to_i32(world_size),
        /// The batches being made or waiting; 2 by default.
        prefetch: usize => to_i32(prefetch),
        /// Gives all edges among the sampled nodes.
        induced: bool => induced.into(),
        /// Negative pairs for each given pair.
        negatives: f64 => negatives,
        /// Gives each negative the source of a given pair.
        negatives_keep_sources: bool => negatives_keep_sources.into(),
        /// Draws a negative again if it is an edge; on by default.
        reject_edges: bool => if reject_edges { sys::GB_YES } else { sys::GB_NO },
        /// Hides a batch's own edges from it.
        exclude: Exclusion => exclude as i32,
    }
}

/// An iterator over one epoch's minibatches, which it makes ahead on threads of its own.
///
/// Those threads would outlive a borrow if the loader were forgotten, so it shares ownership of all
/// that they read.
pub struct Loader {
    handle: Handle<sys::gb_loader>, // dropped first, which stops the threads
    _graph: Arc<Graph<'static>>,
    _options: LoaderOptions,
}

// SAFETY: a loader serves any one thread at a time.
unsafe impl Send for Loader {}

impl Loader {
    /// Samples on the context's device, and starts epoch 0.
    pub fn new<'s, I: Id>(
        ctx: &mut Context,
        graph: impl Into<Arc<Graph<'static>>>,
        seeds: impl Into<View<'s, I>>,
        options: LoaderOptions,
    ) -> Result<Self> {
        let (graph, seeds) = (graph.into(), seeds.into());
        let features: Vec<_> = options.features.iter().map(Feature::raw).collect();
        let handle = options.sampling.with_raw(|sampling| {
            let raw = sys::gb_loader_options {
                sampling,
                features: features.as_ptr(),
                num_features: to_i32(features.len()),
                pair_dst: options.pair_dst.raw,
                ..options.raw
            };
            // SAFETY: it copies the seeds and the options, and the loader keeps all that it borrows.
            unsafe {
                Handle::new(sys::gb_loader_free, |made| {
                    sys::gb_loader_create(
                        ctx.as_raw(),
                        graph.handle.pointer,
                        seeds.raw(),
                        &raw,
                        made,
                    )
                })
            }
        })?;
        let mut loader = Self { handle, _graph: graph, _options: options };
        loader.start(0, 0)?;
        Ok(loader)
    }

    /// Stops what is running, and starts this epoch at that batch.
    pub fn start(&mut self, epoch: usize, first_batch: usize) -> Result<()> {
        // SAFETY: the handle is live and not shared.
        check(unsafe {
            sys::gb_loader_start(self.handle.pointer, to_i64(epoch), to_i64(first_batch))
        })
    }

    /// Ends the epoch early.
    pub fn stop(&mut self) -> Result<()> {
        // SAFETY: the handle is live and not shared.
        check(unsafe { sys::gb_loader_stop(self.handle.pointer) })
    }

    /// The batches in an epoch, each stage's time, which stage bounds the rate, and in the `from_`
    /// fields the bytes of feature rows by where they were found.
    pub fn stats(&self) -> Result<sys::gb_loader_stats> {
        self.handle.describe(sys::gb_loader_get_stats)
    }

    /// What to change for more speed, in words that later versions may change.
    pub fn advice(&self) -> Result<String> {
        let stats = self.stats()?;
        // SAFETY: the library ends the text with a NUL.
        Ok(unsafe { CStr::from_ptr(stats.advice.as_ptr()) }.to_string_lossy().into_owned())
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        unsafe extern "C" fn release(batch: *mut sys::gb_batch) {
            sys::gb_batch_release(batch, ptr::null_mut());
        }
        // SAFETY: a batch is released once, and null is accepted.
        let handle = unsafe {
            Handle::new(release, |lent| sys::gb_loader_next(self.handle.pointer, -1, lent))
        }?;
        if handle.pointer.is_null() {
            return Ok(None);
        }
        Ok(Some(Batch { info: handle.describe(sys::gb_batch_get_info)?, handle }))
    }
}

/// An error ends the epoch.
impl Iterator for Loader {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().transpose()
    }
}

/// One minibatch on the loader's device. It stays valid after its loader is dropped.
pub struct Batch {
    handle: Handle<sys::gb_batch>,
    info: sys::gb_batch_info,
}

// SAFETY: a lent batch never changes, and any thread may release it.
unsafe impl Send for Batch {}
// SAFETY: as above.
unsafe impl Sync for Batch {}

/// The memory of one array of a batch.
struct Part {
    _handle: Handle<sys::gb_batch_part>,
}

// SAFETY: it can only be released, which any thread may do.
unsafe impl Send for Part {}
// SAFETY: as above.
unsafe impl Sync for Part {}

macro_rules! id_arrays {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        pub fn $name(&self) -> Result<View<'_, i64>> {
            self.typed(stringify!($name), Some(&self.info.$name))
        }
    )*};
}

impl Batch {
    fn typed<T: Element>(&self, name: &str, array: Option<&sys::gb_array>) -> Result<View<'_, T>> {
        match array.filter(|array| array.dtype == T::DTYPE) {
            // SAFETY: the batch's arrays are packed, and valid until it is released.
            Some(array) => Ok(unsafe { View::from_raw(*array) }),
            None => {
                let message = format!("the batch has no {name} of {}", std::any::type_name::<T>());
                Err(Error::new(ErrorKind::Argument, message))
            }
        }
    }

    /// Its epoch, and its number within that.
    pub fn position(&self) -> (usize, usize) {
        (self.info.epoch as usize, self.info.number as usize)
    }

    /// The seeds, then the other nodes, in the type of the graph's indices.
    pub fn nodes<I: Id>(&self) -> Result<View<'_, I>> {
        self.typed("nodes", Some(&self.info.nodes))
    }

    id_arrays! {
        /// Each seed's or pair's position among the loader's.
        input_ids,
        /// Two rows of places in `nodes`: sources, then destinations.
        edges,
        /// Each edge's id.
        edge_ids,
        /// As [`Sample::indptr`](crate::Sample::indptr).
        indptr,
        /// Each node's seed, in a disjoint sample.
        trees,
        /// For pairs: two rows of places in `nodes`, with the negatives last.
        pairs,
    }

    /// The rows of the loader's feature with this number.
    pub fn feature<T: Element>(&self, number: usize) -> Result<View<'_, T>> {
        // SAFETY: the batch owns that many descriptions.
        let features = unsafe { handle::slice(self.info.features, self.info.num_features.into()) };
        self.typed("such feature", features.get(number))
    }

    /// Keeps the rows of one feature without a copy, and gives the rest of the batch back.
    pub fn into_feature<T: Element>(self, number: usize) -> Result<View<'static, T>> {
        unsafe extern "C" fn release(part: *mut sys::gb_batch_part) {
            sys::gb_batch_part_release(part, ptr::null_mut());
        }
        let raw = *self.feature::<T>(number)?.raw();
        // SAFETY: the part owns the array's memory, and no view of the batch outlives this call.
        unsafe {
            let part =
                Handle::new(release, |made| sys::gb_batch_detach(self.handle.pointer, &raw, made))?;
            Ok(View::kept_by(raw, Arc::new(Part { _handle: part })))
        }
    }

    /// The seeds and each hop's new nodes; and each hop's edges, unless they are induced.
    pub fn per_hop(&self) -> (&[i64], &[i64]) {
        let (hops, edges) = (i64::from(self.info.num_hops), self.info.edges_per_hop);
        // SAFETY: the batch owns that many counts.
        unsafe {
            (
                handle::slice(self.info.nodes_per_hop, hops + 1),
                handle::slice(edges, if edges.is_null() { 0 } else { hops }),
            )
        }
    }

    /// Drops it, but lets its memory be reused only after the work now queued on `stream`. A plain
    /// drop does the same for the default stream.
    ///
    /// # Safety
    /// `stream` must be a live `cudaStream_t` on the batch's GPU.
    pub unsafe fn release_after(mut self, stream: *mut c_void) {
        sys::gb_batch_release(std::mem::replace(&mut self.handle.pointer, ptr::null_mut()), stream);
    }
}
