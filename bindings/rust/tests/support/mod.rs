use gbcore::*;
use std::io::Write;

/// Runs a test on the CPU, and on a GPU if there is one.
pub fn on_each_back_end(test: impl Fn(&mut Context) -> Result<()>) -> Result<()> {
    test(&mut Context::new(Device::Cpu)?)?;
    match Context::new(Device::Cuda(0)) {
        Err(error) if std::env::var("GBCORE_REQUIRE_CUDA").as_deref() != Ok("1") => {
            // Written directly, since the harness hides what a passing test prints.
            std::io::stderr().write_all(format!("skipped on CUDA: {error}\n").as_bytes()).unwrap();
            Ok(())
        }
        ctx => test(&mut ctx?),
    }
}

#[allow(dead_code)] // Not every suite uses it.
#[track_caller]
pub fn assert_fails<T>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.err().unwrap();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error}");
}

pub fn resident<T: Element>(ctx: &mut Context, values: &[T]) -> Result<View<'static, T>> {
    Ok(match ctx.device() {
        Device::Cpu => values.to_vec().into(),
        _ => DeviceBuffer::from_slice(ctx, values)?.into(),
    })
}

pub fn example(ctx: &mut Context) -> Result<Graph<'static>> {
    let (indptr, indices) =
        (resident(ctx, &[0, 2, 4, 5, 6, 6, 6])?, resident(ctx, &[3, 1, 0, 2, 0, 4])?);
    let options = GraphOptions::default().edge_ids(resident(ctx, &[0i64, 1, 2, 3, 5, 4])?);
    Graph::with_options(ctx, indptr, indices, options)
}
