//! Node types, relations and time.

mod support;

use gbcore::*;
use support::*;

const PAPER: usize = 0;
const AUTHOR: usize = 1;
const CITES: usize = 0;
const WRITES: usize = 1;
const REV_WRITES: usize = 2;

/// `cites` is 2->0, 1->0 and 3->2, and `writes` is 2->0, 0->0, 0->1 and 1->2.
fn bibliography(ctx: &mut Context) -> Result<TypedGraph<'static>> {
    let mut graph = |sources, indptr: &[i32], indices: &[i32], ids: &[i32]| {
        let options = GraphOptions::default().num_src(sources).edge_ids(resident(ctx, ids)?);
        let (indptr, indices) = (resident(ctx, indptr)?, resident(ctx, indices)?);
        Graph::with_options(ctx, indptr, indices, options)
    };
    let cites = graph(4, &[0, 2, 2, 3, 3], &[2, 1, 3], &[0, 1, 2])?;
    let writes = graph(3, &[0, 2, 3, 4, 4], &[2, 0, 0, 1], &[0, 1, 2, 3])?;
    let rev_writes = graph(4, &[0, 2, 3, 4], &[0, 1, 2, 0], &[1, 2, 3, 0])?;
    let relations = [
        Relation::new(PAPER, "cites", PAPER, cites),
        Relation::new(AUTHOR, "writes", PAPER, writes),
        Relation::new(PAPER, "rev_writes", AUTHOR, rev_writes),
    ];
    TypedGraph::new(ctx, [NodeType::new("paper", 4), NodeType::new("author", 3)], relations)
}

fn papers() -> [TypedSeeds<'static>; 1] {
    [TypedSeeds::new(PAPER, &[1, 0])]
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, words: &str) {
    let error = result.err().unwrap();
    assert!(error.kind() == ErrorKind::Argument && error.to_string().contains(words), "{error}");
}

fn in_order(ctx: &Context, sampling: SampleOptions<'static>) -> LoaderOptions {
    LoaderOptions::new(sampling).shuffle(false).device(ctx.device())
}

#[test]
fn a_typed_sample_matches_the_worked_example() -> Result<()> {
    on_each_back_end(|ctx| {
        let (graph, options) = (bibliography(ctx)?, SampleOptions::new(&[-1, -1]));
        assert_eq!((graph.num_nodes(), graph.num_edges(), graph.is_timed()), (7, 11, false));
        let sample = graph.sample(ctx, &papers(), &options)?;
        assert_eq!(sample.nodes, [&[1, 0, 2, 3][..], &[0, 2, 1]]);
        assert_eq!(sample.sources, [&[2, 0, 3][..], &[0, 1, 0, 2], &[1, 0, 1]]);
        assert_eq!(sample.destinations, [&[1, 1, 2][..], &[0, 1, 1, 2], &[0, 0, 1]]);
        assert_eq!(sample.edge_ids, [&[0, 1, 2][..], &[2, 0, 1, 3], &[1, 2, 0]]);
        assert_eq!(sample.indptr, [&[0, 0, 2, 0, 1][..], &[0, 1, 3, 0, 1], &[0, 0, 2, 3]]);
        assert_eq!(sample.nodes_per_hop, [[2, 1, 1], [0, 2, 1]]);
        assert_eq!(sample.edges_per_hop, [[2, 1], [3, 1], [0, 3]]);

        let (mut nodes, mut sources) = ([0i32; 7], [0i64; 10]);
        let mut out = SampleOutput::new(&mut nodes, &mut sources);
        graph.sample_into(ctx, &papers(), &options, &mut out)?;
        assert_eq!(out.per_hop().1, sample.edges_per_hop.concat());
        assert_eq!(sources[..], sample.sources.concat());

        let blocks = graph.sample(ctx, &papers(), &options.blocks(true))?;
        assert_eq!(
            blocks.indptr,
            [&[0, 0, 2, 0, 0, 2, 3][..], &[0, 1, 3, 0, 1, 3, 4], &[0, 0, 2, 3]]
        );
        Ok(())
    })
}

