//! Aggregation, and the padded batches that it runs on.

mod support;

use gbcore::*;
use support::*;

const INDPTR: [i32; 7] = [0, 2, 4, 5, 6, 6, 6];
const INDICES: [i64; 6] = [3, 1, 0, 2, 0, 4];
const X: [f32; 6] = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0];

fn pairs(values: &[f32]) -> View<'_, f32> {
    View::from(values).rows_of(2).unwrap()
}

#[test]
fn each_reduction_matches_the_worked_example() -> Result<()> {
    on_each_back_end(|ctx| {
        for (reduce, first) in [
            (Reduction::Sum, [4.0, 2.0]),
            (Reduction::Mean, [2.0, 1.0]),
            (Reduction::Max, [3.0, 2.0]),
        ] {
            let x = resident(ctx, &X)?;
            let rows = aggregate(ctx, &INDPTR, &INDICES, x, &AggregateOptions::new(reduce))?;
            assert_eq!(rows, [first[0], first[1], 0.0, 4.0, 0.0, 0.0]);
        }
        let bfloat = |value: f32| Bf16((value.to_bits() >> 16) as u16);
        let (x, mut out) = (X.map(bfloat), [Bf16(1); 2]);
        aggregate_into(ctx, &INDPTR[..3], &INDICES, &x, &AggregateOptions::default(), &mut out)?;
        assert_eq!(out, [4.0, 2.0].map(bfloat));
        Ok(())
    })
}

#[test]
fn each_head_has_its_own_weights_and_gradients() -> Result<()> {
    on_each_back_end(|ctx| {
        let (indptr, indices, x) = (&[0, 2], &[2, 0], pairs(&X));
        let options = AggregateOptions::default().weights(pairs(&[1.0, 2.0, 3.0, 4.0]));
        assert_eq!(aggregate(ctx, indptr, indices, &x, &options)?, [4.0, 14.0]);
        let out_grad = pairs(&[1.0, 10.0]);
        let gradients = aggregate_backward(ctx, indptr, indices, &x, &options, &out_grad)?;
        assert_eq!(gradients.x, [3.0, 40.0, 0.0, 0.0, 1.0, 20.0]);
        assert_eq!(gradients.weights, [4.0, 50.0, 0.0, 10.0]);

        let mut weights_grad = [0.0; 4];
        let out = GradientOutput::default().weights(&mut weights_grad);
        aggregate_backward_into(ctx, indptr, indices, &x, &options, &out_grad, out)?;
        assert_eq!(weights_grad[..], gradients.weights);

        let max = AggregateOptions::new(Reduction::Max);
        let gradients = aggregate_backward(ctx, indptr, indices, &x, &max, &out_grad)?;
        assert_eq!((gradients.x, gradients.weights), (vec![0.0, 0.0, 0.0, 0.0, 1.0, 10.0], vec![]));
        Ok(())
    })
}

#[test]
fn rectified_rows_are_joined_to_their_own() -> Result<()> {
    on_each_back_end(|ctx| {
        let (indptr, indices, x) = (&[0, 2], &[1, 2], &[2.0, -1.0, 3.0f32]);
        let options = AggregateOptions::default().relu(true).joined(4);
        assert_eq!(aggregate(ctx, indptr, indices, x, &options)?, [3.0, 2.0, 1.0, 0.0]);
        let out_grad = View::from(&[5.0, 6.0, 7.0, 8.0]).rows_of(4)?;
        assert_eq!(
            aggregate_backward(ctx, indptr, indices, x, &options, out_grad)?.x,
            [6.0, 0.0, 5.0]
        );
        Ok(())
    })
}

#[test]
fn attention_weighs_all_but_later_loops() -> Result<()> {
    on_each_back_end(|ctx| {
        let (indptr, indices, x) = (&[0, 3], &[0, 1, 0], &[2.0, 6.0f32]);
        let attention = Attention::new(&[1.0, 1.0], 0.5).own_scores(&[-3.0]);
        let attention = attention.factors(&[1.0, 2.0, 9.0]).first_loop_only(true);
        let got = attend(ctx, indptr, indices, x, &attention)?;
        assert_eq!((&got.rows[..], &got.softmax[..]), (&[7.0][..], &[0.5, 0.5, 0.0][..]));
        let back = attend_backward(ctx, indptr, indices, x, &attention, &got.softmax, &[1.0])?;
        assert_eq!(back.x, [0.5, 1.0]);
        assert_eq!((back.source_scores, back.own_scores), (vec![-1.25, 1.25], vec![0.0]));
        let short = attend_into(ctx, indptr, indices, x, &attention, &mut [0.0; 2], &mut [0.0]);
        assert_fails(short, ErrorKind::Argument, "one per edge");
        Ok(())
    })
}

#[test]
fn a_softmax_is_over_each_column_and_head() -> Result<()> {
    on_each_back_end(|ctx| {
        let scores = [7.0, 1.0, 7.0, f32::NEG_INFINITY, 3.0, 3.0, 9.0, 9.0];
        let softmax = edge_softmax(ctx, &[0, 2, 3], pairs(&scores))?;
        assert_eq!(softmax, [0.5, 1.0, 0.5, 0.0, 1.0, 1.0, 0.0, 0.0]);
        let out_grad = [4.0, 1.0, 0.0, 2.0, 3.0, 4.0, 5.0, 6.0];
        let gradient = edge_softmax_backward(ctx, &[0, 2, 3], pairs(&softmax), pairs(&out_grad))?;
        assert_eq!(gradient, [1.0, 0.0, -1.0, 0.0, 0.0, 0.0, 0.0, 0.0]);
        Ok(())
    })
}

