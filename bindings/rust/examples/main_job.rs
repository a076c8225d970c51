//! From some seeds to their neighbourhood, its induced subgraph, and its feature rows from disk.

use gbcore::*;

const NODES: i32 = 100_000;
const COLUMNS: usize = 16;

fn run(ctx: &mut Context, graph: &Graph<'_>, store: &Store) -> Result<()> {
    let seeds: Vec<i64> = (0..1000).map(|i| i * 97).collect();
    let around = graph.index_select(ctx, &seeds)?;
    let (nodes, _) = relabel(ctx, &seeds, &around.indices)?;
    let within = graph.subgraph(ctx, &nodes)?;
    let rows: Vec<f32> = store.read(ctx, &nodes)?;

    assert!(within.indices.len() >= around.indices.len());
    assert!(rows.chunks(COLUMNS).zip(&nodes).all(|(row, &node)| row == [node as f32; COLUMNS]));
    println!("{:?}: {} nodes, {} edges", ctx.device(), nodes.len(), within.indices.len());
    Ok(())
}

fn main() -> Result<()> {
    let indptr: Vec<i32> = (0..=NODES).map(|node| 4 * node).collect();
    let indices: Vec<i32> = (0..4 * NODES).map(|edge| (edge * 31 + 7) % NODES).collect();
    let features: Vec<f32> = (0..NODES).flat_map(|node| [node as f32; COLUMNS]).collect();
    let path = std::env::temp_dir().join(format!("gbcore-example-{}.npy", std::process::id()));
    save_aligned(&path, View::from(&features).rows_of(COLUMNS)?)?;
    let store = Store::open(&path)?;
    std::fs::remove_file(&path).expect("the file was just written");

    let mut ctx = Context::new(Device::Cpu)?;
    let graph = Graph::new(&mut ctx, &indptr, &indices)?;
    run(&mut ctx, &graph, &store)?;
    if cuda_device_count().is_ok() {
        let mut ctx = Context::new(Device::Cuda(0))?;
        let indptr = DeviceBuffer::from_slice(&mut ctx, &indptr)?;
        let graph = Graph::new(&mut ctx, indptr, PinnedBuffer::from_slice(&indices)?)?;
        run(&mut ctx, &graph, &store)?;
    }
    Ok(())
}

#[test]
fn the_example_runs() -> Result<()> {
    main()
}