#[test]
fn each_relation_has_its_own_options() -> Result<()> {
    on_each_back_end(|ctx| {
        let (graph, own) = (bibliography(ctx)?, RelationOptions::default);
        let weights = resident(ctx, &[1.0f32, 0.0, 1.0, 1.0])?;
        let options = SampleOptions::new(&[-1, -1])
            .relation(REV_WRITES, own().exclude_pairs(&[1], &[0]).exclude_ids(&[0]))
            .relation(WRITES, own().weights(weights))
            .relation(CITES, own().fanouts(&[-1, 0]));
        let sample = graph.sample(ctx, &papers(), &options)?;
        assert_eq!(sample.edge_ids, [&[0, 1][..], &[2, 0, 3], &[1]]);
        Ok(())
    })
}

#[test]
fn what_does_not_fit_the_graph_is_refused() -> Result<()> {
    on_each_back_end(|ctx| {
        let (graph, plain) = (bibliography(ctx)?, example(ctx)?);
        let (options, short) =
            (|| SampleOptions::new(&[1, 1]), RelationOptions::default().fanouts(&[1]));
        let mut sample = |options| graph.sample(ctx, &papers(), &options);
        assert_refused(sample(options().relation(WRITES, short.clone())), "has 1 fanouts");
        assert_refused(sample(options().relation(3, short.clone())), "outside the 3 relations");
        assert_refused(sample(options().exclude_ids(&[0])), "in RelationOptions");
        assert_refused(sample(options().labor(true).last(true)), "pick one");
        assert_refused(sample(options().last(true)), "needs a graph with times");
        assert_refused(plain.sample(ctx, &[0], &options().relation(0, short)), "not typed");
        assert_refused(
            graph.sample(ctx, &[TypedSeeds::new(usize::MAX, &[0])], &options()),
            "outside the 2 types",
        );
        assert_refused(graph.subgraph(ctx, [&[0]]), "has 1 lists");
        assert_refused(graph.subgraph(ctx, [&[0, 1], &[2, 2]]), "type author");
        assert_refused(graph.with_time(ctx, &Times::default()), "no node or edge");
        assert_refused(graph.with_time(ctx, &Times::default().nodes_of(2, &[0])), "2 types");
        assert_refused(
            graph.with_time(ctx, &Times::default().nodes_of(AUTHOR, &[0])),
            "type author",
        );
        assert_refused(
            graph.with_time(
                ctx,
                &Times::default().edges_of(WRITES, View::from(&[0; 8]).rows_of(2)?),
            ),
            "relation writes",
        );
        assert_refused(plain.with_time(ctx, &Times::default().edges_of(1, &[0])), "1 relations");
        assert_refused(TypedGraph::new(ctx, [NodeType::new("a\0", 1)], []), "NUL");
        let writes = graph.relations()[WRITES].clone();
        assert_refused(
            TypedGraph::new(ctx, [NodeType::new("paper", 4)], [writes]),
            "relation writes: src_type",
        );
        Ok(())
    })
}

#[test]
fn a_typed_subgraph_has_a_part_for_each_relation() -> Result<()> {
    on_each_back_end(|ctx| {
        let parts = bibliography(ctx)?.subgraph(ctx, [&[1, 0][..], &[0]])?;
        let all = |of: fn(&Csc) -> &Vec<i64>| parts.iter().map(of).collect::<Vec<_>>();
        assert_eq!(all(|csc| &csc.indptr), [&[0, 0, 1][..], &[0, 1, 2], &[0, 2]]);
        assert_eq!(all(|csc| &csc.indices), [&[0][..], &[0, 0], &[1, 0]]);
        assert_eq!(all(|csc| &csc.edge_ids), [&[1][..], &[2, 1], &[1, 2]]);
        Ok(())
    })
}