#[test]
fn edges_are_grouped_behind_their_loops() -> Result<()> {
    on_each_back_end(|ctx| {
        let (src, dst, options) = (&[3, 1, 0], &[2, 0, 2], GroupOptions::new(4, 3));
        let groups = group_edges(ctx, src, dst, &options.loops(2))?;
        assert_eq!(groups.indptr, [0, 2, 3, 5]);
        assert_eq!(groups.sources, [0, 1, 1, 3, 0]);
        assert_eq!(groups.destinations, [0, 0, 1, 2, 2]);
        assert_eq!(groups.edge_ids, [3, 1, 4, 0, 2]);

        let (mut indptr, mut ids) = ([9i32; 2], [9i64; 3]);
        let out = GroupOutput::new(&mut indptr).edge_ids(&mut ids);
        group_edges_into(ctx, src, dst, &options.sorted(false), out)?;
        assert_eq!((indptr, ids), ([0, 1], [1, 0, 2]));
        assert_fails(
            group_edges(ctx, src, dst, &options.sorted(true)),
            ErrorKind::Argument,
            "dst[1]",
        );
        Ok(())
    })
}

#[test]
fn bad_ids_and_sizes_are_errors() -> Result<()> {
    on_each_back_end(|ctx| {
        let (sum, argument) = (AggregateOptions::default(), ErrorKind::Argument);
        assert_fails(
            aggregate(ctx, &INDPTR, &INDICES, &X[..4], &sum),
            ErrorKind::Range,
            "indices[5]",
        );
        assert_fails(aggregate(ctx, &INDPTR[..0], &INDICES, &X, &sum), argument, "indptr");
        let short = &mut [0.0; 5];
        assert_fails(
            aggregate_into(ctx, &INDPTR, &INDICES, &X, &sum, &mut *short),
            argument,
            "5 rows",
        );
        assert_fails(edge_softmax_into(ctx, &INDPTR, &X, &mut *short), argument, "5 rows");
        let out = GradientOutput::default().weights(short);
        let unweighted = aggregate_backward_into(ctx, &INDPTR, &INDICES, &X, &sum, &X, out);
        assert_fails(unweighted, argument, "no weights");
        assert_eq!(pairs(&X).slice(1..2)?.as_slice(), Some(&X[2..4]));
        assert_fails(pairs(&X).slice(2..4), argument, "2..4");
        Ok(())
    })
}

fn batches(ctx: &mut Context, options: LoaderOptions) -> Result<Vec<Batch>> {
    let (graph, x) = (example(ctx)?, Feature::table(resident(ctx, &X.map(|x| x + 1.0))?));
    let options = options.feature(x).shuffle(false).batch_size(1).device(ctx.device());
    Loader::new(ctx, graph, &[0, 5, 3], options)?.collect()
}

fn two_hops() -> LoaderOptions {
    LoaderOptions::new(SampleOptions::new(&[-1, -1]))
}

fn real<T: Element>(ctx: &mut Context, all: View<T>, mask: View<Bool>) -> Result<Vec<T>> {
    let (all, mask) = (ctx.to_vec(all)?, ctx.to_vec(mask)?);
    assert_eq!(all.len(), mask.len());
    Ok(all.into_iter().zip(mask).filter(|(_, mask)| mask.0 != 0).map(|(kept, _)| kept).collect())
}

#[test]
fn padded_batches_have_one_shape_and_the_same_samples() -> Result<()> {
    on_each_back_end(|ctx| {
        let (plain, padded) = (batches(ctx, two_hops())?, batches(ctx, two_hops().pad(true))?);
        assert_eq!(padded.len(), 3);
        for (plain, batch) in plain.iter().zip(&padded) {
            assert_eq!(batch.per_hop(), padded[0].per_hop());
            let nodes = real(ctx, batch.nodes::<i32>()?, batch.node_mask_of(0)?)?;
            assert_eq!(nodes, ctx.to_vec(plain.nodes::<i32>()?)?);
            let edge_ids = real(ctx, batch.edge_ids()?, batch.edge_mask_of(0)?)?;
            assert_eq!(edge_ids, ctx.to_vec(plain.edge_ids()?)?);
            assert_eq!(batch.indptr_of(0)?.shape(), batch.indptr()?.shape());
            let mut rows = ctx.to_vec(batch.feature::<f32>(0)?)?;
            rows.retain(|&row| row != 0.0);
            assert_eq!(rows, ctx.to_vec(plain.feature::<f32>(0)?)?);
            assert_fails(plain.node_mask(), ErrorKind::Argument, "no node_mask");
        }
        Ok(())
    })
}

#[test]
fn given_shapes_are_used_if_they_have_the_right_lengths() -> Result<()> {
    on_each_back_end(|ctx| {
        let padded = batches(ctx, two_hops().pad_to(&[2, 3, 4], &[5, 6]))?;
        assert_eq!(padded[2].per_hop(), (&[2, 3, 4][..], &[5, 6][..]));
        let induced = batches(ctx, two_hops().pad_to(&[2, 3, 4], &[9]).induced(true))?;
        assert_eq!(induced[2].edge_mask()?.shape(), (9, 1));
        let short = batches(ctx, two_hops().pad_to(&[2, 3, 4], &[9]));
        assert_fails(short, ErrorKind::Argument, "needs (3, 2)");
        Ok(())
    })
}
