//! Sharing is exact: a read depends on its own path and on nothing else.

use isolab::decider::StateCache;
use isolab::engine::{Engine, Network, Plan};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::*;

/// A segment: its parent among the earlier ones, its tokens, and whether a pass ends before it.
type Node = (Option<Index>, Vec<u32>, bool);

fn forests() -> impl Strategy<Value = Vec<Node>> {
    forests_of(1..24)
}

fn forests_of(segment_tokens: std::ops::Range<usize>) -> impl Strategy<Value = Vec<Node>> {
    let node = (
        prop::option::weighted(0.85, any::<Index>()),
        prop::collection::vec(0..400u32, segment_tokens),
        prop::bool::weighted(0.3),
    );
    prop::collection::vec(node, 1..9)
}

fn plan(forest: &[Node]) -> Plan {
    let (mut plan, mut ids) = (Plan::default(), Vec::new());
    for (parent, tokens, new_pass) in forest {
        if *new_pass {
            plan.end_pass();
        }
        let id = plan.extend(
            parent
                .filter(|_| !ids.is_empty())
                .map(|parent| *parent.get(&ids)),
            tokens,
        );
        plan.read(id);
        ids.push(id);
    }
    plan
}

pub fn alone(engine: &Engine, path: &[u32]) -> Vec<f32> {
    let mut plan = Plan::default();
    let end = plan.extend(None, path);
    plan.read(end);
    engine.run(&plan).unwrap().hidden.remove(0)
}

fn check<S: Strategy>(cases: u32, strategy: S, test: impl Fn(S::Value)) {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&strategy, |value| {
        test(value);
        Ok(())
    });
    outcome.unwrap();
}

fn engines(device: Device) -> Vec<(String, Engine)> {
    let tiny = FAMILIES.map(|family| format!("tiny/{family}"));
    let floats = tiny.iter().flat_map(|model| {
        [
            Precision::F32,
            Precision::Bf16,
            Precision::Int8,
            Precision::W8a8,
        ]
        .map(|p| (model.as_str(), p))
    });
    let packed = [
        ("ternary/unpacked", Precision::Int8),
        ("ternary/pq2_0.gguf", Precision::Native),
        ("ternary/mlx", Precision::Native),
    ];
    let wanted = floats
        .chain(packed)
        .filter(|(_, precision)| device == Device::Cpu || *precision == Precision::F32);
    wanted
        .map(|(model, p)| {
            (
                format!("{model} in {p}"),
                Network::open(&fixture(model))
                    .unwrap()
                    .load(p, device)
                    .unwrap(),
            )
        })
        .collect()
}

#[test]
fn on_the_cpu_every_read_has_the_bits_of_its_path_run_alone_at_any_thread_count() {
    let pools = [1, 2, 3].map(|threads| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
    });
    for (name, engine) in engines(Device::Cpu) {
        check(10, forests(), |forest| {
            let plan = plan(&forest);
            let expected: Vec<_> = pools[0].install(|| {
                plan.read_paths()
                    .map(|path| alone(&engine, &path))
                    .collect()
            });
            for pool in &pools {
                assert!(
                    pool.install(|| engine.run(&plan)).unwrap().hidden == expected,
                    "{name}"
                );
            }
        });
    }
}

/// Attention in integers sums 128 positions at a time, and may take 64 queries at once. These
/// segments cross both edges at all sorts of places, with a window and without.
#[test]
fn long_segments_have_the_bits_of_their_paths_when_attention_is_in_integers() {
    for model in ["tiny/llama", "tiny/gemma3"] {
        let network = Network::open(&fixture(model)).unwrap();
        let engine = network.load(Precision::Int8, Device::Cpu).unwrap();
        check(12, forests_of(1..200), |forest| {
            let plan = plan(&forest);
            let expected = Vec::from_iter(plan.read_paths().map(|path| alone(&engine, &path)));
            assert!(engine.run(&plan).unwrap().hidden == expected, "{model}");
        });
    }
}