#[test]
fn a_graph_without_relations_gives_its_seeds() -> Result<()> {
    on_each_back_end(|ctx| {
        let graph = TypedGraph::new(ctx, [NodeType::new("paper", 2)], [])?;
        assert_eq!(graph.subgraph(ctx, [&[1]])?, []);
        let (graph, options) =
            (graph.with_time(ctx, &Times::default().nodes(&[7, 8]))?, SampleOptions::new(&[1]));
        assert_eq!(graph.sample(ctx, &papers(), &options)?.nodes, [[1, 0]]);
        let options = in_order(ctx, options);
        let batch = Loader::from_typed_seeds(ctx, graph, &papers(), options)?.next().unwrap()?;
        assert_eq!(ctx.to_vec(batch.times()?)?, [8, 7]);
        assert_refused(batch.edges_per_hop_of(0), "0 relations");
        Ok(())
    })
}

#[test]
fn a_timed_sample_matches_the_worked_example() -> Result<()> {
    on_each_back_end(|ctx| {
        let (plain, times) = (example(ctx)?, vec![5, 2, 4, 4, 6, 1]);
        let graph = plain.with_time(ctx, &Times::default().edges(&times))?;
        drop((plain, times));
        let options = || SampleOptions::new(&[-1, -1]);
        let mut sample = |options| graph.sample_at(ctx, &[0, 0], &[5, 4], &options);
        let all = sample(options())?;
        assert_eq!((all.nodes, all.trees), (vec![0, 0, 1, 3, 1, 2, 2], vec![0, 1, 0, 0, 1, 0, 1]));
        assert_eq!(all.edge_ids, [1, 0, 1, 2, 3, 2, 3]);
        assert_eq!(sample(SampleOptions::new(&[1, 1]).last(true))?.edge_ids, [0, 1, 3]);
        assert_eq!(sample(options().strict(true))?.edge_ids, [1, 1, 2, 3]);
        assert_eq!(sample(options().window(0))?.edge_ids, [0]);
        let by_id = resident(ctx, &[10, 11, 12, 13, 14, 15])?;
        assert_eq!(graph.in_csc_order(ctx, by_id)?, [11, 10, 12, 13, 15, 14]);
        Ok(())
    })
}

#[test]
fn edges_without_ids_keep_their_positions_as_ids() -> Result<()> {
    on_each_back_end(|ctx| {
        let (indptr, indices) = (resident(ctx, &[0, 2, 2, 2])?, resident(ctx, &[1, 2])?);
        let (plain, by_id) = (Graph::new(ctx, &indptr, &indices)?, resident(ctx, &[10, 11])?);
        let options = SampleOptions::new(&[-1]);
        for (node_times, ordered, seen) in [([5, 3, 9], [10, 11], 1), ([5, 9, 3], [11, 10], 2)] {
            let graph = plain.with_time(ctx, &Times::default().nodes(&node_times))?;
            assert_eq!(graph.in_csc_order(ctx, &by_id)?, ordered);
            assert_eq!(graph.sample(ctx, &[0], &options)?.nodes, [0, seen]);
        }
        let given = GraphOptions::default()
            .csc_times(resident(ctx, &[3, 9])?)
            .node_times(resident(ctx, &[5, 3, 9])?);
        let graph = Graph::with_options(ctx, &indptr, &indices, given)?;
        assert!(graph.is_timed() && !plain.is_timed());
        assert_eq!(graph.sample(ctx, &[0], &options)?.nodes, [0, 1]);
        Ok(())
    })
}

