//! Requests that share passes get the answers that they would get alone.

use std::num::NonZeroUsize;

use isolab::Error;
use isolab::decider::{Checkpoint, Decider, Local, Model, Settings, StateCache};
use isolab::decision::Request;
use isolab::engine::{Device, Precision};
use isolab::topology::Topology;
use serde_json::json;

use super::{MODEL, noul, one, ticket};

fn load(family: &str, precision: Precision) -> Model {
    Checkpoint::open(&MODEL.replace("llama", family))
        .unwrap()
        .load(precision, Device::Cpu)
        .unwrap()
}

fn requests(states: &[&str]) -> Vec<Request> {
    states
        .iter()
        .map(|&state| Request::from_wire(&ticket(state)).unwrap())
        .collect()
}

#[test]
fn a_batch_gives_the_bits_of_lone_requests_in_every_topology_with_fresh_repeated_and_cached_states()
{
    let mut requests = requests(&[
        "An oak by the gate.",
        "An elm.",
        "An oak by the gate.",
        "",
        "An elm.",
    ]);
    requests.insert(2, Request::from_wire(&one(noul("Is it old?"))).unwrap());
    let all: Vec<&Request> = requests.iter().collect();
    for (family, precision, layer) in [("llama", Precision::Int8, 0), ("gemma3", Precision::F32, 2)]
    {
        let model = load(family, precision);
        for &topology in Topology::ALL {
            let mut settings = Settings::default();
            (settings.topology, settings.layer, settings.hidden) =
                (topology, NonZeroUsize::new(layer), true);
            let (alone, cache) = (
                Local::new(&model, settings.clone()),
                StateCache::new(1 << 30),
            );
            let together = Local::new(&model, settings).with_cache(&cache);
            together.decide(all[1]).unwrap();
            for (request, outcome) in all.iter().zip(together.decide_all(&all)) {
                let (alone, outcome) = (alone.decide(request).unwrap(), outcome.unwrap());
                assert_eq!(outcome.decisions, alone.decisions, "{family} {topology}");
                assert_eq!(
                    outcome.cost.tokens + outcome.cost.cached_tokens,
                    alone.cost.tokens
                );
            }
            let again = together.decide(all[2]).unwrap();
            assert_eq!(
                again.decisions,
                alone.decide(all[2]).unwrap().decisions,
                "{family} {topology}"
            );
            assert_eq!(
                again.cost.cached_tokens > 0,
                topology != Topology::Independent
            );
        }
    }
}

#[test]
fn a_batch_is_one_pass_that_computes_a_repeated_state_once() {
    let (model, requests) = (
        load("llama", Precision::F32),
        requests(&["An oak.", "An elm.", "An oak."]),
    );
    let local = Local::new(&model, Settings::default());
    let outcomes = local.decide_all(&requests.iter().collect::<Vec<_>>());
    let costs: Vec<_> = outcomes
        .into_iter()
        .map(|outcome| outcome.unwrap().cost)
        .collect();
    assert_eq!(
        costs
            .iter()
            .map(|cost| cost.cached_tokens > 0)
            .collect::<Vec<_>>(),
        [false, false, true]
    );
    // A single pass holds one layer's keys and values, 2 x 2 heads x 10 floats, for all its tokens
    // at once.
    assert_eq!(
        costs[0].kv_bytes,
        160 * costs.iter().map(|cost| cost.tokens).sum::<usize>()
    );
}

#[test]
fn a_request_that_cannot_be_answered_fails_alone() {
    let model = load("llama", Precision::F32);
    let mut settings = Settings::default();
    settings.readout = "letters".parse().unwrap();
    let local = Local::new(&model, settings);
    let unlettered =
        Request::from_wire(&one(json!({"type": "score", "criteria": vec!["x"; 27]}))).unwrap();
    let requests = requests(&["An oak.", &"7 ".repeat(9000), "An elm."]);
    for bad in [&unlettered, &requests[1]] {
        let outcomes = local.decide_all(&[&requests[0], bad, &requests[2]]);
        assert!(matches!(
            outcomes[1],
            Err(Error::Request(_) | Error::TooLong { .. })
        ));
        for place in [0, 2] {
            assert_eq!(
                outcomes[place].as_ref().unwrap().decisions,
                local.decide(&requests[place]).unwrap().decisions
            );
        }
    }
}
