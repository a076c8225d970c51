use crate::aggregate::shaped_like;
use crate::array::{as_rows, zeros, Untyped};
use crate::error::{check, Result};
use crate::{sys, Context, Float, Id, View, ViewMut};
use std::{marker::PhantomData, ptr};

/// How a graph attention layer weighs edges. An edge's score is the leaky ReLU of the sum of its ends'
/// scores, which have a column per head.
#[derive(Clone)]
pub struct Attention<'a, T> {
    source_scores: Untyped<'a>,
    own_scores: Untyped<'a>,
    factors: Untyped<'a>,
    negative_slope: f32,
    first_loop_only: bool,
    element: PhantomData<T>,
}

impl<'a, T: Float> Attention<'a, T> {
    /// With a row of scores for each row of `x`.
    pub fn new(source_scores: impl Into<View<'a, T>>, negative_slope: f32) -> Self {
        Self {
            source_scores: source_scores.into().0,
            own_scores: Untyped::default(),
            factors: Untyped::default(),
            negative_slope,
            first_loop_only: false,
            element: PhantomData,
        }
    }

    /// A row for each column.
    pub fn own_scores(self, scores: impl Into<View<'a, T>>) -> Self {
        Self { own_scores: scores.into().0, ..self }
    }

    /// A row per edge and a column per head. They multiply the softmax, as dropout does.
    pub fn factors(self, factors: impl Into<View<'a, f32>>) -> Self {
        Self { factors: factors.into().0, ..self }
    }

    /// Gives no weight to an edge from `v` in column `v`, unless it is the column's first. So the loops
    /// that [`group_edges`](crate::group_edges) adds take the place of the graph's own.
    pub fn first_loop_only(self, first_loop_only: bool) -> Self {
        Self { first_loop_only, ..self }
    }

    fn heads(&self) -> i64 {
        self.source_scores.raw.cols
    }

    fn raw(&self) -> sys::gb_attention {
        sys::gb_attention {
            source_scores: self.source_scores.raw,
            own_scores: self.own_scores.raw,
            factors: self.factors.raw,
            negative_slope: self.negative_slope,
            first_loop_only: self.first_loop_only.into(),
            ..Default::default()
        }
    }
}

/// The results of [`attend`], on the host and with their rows end to end.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Attended<T> {
    /// A row for each column.
    pub rows: Vec<T>,
    /// A row per edge and a column per head, which [`attend_backward`] needs.
    pub softmax: Vec<f32>,
}

/// The gradients of [`attend`]'s inputs, likewise.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct AttentionGradients<T> {
    /// That of `x`.
    pub x: Vec<T>,
    /// That of the sources' scores.
    pub source_scores: Vec<T>,
    /// That of the own scores; empty if there are none.
    pub own_scores: Vec<T>,
}

/// The caller's buffers for [`AttentionGradients`], each with as many elements as its input.
pub struct AttentionGradientOutput<'a, T> {
    x: ViewMut<'a, T>,
    source_scores: ViewMut<'a, T>,
    own_scores: Option<ViewMut<'a, T>>,
}

impl<'a, T: Float> AttentionGradientOutput<'a, T> {
    /// Without a gradient of the own scores.
    pub fn new(x: impl Into<ViewMut<'a, T>>, source_scores: impl Into<ViewMut<'a, T>>) -> Self {
        Self { x: x.into(), source_scores: source_scores.into(), own_scores: None }
    }

    /// Room for that.
    pub fn own_scores(self, own_scores: impl Into<ViewMut<'a, T>>) -> Self {
        Self { own_scores: Some(own_scores.into()), ..self }
    }
}

/// For each column, the sum of the rows of `x` that it names, weighted by the softmax of its edges'
/// scores. Heads cut a row of `x` into equal parts.
pub fn attend<'a, O: Id, I: Id, T: Float>(
    ctx: &mut Context,
    indptr: impl Into<View<'a, O>>,
    indices: impl Into<View<'a, I>>,
    x: impl Into<View<'a, T>>,
    attention: &Attention<'_, T>,
) -> Result<Attended<T>> {
    let (indptr, indices, x) = (indptr.into(), indices.into(), x.into());
    let mut rows = zeros(indptr.shape().0.saturating_sub(1), x.shape().1)?;
    let mut softmax = zeros(indices.shape().0, attention.heads() as usize)?;
    attend_into(ctx, &indptr, &indices, &x, attention, &mut softmax, &mut rows)?;
    Ok(Attended { rows, softmax })
}