#[test]
fn a_graph_in_host_memory_stays_within_reach_of_the_cpu() -> Result<()> {
    on_each_back_end(|ctx| {
        let (host, on_cpu) = (&mut Context::new(Device::Cpu)?, ctx.device() == Device::Cpu);
        let placed = |values: &[i32]| -> Result<View<'static, i32>> {
            Ok(if on_cpu {
                values.to_vec().into()
            } else {
                PinnedBuffer::from_slice(values)?.into()
            })
        };
        let graph = Graph::new(host, placed(&[0, 2, 2, 2])?, placed(&[1, 2])?)?;
        let graph = graph.with_time(ctx, &Times::default().nodes(&[5, 9, 3]))?;
        for ctx in [ctx, host] {
            assert_eq!(graph.sample(ctx, &[0], &SampleOptions::new(&[-1]))?.nodes, [0, 2]);
        }
        Ok(())
    })
}

#[test]
fn types_and_relations_have_times_of_their_own() -> Result<()> {
    on_each_back_end(|ctx| {
        let times = Times::default().nodes_of(AUTHOR, &[1, 2, 9]).edges_of(CITES, &[7, 3, 0]);
        let (graph, options) =
            (bibliography(ctx)?.with_time(ctx, &times)?, SampleOptions::new(&[-1]));
        let seeds = [TypedSeeds::new(AUTHOR, &[1]), TypedSeeds::new(PAPER, &[0]).times(&[5])];
        let sample = graph.sample(ctx, &seeds, &options)?;
        assert_eq!(sample.edge_ids, [[1], [1], [3]]);
        assert_eq!(sample.trees, [&[1, 1, 0][..], &[0, 1]]);
        let again = graph.with_time(ctx, &Times::default().edges_of(CITES, &[3, 7, 0]))?;
        assert_eq!(again.sample(ctx, &seeds[1..], &options)?.edge_ids, [&[0][..], &[1, 0], &[]]);
        Ok(())
    })
}

#[test]
fn only_one_set_of_nodes_has_loops() -> Result<()> {
    let ctx = &mut Context::new(Device::Cpu)?;
    let square = Graph::from_edges(ctx, &[0], &[1], 2)?;
    let bipartite = Graph::from_bipartite_edges(ctx, &[0], &[1], (2, 2))?;
    assert!(bipartite.is_bipartite() && !square.is_bipartite());
    assert_eq!(bipartite.sample(ctx, &[1, 0], &SampleOptions::new(&[1]))?.nodes, [1, 0, 0]);
    let options = NegativeOptions::default().reject_loops(true);
    assert_eq!(square.negative_sample_with(ctx, 50, &options)?, (vec![1; 50], vec![0; 50]));
    let from_0 = options.sources(&[0; 50]);
    assert_eq!(bipartite.negative_sample_with(ctx, 50, &from_0)?, (vec![0; 50], vec![0; 50]));
    Ok(())
}

#[test]
fn a_typed_batch_has_the_parts_of_its_sample_and_their_features() -> Result<()> {
    on_each_back_end(|ctx| {
        let graph = std::sync::Arc::new(bibliography(ctx)?);
        let seeds = [TypedSeeds::new(AUTHOR, &[1]), TypedSeeds::new(PAPER, &[1, 0])];
        for blocks in [false, true] {
            let sampling = SampleOptions::new(&[-1, -1]).blocks(blocks).disjoint(true);
            let wanted = graph.sample(ctx, &seeds, &sampling)?;
            let options = in_order(ctx, sampling)
                .feature(Feature::table(vec![0i64, 1, 2]).of_type(AUTHOR))
                .feature(Feature::table(vec![0i64, 1, 2, 3]).of_relation(REV_WRITES));
            let batch =
                Loader::from_typed_seeds(ctx, graph.clone(), &seeds, options)?.next().unwrap()?;
            for t in [PAPER, AUTHOR] {
                let nodes = ctx.to_vec(batch.nodes_of::<i32>(t)?)?;
                assert_eq!(Vec::from_iter(nodes.into_iter().map(i64::from)), wanted.nodes[t]);
                assert_eq!(ctx.to_vec(batch.trees_of(t)?)?, wanted.trees[t]);
                assert_eq!(batch.nodes_per_hop_of(t)?, wanted.nodes_per_hop[t]);
            }
            for r in [CITES, WRITES, REV_WRITES] {
                let ends = [&wanted.sources[r][..], &wanted.destinations[r]].concat();
                assert_eq!(batch.edges_of(r)?.shape(), (2, ends.len() / 2));
                assert_eq!(ctx.to_vec(batch.edges_of(r)?)?, ends);
                assert_eq!(ctx.to_vec(batch.edge_ids_of(r)?)?, wanted.edge_ids[r]);
                assert_eq!(ctx.to_vec(batch.indptr_of(r)?)?, wanted.indptr[r]);
                assert_eq!(batch.edges_per_hop_of(r)?, wanted.edges_per_hop[r]);
            }
            assert_eq!(ctx.to_vec(batch.feature::<i64>(0)?)?, wanted.nodes[AUTHOR]);
            assert_eq!(ctx.to_vec(batch.feature::<i64>(1)?)?, wanted.edge_ids[REV_WRITES]);
            assert_eq!(ctx.to_vec(batch.input_ids_of(1)?)?, [0, 1]);
            assert_refused(batch.nodes_of::<i32>(2), "2 types");
            assert_refused(batch.pairs_of(0), "no pairs");
        }
        Ok(())
    })
}

