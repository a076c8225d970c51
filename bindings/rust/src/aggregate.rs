use crate::array::{as_rows, zeros, Untyped};
use crate::error::{check, to_i64, Result};
use crate::{sys, Context, Float, Id, View, ViewMut};
use std::ptr;

/// What becomes of the rows that a column names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reduction {
    /// Their sum.
    #[default]
    Sum = sys::GB_REDUCE_SUM as isize,
    /// Their sum, divided by the number of edges.
    Mean = sys::GB_REDUCE_MEAN as isize,
    /// Their greatest values, or NaN if there is one.
    Max = sys::GB_REDUCE_MAX as isize,
}

/// How to aggregate. The default is a sum without weights.
#[derive(Clone, Default)]
pub struct AggregateOptions<'a> {
    reduce: Reduction,
    weights: Untyped<'a>,
    relu: bool,
    joined: Option<usize>,
}

impl<'a> AggregateOptions<'a> {
    /// Without weights.
    pub fn new(reduce: Reduction) -> Self {
        Self { reduce, ..Default::default() }
    }

    /// A row per edge in CSC order, with a column per head. Heads cut a node's row into equal parts.
    pub fn weights(self, weights: impl Into<View<'a, f32>>) -> Self {
        Self { weights: weights.into().0, ..self }
    }

    /// Reads `x` through a ReLU.
    pub fn relu(self, relu: bool) -> Self {
        Self { relu, ..self }
    }

    /// Gives the result rows of `width`, which is at least twice that of `x`. Row `v` then holds the
    /// reduction, row `v` of `x`, and in any further columns a one and zeros.
    pub fn joined(self, width: usize) -> Self {
        Self { joined: Some(width), ..self }
    }

    fn width<T: Float>(&self, x: &View<'_, T>) -> usize {
        self.joined.unwrap_or(x.shape().1)
    }

    fn raw(&self) -> sys::gb_aggregate_options {
        let (weights, reduce) = (self.weights.raw, self.reduce as i32);
        let (relu, joined) = (self.relu.into(), self.joined.is_some().into());
        sys::gb_aggregate_options { weights, reduce, relu, joined, ..Default::default() }
    }
}

/// The gradients of an aggregation, on the host.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Gradients<T> {
    /// That of `x`, with its rows end to end.
    pub x: Vec<T>,
    /// That of the weights, likewise; empty if there are none.
    pub weights: Vec<f32>,
}

/// The caller's buffers for [`Gradients`]. One that has no buffer is not computed.
#[derive(Default)]
pub struct GradientOutput<'a, T> {
    x: Option<ViewMut<'a, T>>,
    weights: Option<ViewMut<'a, f32>>,
}

impl<'a, T: Float> GradientOutput<'a, T> {
    /// As many elements as `x`.
    pub fn x(self, x: impl Into<ViewMut<'a, T>>) -> Self {
        Self { x: Some(x.into()), ..self }
    }

    /// As many elements as the weights.
    pub fn weights(self, weights: impl Into<ViewMut<'a, f32>>) -> Self {
        Self { weights: Some(weights.into()), ..self }
    }
}

pub(crate) fn shaped_like<T>(out: ViewMut<'_, T>, model: &sys::gb_array) -> sys::gb_array {
    as_rows(out, model.cols, model.rows)
}

/// A row for each column, end to end, which reduces the rows of `x` that the column names, each times
/// its edge's weight. An empty column gives zeros, and `indptr` may cover only a part of the edges.
pub fn aggregate<'a, O: Id, I: Id, T: Float>(
    ctx: &mut Context,
    indptr: impl Into<View<'a, O>>,
    indices: impl Into<View<'a, I>>,
    x: impl Into<View<'a, T>>,
    options: &AggregateOptions<'_>,
) -> Result<Vec<T>> {
    let (indptr, indices, x) = (indptr.into(), indices.into(), x.into());
    let mut rows = zeros(indptr.shape().0.saturating_sub(1), options.width(&x))?;
    aggregate_into(ctx, &indptr, &indices, &x, options, &mut rows)?;
    Ok(rows)
}

/// As [`aggregate`].
pub fn aggregate_into<'a, O: Id, I: Id, T: Float>(
    ctx: &mut Context,
    indptr: impl Into<View<'a, O>>,
    indices: impl Into<View<'a, I>>,
    x: impl Into<View<'a, T>>,
    options: &AggregateOptions<'_>,
    out: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    let (indptr, indices, x) = (indptr.into(), indices.into(), x.into());
    let out = as_rows(out.into(), to_i64(options.width(&x)), indptr.raw().rows - 1);
    // SAFETY: every view is valid for the call, which waits: safe code cannot turn on deferral.
    check(unsafe {
        sys::gb_aggregate(ctx.as_raw(), indptr.raw(), indices.raw(), x.raw(), &options.raw(), &out)
    })
}