#[test]
fn on_the_tensor_path_every_read_is_within_rounding_of_its_path_run_alone() {
    for (name, engine) in engines(TENSORS) {
        let is_within_rounding = |forest: Vec<Node>| {
            let plan = plan(&forest);
            for (row, path) in engine
                .run(&plan)
                .unwrap()
                .hidden
                .iter()
                .zip(plan.read_paths())
            {
                assert!(
                    row.iter()
                        .zip(alone(&engine, &path))
                        .all(|(a, b)| (a - b).abs() < 1e-4),
                    "{name}"
                );
            }
        };
        check(10, forests(), is_within_rounding);
        // Attention takes 256 rows at a time, and in one pass these cross that edge at all sorts of
        // places.
        let in_one_pass = |forest: Vec<Node>| {
            Vec::from_iter(forest.into_iter().map(|node| (node.0, node.1, false)))
        };
        let long =
            forests_of(90..130).prop_filter("too short", |forest| (3..6).contains(&forest.len()));
        check(2, long.prop_map(in_one_pass), is_within_rounding);
    }
}

#[test]
fn a_hidden_row_of_the_wrong_width_is_refused() {
    let engine = Network::open(&fixture("tiny/llama"))
        .unwrap()
        .load(Precision::F32, Device::Cpu)
        .unwrap();
    for row in [&[][..], &[1.0; 41]] {
        let errors = [
            engine.logits(row, &[1]).map(drop),
            engine.vocabulary_logits(&[row]).map(drop),
        ];
        assert!(errors.iter().all(|error| {
            error
                .as_ref()
                .is_err_and(|error| error.to_string().contains("has 40 values"))
        }));
    }
}

#[test]
fn adding_removing_reordering_or_editing_a_branch_leaves_the_others_alone() {
    let engine = Network::open(&fixture("tiny/gemma3"))
        .unwrap()
        .load(Precision::F32, Device::Cpu)
        .unwrap();
    let tokens = || prop::collection::vec(0..400u32, 1..20);
    let cases = (
        forests(),
        prop::collection::vec((any::<Index>(), tokens()), 2..6),
        any::<Index>(),
        tokens(),
    );
    check(40, cases, |(trunk, branches, victim, other_tokens)| {
        let run = |branches: &[(Index, Vec<u32>)]| {
            let (mut plan, mut ids) = (Plan::default(), Vec::new());
            for (parent, tokens, _) in &trunk {
                ids.push(
                    plan.extend(
                        parent
                            .filter(|_| !ids.is_empty())
                            .map(|parent| *parent.get(&ids)),
                        tokens,
                    ),
                );
            }
            for (parent, tokens) in branches {
                let end = plan.extend(Some(*parent.get(&ids)), tokens);
                plan.read(end);
            }
            engine.run(&plan).unwrap().hidden
        };
        let (before, victim) = (run(&branches), victim.index(branches.len()));
        let without = |rows: &[Vec<f32>]| [&rows[..victim], &rows[victim + 1..]].concat();

        let mut changed = branches.clone();
        changed[victim].1 = other_tokens.clone();
        let edited = run(&changed);
        assert_eq!(without(&edited), without(&before));
        assert_eq!(
            edited[victim] == before[victim],
            other_tokens == branches[victim].1
        );
        let spare = changed.remove(victim);
        assert_eq!(run(&changed), without(&before));
        assert_eq!(run(&[&[spare][..], &branches].concat())[1..], before);
        assert!(
            run(&branches.iter().rev().cloned().collect::<Vec<_>>())
                .iter()
                .rev()
                .eq(&before)
        );
    });
}

#[test]
fn a_pass_longer_than_one_block_of_panels_keeps_the_same_bits() {
    let engine = Network::open(&fixture("ternary/pq2_0.gguf"))
        .unwrap()
        .load(Precision::Native, Device::Cpu)
        .unwrap();
    let (mut plan, mut end) = (Plan::default(), None);
    let path: Vec<u32> = (0..1301).map(|i| i * 7 % 400).collect();
    for part in path.chunks(100) {
        end = Some(plan.extend(end, part));
        plan.end_pass();
    }
    plan.read(end.unwrap());
    assert_eq!(engine.run(&plan).unwrap().hidden[0], alone(&engine, &path));
}

#[test]
fn branches_resumed_a_token_at_a_time_keep_the_bits_of_whole_prompts() {
    FAMILIES.into_iter().for_each(resume_a_token_at_a_time);
}