#[test]
fn an_induced_batch_has_offsets_for_all_its_nodes() -> Result<()> {
    on_each_back_end(|ctx| {
        let (graph, options) = (bibliography(ctx)?, in_order(ctx, SampleOptions::new(&[-1])));
        let seeds = [TypedSeeds::new(AUTHOR, &[0])];
        let batch =
            Loader::from_typed_seeds(ctx, graph, &seeds, options.induced(true))?.next().unwrap()?;
        assert_eq!(ctx.to_vec(batch.indptr_of(WRITES)?)?, [0, 1, 2]);
        assert_eq!(ctx.to_vec(batch.edges_of(REV_WRITES)?)?, [0, 1, 0, 0]);
        assert_eq!(batch.edges_per_hop_of(WRITES)?, []);
        Ok(())
    })
}

#[test]
fn typed_pairs_hide_themselves_and_their_reverses() -> Result<()> {
    on_each_back_end(|ctx| {
        let graph = std::sync::Arc::new(bibliography(ctx)?);
        let options = in_order(ctx, SampleOptions::new(&[-1])).exclude(Exclusion::PairsAndReverse);
        let writes = TypedPairs::new(WRITES, &[2, 0], &[0, 1]);
        let guessed = Loader::from_typed_pairs(
            ctx,
            graph.clone(),
            std::slice::from_ref(&writes),
            options.clone(),
        );
        assert_refused(guessed, "relation writes: reverse_relation");
        let pairs = [
            writes.reverse_relation(REV_WRITES),
            TypedPairs::new(CITES, &[1, 2], &[0, 0]).reverse_relation(CITES),
        ];
        let batch = Loader::from_typed_pairs(ctx, graph, &pairs, options)?.next().unwrap()?;
        assert_eq!(ctx.to_vec(batch.pairs_of(0)?)?, [1, 0, 0, 1]);
        assert_eq!(ctx.to_vec(batch.pairs_of(1)?)?, [1, 2, 0, 0]);
        assert_eq!(ctx.to_vec(batch.edge_ids()?)?, [2, 1, 3, 1]);
        Ok(())
    })
}

