//! The structs of `sys` are non-exhaustive, so a program can only start from `default()`.

use gbcore::{sys::*, *};
use std::ptr::{null, null_mut};

fn vector(values: &mut [i64]) -> gb_array {
    let mut array = gb_array::default();
    (array.data, array.rows) = (values.as_mut_ptr().cast(), values.len() as i64);
    (array.cols, array.dtype) = (1, GB_INT64);
    array
}

#[test]
fn a_select_fills_the_callers_buffers() {
    let (mut indptr, mut indices, mut nodes) = ([0, 2, 3], [1, 0, 1], [1, 0]);
    let (mut offsets, mut sources) = ([0; 3], [0; 3]);
    let mut out = gb_csc_output::default();
    (out.indptr, out.indices) = (vector(&mut offsets), vector(&mut sources));
    let (mut ctx, mut graph) = (null_mut(), null_mut());
    let (indptr, indices) = (vector(&mut indptr), vector(&mut indices));
    unsafe {
        assert_eq!(gb_context_create(null(), &mut ctx), GB_OK);
        assert_eq!(gb_graph_create(ctx, &indptr, &indices, null(), &mut graph), GB_OK);
        assert_eq!(gb_index_select(ctx, graph, &vector(&mut nodes), null(), &mut out), GB_OK);
        gb_graph_free(graph);
        gb_context_free(ctx);
    }
    let gb_csc_output { num_edges, .. } = out;
    assert_eq!((num_edges, offsets, sources), (3, [0, 1, 3], [1, 1, 0]));
}

#[test]
fn types_keep_their_traits() {
    fn plain<T: Copy + Default + std::fmt::Debug>() {}
    fn moves<T: Send>() {}
    fn shared<T: Send + Sync>() {}
    plain::<gb_csc_output>();
    plain::<gb_sample_output>();
    moves::<(Context, Loader)>();
    shared::<(Graph, Store, Index<f32>, Batch, PendingRead<Vec<u8>>, DeviceBuffer<u8>, Error)>();
    shared::<(SampleOptions, SearchOptions, LoaderOptions, StoreOptions, Sample, Csc)>();
}