fn resume_a_token_at_a_time(family: &str) {
    let load = || {
        Network::open(&fixture(&format!("tiny/{family}")))
            .unwrap()
            .load(Precision::F32, Device::Cpu)
            .unwrap()
    };
    let (engine, mut paths, mut plan) =
        (load(), [vec![5, 6, 7, 8], vec![5, 6, 9]], Plan::default());
    let mut ends = plan.grow(None, &[&paths[0], &paths[1]]);
    for token in 10..22 {
        for &end in &ends {
            plan.read(end);
            plan.keep(end);
        }
        let output = engine.run(&plan).unwrap();
        plan = Plan::default();
        for (branch, path) in paths.iter_mut().enumerate() {
            assert_eq!(output.hidden[branch], alone(&engine, path));
            let so_far = plan.resume(&output.kept[branch]);
            ends[branch] = plan.extend(Some(so_far), &[token]);
            path.push(token);
        }
        assert_eq!(plan.tokens(), 2);
    }
    assert!(
        load()
            .run(&plan)
            .unwrap_err()
            .to_string()
            .contains("another model")
    );
}

#[test]
fn isolated_topologies_do_not_drift_and_the_others_do() {
    for (family, readout) in FAMILIES
        .iter()
        .flat_map(|family| Readout::ALL.iter().map(move |&readout| (family, readout)))
    {
        let (model, request) = (
            load(&format!("tiny/{family}"), Precision::Native, Device::Cpu),
            request("It is late. "),
        );
        let reference = decide(&model, Topology::Independent, readout, &request);
        let prompts: usize = reference
            .decisions
            .iter()
            .map(|d| d.trace.as_ref().unwrap().prompt_ids.len())
            .sum();
        assert!(
            reference.cost.tokens >= prompts,
            "independent computes every prompt from its first token"
        );
        for topology in SHARING {
            let shared = decide(&model, topology, readout, &request);
            assert_eq!(
                shared.decisions, reference.decisions,
                "{family}, {topology}, {readout}"
            );
            assert!(shared.cost.tokens < reference.cost.tokens);
        }
        for topology in [Topology::Sheet, Topology::SheetBatch, Topology::Chain] {
            assert!(
                drift(&decide(&model, topology, readout, &request), &reference) > 1e-3,
                "{family}, {topology}"
            );
        }
        assert_eq!(
            model
                .noise_floor(&request, &settings(Topology::Tree, readout))
                .unwrap(),
            0.0
        );
    }
}

#[test]
fn a_cached_state_gives_the_same_bits_for_fewer_tokens_and_only_to_its_own_model() {
    ["tiny/gemma3", "tiny/qwen3_5"]
        .into_iter()
        .for_each(ask_twice_with_a_cache);
}

fn ask_twice_with_a_cache(name: &str) {
    let [model, other] = [(); 2].map(|()| load(name, Precision::Native, Device::Cpu));
    for &topology in Topology::ALL {
        let (cache, request) = (
            StateCache::new(1 << 20),
            request("The parcel is late and they are furious."),
        );
        let ask = |model| {
            Local::new(model, settings(topology, Readout::Names))
                .with_cache(&cache)
                .decide(&request)
                .unwrap()
        };
        let (cold, warm) = (ask(&model), ask(&model));
        assert_eq!(warm.decisions, cold.decisions);
        assert_eq!(warm.cost.tokens + warm.cost.cached_tokens, cold.cost.tokens);
        assert_eq!(
            warm.cost.cached_tokens > 0,
            topology != Topology::Independent
        );
        assert_eq!(ask(&other).cost.cached_tokens, 0);
    }
}

#[test]
fn a_full_cache_drops_the_state_that_was_used_longest_ago() {
    let model = load("tiny/llama", Precision::Native, Device::Cpu);
    let hit = |cache: &StateCache, state| {
        Local::new(&model, Settings::default())
            .with_cache(cache)
            .decide(&request(state))
            .unwrap()
            .cost
            .cached_tokens
            > 0
    };
    let roomy = StateCache::new(usize::MAX);
    hit(&roomy, "1");
    let capacity = roomy.bytes() * 5 / 2;
    let cache = StateCache::new(capacity);
    assert_eq!(
        ["1", "2", "1", "3", "1", "2"].map(|state| hit(&cache, state)),
        [false, false, true, false, true, false]
    );
    assert!(cache.bytes() <= capacity);
}