/// As [`attend`].
pub fn attend_into<'a, O: Id, I: Id, T: Float>(
    ctx: &mut Context,
    indptr: impl Into<View<'a, O>>,
    indices: impl Into<View<'a, I>>,
    x: impl Into<View<'a, T>>,
    attention: &Attention<'_, T>,
    softmax: impl Into<ViewMut<'a, f32>>,
    out: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    let (indptr, indices, x) = (indptr.into(), indices.into(), x.into());
    let softmax = as_rows(softmax.into(), attention.heads(), indices.raw().rows);
    let out = as_rows(out.into(), x.raw().cols, indptr.raw().rows - 1);
    let (ctx, attention) = (ctx.as_raw(), attention.raw());
    // SAFETY: every view is valid for the call, which waits: safe code cannot turn on deferral.
    check(unsafe {
        sys::gb_attend(ctx, indptr.raw(), indices.raw(), x.raw(), &attention, &softmax, &out)
    })
}

/// The gradients of [`attend`]'s inputs, given its softmax and the gradient of its rows, both as rows.
pub fn attend_backward<'a, O: Id, I: Id, T: Float>(
    ctx: &mut Context,
    indptr: impl Into<View<'a, O>>,
    indices: impl Into<View<'a, I>>,
    x: impl Into<View<'a, T>>,
    attention: &Attention<'_, T>,
    softmax: impl Into<View<'a, f32>>,
    out_grad: impl Into<View<'a, T>>,
) -> Result<AttentionGradients<T>> {
    let (indptr, indices, x) = (indptr.into(), indices.into(), x.into());
    let (softmax, out_grad) = (softmax.into(), out_grad.into());
    let like = |raw: &sys::gb_array| zeros(raw.rows as usize, raw.cols as usize);
    let mut gradients = AttentionGradients {
        x: like(x.raw())?,
        source_scores: like(&attention.source_scores.raw)?,
        own_scores: like(&attention.own_scores.raw)?,
    };
    let mut out = AttentionGradientOutput::new(&mut gradients.x, &mut gradients.source_scores);
    if attention.own_scores.is_present() {
        out = out.own_scores(&mut gradients.own_scores);
    }
    attend_backward_into(ctx, &indptr, &indices, &x, attention, &softmax, &out_grad, out)?;
    Ok(gradients)
}

/// As [`attend_backward`].
#[allow(clippy::too_many_arguments)]
pub fn attend_backward_into<'a, O: Id, I: Id, T: Float>(
    ctx: &mut Context,
    indptr: impl Into<View<'a, O>>,
    indices: impl Into<View<'a, I>>,
    x: impl Into<View<'a, T>>,
    attention: &Attention<'_, T>,
    softmax: impl Into<View<'a, f32>>,
    out_grad: impl Into<View<'a, T>>,
    out: AttentionGradientOutput<'_, T>,
) -> Result<()> {
    let (indptr, indices, x) = (indptr.into(), indices.into(), x.into());
    let (softmax, out_grad) = (softmax.into(), out_grad.into());
    let columns = indptr.raw().rows - 1;
    let own_grad = out.own_scores.map(|out| as_rows(out, attention.heads(), columns));
    // SAFETY: every view is valid for the call, which waits.
    check(unsafe {
        sys::gb_attend_backward(
            ctx.as_raw(),
            indptr.raw(),
            indices.raw(),
            x.raw(),
            &attention.raw(),
            softmax.raw(),
            out_grad.raw(),
            &shaped_like(out.x, x.raw()),
            &shaped_like(out.source_scores, &attention.source_scores.raw),
            own_grad.as_ref().map_or(ptr::null(), |array| array),
        )
    })
}
