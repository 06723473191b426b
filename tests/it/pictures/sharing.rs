//! Sharing a picture changes no bit, and two pictures never share.

use isolab::decider::{Generate, StateCache};

use super::*;

#[test]
fn every_isolated_topology_gives_the_bits_of_independent_prompts() {
    for name in MODELS {
        for precision in [Precision::F32, Precision::Bf16, Precision::Int8] {
            let model = Checkpoint::open(&fixture(name))
                .unwrap()
                .load(precision, Device::Cpu)
                .unwrap();
            let ask = |topology| {
                Local::new(&model, settings(topology))
                    .decide(&about(&["wide.png", "grey.png"]))
                    .unwrap()
            };
            let reference = scores(&ask(Topology::Independent));
            for &topology in Topology::ALL
                .iter()
                .filter(|topology| topology.is_isolated())
            {
                assert_eq!(
                    scores(&ask(topology)),
                    reference,
                    "{name} {precision} {topology}"
                );
            }
        }
    }
}

#[test]
fn every_topology_sees_the_picture_and_times_its_encoder() {
    for name in MODELS {
        let model = load(name, Device::Cpu);
        for &topology in Topology::ALL {
            let ask = |picture| {
                Local::new(&model, settings(topology))
                    .decide(&about(&[picture]))
                    .unwrap()
            };
            let (one, other) = (ask("grey.png"), ask("transparent.png"));
            assert_eq!(one.cost.tokens, other.cost.tokens);
            assert!(
                scores(&one)
                    .iter()
                    .zip(scores(&other))
                    .all(|(a, b)| *a != b),
                "{name} {topology}"
            );
            assert!(!one.cost.encoder.is_zero());
        }
        let generated = Generate::new(&model, Settings::default()).decide(&about(&["grey.png"]));
        assert!(!generated.unwrap().cost.encoder.is_zero());
    }
}

#[test]
fn a_cache_and_a_batch_tell_apart_pictures_that_have_the_same_ids() {
    for name in MODELS {
        let model = load(name, Device::Cpu);
        let requests = ["grey.png", "transparent.png", "grey.png"].map(|picture| about(&[picture]));
        let plain = Local::new(&model, Settings::default());
        let alone = requests
            .each_ref()
            .map(|request| scores(&plain.decide(request).unwrap()));

        let cache = StateCache::new(usize::MAX);
        let cached = plain.clone().with_cache(&cache);
        let in_turn = requests
            .each_ref()
            .map(|request| cached.decide(request).unwrap());
        assert_eq!(in_turn.each_ref().map(scores), alone);
        assert_eq!(
            in_turn.map(|outcome| outcome.cost.encoder.is_zero()),
            [false, false, true]
        );
        for decider in [&plain, &cached] {
            let together = decider.decide_all(&requests.each_ref()).into_iter();
            assert_eq!(
                Vec::from_iter(together.map(|outcome| scores(&outcome.unwrap()))),
                alone
            );
        }

        // Both sizes make one tile.
        let at = |size| {
            let mut settings = Settings::default();
            settings.image_size = NonZeroU32::new(size);
            scores(
                &Local::new(&model, settings)
                    .with_cache(&cache)
                    .decide(&requests[0])
                    .unwrap(),
            )
        };
        assert_ne!(at(8), at(20));
    }
}

#[test]
fn text_that_spells_a_placeholder_stays_text() {
    for name in MODELS {
        let model = load(name, Device::Cpu);
        let mut wire = row(0);
        wire["state"] = "<image> <start_of_image> <image_soft_token>".into();
        let plain = Request::from_wire(&wire).unwrap();
        let tokens = |request: &Request| {
            Local::new(&model, Settings::default())
                .decide(request)
                .unwrap()
                .cost
                .tokens
        };
        let with_picture = plain
            .clone()
            .with_pictures(vec![picture("grey.png")])
            .unwrap();
        let without_text = tokens(&about(&["grey.png"])) - tokens(&about(&[]));
        assert_eq!(tokens(&with_picture) - tokens(&plain), without_text);
    }
}
