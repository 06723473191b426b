//! A recurrent state is continued to the bit, and is held only where a branch can start.

use isolab::engine::{Engine, Network, Plan};

use super::checkpoints::edit_tensors;
use super::forests::alone;
use super::*;

/// Of the tiny model's three delta nets, each of which has 4 memories of 8 by 12 and 3 recent rows
/// of 80.
const STATE_BYTES: usize = 3 * (4 * 8 * 12 + 3 * 80) * 4;
/// Of a token in its two attention layers, each of which has 2 keys and 2 values of 16.
const KV_BYTES: usize = 2 * (4 * 16) * 4;

fn engine() -> Engine {
    Network::open(&fixture("tiny/qwen3_5"))
        .unwrap()
        .load(Precision::F32, Device::Cpu)
        .unwrap()
}

#[test]
fn a_path_has_the_same_bits_however_it_is_cut_even_into_parts_shorter_than_the_convolution() {
    let (engine, path) = (engine(), [11, 22, 33, 44, 55, 66]);
    let expected = alone(&engine, &path);
    // Between two tokens there is nothing, the end of a segment, or the end of a pass.
    for mut cuts in 0..3usize.pow(5) {
        let (mut plan, mut end, mut start) = (Plan::default(), None, 0);
        for place in 1..path.len() {
            if cuts % 3 > 0 {
                end = Some(plan.extend(end, &path[start..place]));
                start = place;
            }
            if cuts % 3 == 2 {
                plan.end_pass();
            }
            cuts /= 3;
        }
        let end = plan.extend(end, &path[start..]);
        plan.read(end);
        assert_eq!(engine.run(&plan).unwrap().hidden[0], expected);
    }
}

#[test]
fn questions_and_passes_add_keys_and_values_but_no_recurrent_states() {
    let engine = engine();
    let held = |questions: usize, in_a_chain: bool| {
        let mut plan = Plan::default();
        let mut parent = plan.extend(None, &[1; 20]);
        plan.end_pass();
        for _ in 0..questions {
            let question = plan.extend(Some(parent), &[2]);
            plan.read(question);
            if in_a_chain {
                plan.end_pass();
                parent = question;
            }
        }
        engine.run(&plan).unwrap().kv_bytes
    };
    for in_a_chain in [false, true] {
        assert!(held(4, in_a_chain) > STATE_BYTES);
        assert!(held(64, in_a_chain) - held(4, in_a_chain) <= 60 * KV_BYTES);
    }
}

#[test]
fn a_kept_state_holds_one_recurrent_state_and_its_parent_can_still_be_continued() {
    let (engine, mut plan) = (engine(), Plan::default());
    let parent = plan.extend(None, &[1, 2, 3]);
    let child = plan.extend(Some(parent), &[4, 5]);
    plan.keep(child);
    plan.keep(parent);
    let kept = engine.run(&plan).unwrap().kept;
    assert_eq!(
        [kept[0].bytes(), kept[1].bytes()],
        [5 * KV_BYTES + STATE_BYTES, 3 * KV_BYTES + STATE_BYTES]
    );

    let mut plan = Plan::default();
    for state in &kept {
        let so_far = plan.resume(state);
        let end = plan.extend(Some(so_far), &[9]);
        plan.read(end);
    }
    assert_eq!(
        engine.run(&plan).unwrap().hidden,
        [
            alone(&engine, &[1, 2, 3, 4, 5, 9]),
            alone(&engine, &[1, 2, 3, 9])
        ]
    );
}

#[test]
fn the_text_model_is_found_beside_an_image_encoder_and_layers_that_predict_further() {
    let folder = edited("qwen3_5", "config.json", |config| {
        let tied = config
            .as_object_mut()
            .unwrap()
            .remove("tie_word_embeddings");
        *config = json!({
            "model_type": "qwen3_5", "architectures": ["Qwen3_5ForConditionalGeneration"],
            "tie_word_embeddings": tied, "text_config": config, "vision_config": {},
        });
    });
    edit_tensors(&folder.path().join("model.safetensors"), |tensors| {
        let other = tensors["model.norm.weight"].clone();
        *tensors = tensors
            .drain()
            .map(|(name, tensor)| (name.replace("model.", "model.language_model."), tensor))
            .collect();
        tensors.extend(
            ["model.visual.merger.norm.weight", "mtp.norm.weight"]
                .map(|name| (name.into(), other.clone())),
        );
    });
    let wrapped = Network::open(folder.path().to_str().unwrap())
        .unwrap()
        .load(Precision::F32, Device::Cpu)
        .unwrap();
    assert_eq!(alone(&wrapped, &[1, 2, 3]), alone(&engine(), &[1, 2, 3]));
}