#[test]
fn a_pairs_time_holds_for_its_ends_and_negatives() -> Result<()> {
    on_each_back_end(|ctx| {
        let options = in_order(ctx, SampleOptions::new(&[-1]).strict(true))
            .negatives(20.0)
            .reject_loops(true);
        let graph = example(ctx)?.with_time(ctx, &Times::default().nodes(&[0, 9, 0, 9, 9, 9]))?;
        let plain = Loader::new(ctx, graph, &[0], options.clone().pairs_to(&[2]).times(&[0]))?;
        let times = Times::default().nodes_of(PAPER, &[0, 9, 0, 9]).edges_of(WRITES, &[9; 4]);
        let (graph, pairs) = (
            bibliography(ctx)?.with_time(ctx, &times)?,
            TypedPairs::new(CITES, &[2], &[0]).times(&[0]),
        );
        let typed = Loader::from_typed_pairs(ctx, graph, &[pairs], options)?;
        // Two nodes exist, and the given pair is their only edge.
        for (mut loader, [src, dst]) in [(plain, [0, 2]), (typed, [2, 0])] {
            let batch = loader.next().unwrap()?;
            let ends = [&[src][..], &[dst; 20], &[dst], &[src; 20]].concat();
            assert_eq!(ctx.to_vec(batch.nodes_of::<i32>(0)?)?, ends);
            assert_eq!(ctx.to_vec(batch.times()?)?, [0; 42]);
            assert_eq!((batch.pairs_of(0)?.shape(), batch.edges_of(0)?.shape()), ((2, 21), (2, 0)));
            assert_eq!(ctx.to_vec(batch.edges_of(0)?)?, []);
        }
        Ok(())
    })
}

#[test]
fn threads_may_share_what_is_typed() {
    fn shared<T: Send + Sync>() {}
    shared::<(TypedGraph, TypedSeeds, TypedPairs, Times, SampleOptions, NegativeOptions)>();
}

#[test]
fn a_relation_may_have_its_own_method() -> Result<()> {
    on_each_back_end(|ctx| {
        let (graph, seeds) = (bibliography(ctx)?, [TypedSeeds::new(PAPER, &[0])]);
        let own = RelationOptions::default();
        let options = SampleOptions::new(&[5]).relation(WRITES, own.clone().replace(true));
        assert_eq!(graph.sample(ctx, &seeds, &options)?.edges_per_hop, [[2], [5], [0]]);

        let times = Times::default().edges_of(WRITES, &[7, 3, 4, 5]);
        let (graph, seeds) = (graph.with_time(ctx, &times)?, [seeds[0].clone().times(&[9])]);
        let newest = SampleOptions::new(&[1]).relation(WRITES, own.method(Method::Last));
        for seed in 0..20 {
            assert_eq!(graph.sample(ctx, &seeds, &newest.clone().seed(seed))?.nodes[AUTHOR], [2]);
        }
        Ok(())
    })
}

#[test]
fn negatives_follow_their_weights() -> Result<()> {
    fn ends(ctx: &mut Context, mut loader: Loader) -> Result<Vec<i32>> {
        let batch = loader.next().unwrap()?;
        let (nodes, places) = (ctx.to_vec(batch.nodes::<i32>()?)?, ctx.to_vec(batch.pairs()?)?);
        Ok(places.iter().map(|&place| nodes[place as usize]).collect())
    }
    let only = |node, count| (0..count).map(|i| f64::from(u8::from(i == node))).collect::<Vec<_>>();
    on_each_back_end(|ctx| {
        let options = in_order(ctx, SampleOptions::new(&[1])).negatives(2.0);
        let pairs = TypedPairs::new(CITES, &[2], &[0]);
        let pairs = pairs.negative_src_weights(only(1, 4)).negative_dst_weights(only(3, 4));
        let graph = bibliography(ctx)?;
        let typed = Loader::from_typed_pairs(ctx, graph, &[pairs], options.clone())?;
        assert_eq!(ends(ctx, typed)?, [2, 1, 1, 0, 3, 3]);

        let options = options.negative_src_weights(only(2, 6)).negative_dst_weights(only(4, 6));
        let graph = example(ctx)?;
        let plain = Loader::new(ctx, graph, &[0], options.pairs_to(&[1]))?;
        assert_eq!(ends(ctx, plain)?, [0, 2, 2, 1, 4, 4]);
        Ok(())
    })
}