/// The gradients of [`aggregate`]'s inputs, given that of its result as rows.
/// Edges that tie for a maximum share its gradient equally.
pub fn aggregate_backward<'a, O: Id, I: Id, T: Float>(
    ctx: &mut Context,
    indptr: impl Into<View<'a, O>>,
    indices: impl Into<View<'a, I>>,
    x: impl Into<View<'a, T>>,
    options: &AggregateOptions<'_>,
    out_grad: impl Into<View<'a, T>>,
) -> Result<Gradients<T>> {
    let (indptr, indices, x, out_grad) = (indptr.into(), indices.into(), x.into(), out_grad.into());
    let weights = &options.weights;
    let mut gradients = Gradients {
        x: zeros(x.shape().0, x.shape().1)?,
        weights: zeros(weights.raw.rows as usize, weights.raw.cols as usize)?,
    };
    let mut out = GradientOutput::default().x(&mut gradients.x);
    if weights.is_present() {
        out = out.weights(&mut gradients.weights);
    }
    aggregate_backward_into(ctx, &indptr, &indices, &x, options, &out_grad, out)?;
    Ok(gradients)
}

/// As [`aggregate_backward`].
pub fn aggregate_backward_into<'a, O: Id, I: Id, T: Float>(
    ctx: &mut Context,
    indptr: impl Into<View<'a, O>>,
    indices: impl Into<View<'a, I>>,
    x: impl Into<View<'a, T>>,
    options: &AggregateOptions<'_>,
    out_grad: impl Into<View<'a, T>>,
    out: GradientOutput<'_, T>,
) -> Result<()> {
    let (indptr, indices, x, out_grad) = (indptr.into(), indices.into(), x.into(), out_grad.into());
    let x_grad = out.x.map(|out| shaped_like(out, x.raw()));
    let weights_grad = out.weights.map(|out| shaped_like(out, &options.weights.raw));
    // SAFETY: every view is valid for the call, which waits.
    check(unsafe {
        sys::gb_aggregate_backward(
            ctx.as_raw(),
            indptr.raw(),
            indices.raw(),
            x.raw(),
            &options.raw(),
            out_grad.raw(),
            x_grad.as_ref().map_or(ptr::null(), |array| array),
            weights_grad.as_ref().map_or(ptr::null(), |array| array),
        )
    })
}

/// The softmax over the edges into each node. `scores` has a row per edge in CSC order and a column per
/// head, and so has the result. Edges that `indptr` does not cover get zeros.
pub fn edge_softmax<'a, O: Id>(
    ctx: &mut Context,
    indptr: impl Into<View<'a, O>>,
    scores: impl Into<View<'a, f32>>,
) -> Result<Vec<f32>> {
    let (indptr, scores) = (indptr.into(), scores.into());
    let mut rows = zeros(scores.shape().0, scores.shape().1)?;
    edge_softmax_into(ctx, &indptr, &scores, &mut rows)?;
    Ok(rows)
}

/// As [`edge_softmax`].
pub fn edge_softmax_into<'a, O: Id>(
    ctx: &mut Context,
    indptr: impl Into<View<'a, O>>,
    scores: impl Into<View<'a, f32>>,
    out: impl Into<ViewMut<'a, f32>>,
) -> Result<()> {
    let (indptr, scores) = (indptr.into(), scores.into());
    let out = shaped_like(out.into(), scores.raw());
    // SAFETY: every view is valid for the call, which waits.
    check(unsafe { sys::gb_edge_softmax(ctx.as_raw(), indptr.raw(), scores.raw(), &out) })
}

/// The gradient of the scores, given [`edge_softmax`]'s result and its gradient, both in rows like theirs.
pub fn edge_softmax_backward<'a, O: Id>(
    ctx: &mut Context,
    indptr: impl Into<View<'a, O>>,
    softmax: impl Into<View<'a, f32>>,
    out_grad: impl Into<View<'a, f32>>,
) -> Result<Vec<f32>> {
    let (indptr, softmax, out_grad) = (indptr.into(), softmax.into(), out_grad.into());
    let mut rows = zeros(softmax.shape().0, softmax.shape().1)?;
    edge_softmax_backward_into(ctx, &indptr, &softmax, &out_grad, &mut rows)?;
    Ok(rows)
}

/// As [`edge_softmax_backward`].
pub fn edge_softmax_backward_into<'a, O: Id>(
    ctx: &mut Context,
    indptr: impl Into<View<'a, O>>,
    softmax: impl Into<View<'a, f32>>,
    out_grad: impl Into<View<'a, f32>>,
    scores_grad: impl Into<ViewMut<'a, f32>>,
) -> Result<()> {
    let (indptr, softmax, out_grad) = (indptr.into(), softmax.into(), out_grad.into());
    let out = shaped_like(scores_grad.into(), softmax.raw());
    // SAFETY: every view is valid for the call, which waits.
    check(unsafe {
        sys::gb_edge_softmax_backward(
            ctx.as_raw(),
            indptr.raw(),
            softmax.raw(),
            out_grad.raw(),
            &out,
        )
    })
}
