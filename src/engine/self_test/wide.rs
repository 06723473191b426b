//! A random model whose heads have a real size, so that a device takes the kernels that real models
//! do. It is held to f32 on another path, which the tiny models hold to transformers.

use std::sync::LazyLock;

use half::bf16;
use indexmap::IndexMap;
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::json;

use crate::Result;
use crate::engine::{Device, Engine, Network, Plan, Precision};
use crate::hub::ModelFolder;

const WIDTH: usize = 256;
const KEY_WIDTH: usize = 128;
const VOCABULARY: usize = 64;
const LAYERS: usize = 2;
pub const HEAD_SIZES: [usize; 2] = [64, 128];
/// Each state's tokens, and those of its branches. They end inside blocks of keys, one state is
/// shorter than a block, neither sees the other's blocks, and together they fill more than a chunk.
const TREES: [(usize, [usize; 2]); 2] = [(45, [1, 150]), (9, [24, 41])];

type File = (&'static str, &'static [u8]);

static WEIGHTS: LazyLock<Vec<u8>> = LazyLock::new(weights);
static CONFIGS: LazyLock<[String; 2]> = LazyLock::new(|| HEAD_SIZES.map(config));
static FOLDERS: LazyLock<[[File; 2]; 2]> = LazyLock::new(|| {
    let files = |config: &'static String| {
        [
            ("config.json", config.as_bytes()),
            ("model.safetensors", &WEIGHTS[..]),
        ]
    };
    CONFIGS.each_ref().map(files)
});

/// The largest relative error in each precision, and whether sharing changed no bit in any.
pub fn run(device: Device, other_path: Device) -> Result<(IndexMap<String, f64>, bool)> {
    let (mut errors, mut is_exact) = (IndexMap::new(), true);
    for network in networks()? {
        let expected = alone(&network.load(Precision::F32, other_path)?)?;
        for precision in [Precision::F32, Precision::Bf16, Precision::Int8] {
            let engine = network.load(precision, device)?;
            let ways = [
                alone(&engine)?,
                engine.run(&forest(false))?.hidden,
                engine.run(&forest(true))?.hidden,
            ];
            is_exact &= ways.iter().all(|rows| *rows == ways[0]);
            let largest: &mut f64 = errors.entry(precision.to_string()).or_default();
            for (row, expected) in ways.iter().flat_map(|rows| rows.iter().zip(&expected)) {
                *largest = largest.max(relative_error(row, expected));
            }
        }
    }
    Ok((errors, is_exact))
}

pub fn networks() -> Result<Vec<Network>> {
    let folders = FOLDERS.iter().map(|files| ModelFolder::BuiltIn(files));
    folders.map(Network::from_folder).collect()
}

fn forest(in_two_passes: bool) -> Plan {
    let tokens =
        |count: usize| Vec::from_iter((0..count).map(|at| ((at * at + count) % VOCABULARY) as u32));
    let mut plan = Plan::default();
    let states = TREES.map(|(count, _)| plan.extend(None, &tokens(count)));
    if in_two_passes {
        plan.end_pass();
    }
    for (state, (_, branches)) in states.into_iter().zip(TREES) {
        for count in branches {
            let end = plan.extend(Some(state), &tokens(count));
            plan.read(end);
        }
    }
    plan
}

/// The row of each of the forest's paths, from a pass of its own.
fn alone(engine: &Engine) -> Result<Vec<Vec<f32>>> {
    let row = |path: Vec<u32>| {
        let mut plan = Plan::default();
        let end = plan.extend(None, &path);
        plan.read(end);
        Ok(engine.run(&plan)?.hidden.remove(0))
    };
    forest(false).read_paths().map(row).collect()
}

fn relative_error(row: &[f32], expected: &[f32]) -> f64 {
    let errors: f32 = row.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
    let sizes: f32 = expected.iter().map(|value| value.powi(2)).sum();
    let error = f64::from(errors / sizes).sqrt();
    if error.is_finite() { error } else { f64::MAX }
}

fn config(head_size: usize) -> String {
    json!({
        "model_type": "llama",
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": WIDTH / head_size,
        "num_key_value_heads": KEY_WIDTH / head_size,
        "vocab_size": VOCABULARY,
        "max_position_embeddings": 256,
        "rms_norm_eps": 1e-5,
        "rope_theta": 10_000,
        "tie_word_embeddings": true,
    })
    .to_string()
}

fn weights() -> Vec<u8> {
    let mut shapes = vec![
        (
            "model.embed_tokens.weight".to_owned(),
            vec![VOCABULARY, WIDTH],
        ),
        ("model.norm.weight".to_owned(), vec![WIDTH]),
    ];
    for layer in 0..LAYERS {
        let mut add = |parts: &[&str], shape: &[usize]| {
            let name = |part| format!("model.layers.{layer}.{part}.weight");
            shapes.extend(parts.iter().map(|part| (name(part), shape.to_vec())));
        };
        add(&["input_layernorm", "post_attention_layernorm"], &[WIDTH]);
        add(
            &["self_attn.k_proj", "self_attn.v_proj"],
            &[KEY_WIDTH, WIDTH],
        );
        add(&["self_attn.q_proj", "self_attn.o_proj"], &[WIDTH, WIDTH]);
        add(
            &["mlp.gate_proj", "mlp.up_proj", "mlp.down_proj"],
            &[WIDTH, WIDTH],
        );
    }

    // A matrix keeps the size of its input, and a norm changes nothing.
    let mut seed = 1u32;
    let mut value = |is_norm: bool| {
        seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        let uniform = seed.cast_signed() as f32 / i32::MAX as f32;
        bf16::from_f32(if is_norm {
            1.0
        } else {
            uniform * (3.0 / WIDTH as f32).sqrt()
        })
    };
    let values: Vec<Vec<bf16>> = shapes
        .iter()
        .map(|(_, shape)| {
            (0..shape.iter().product())
                .map(|_| value(shape.len() == 1))
                .collect()
        })
        .collect();
    let tensors = shapes
        .into_iter()
        .zip(&values)
        .map(|((name, shape), values)| {
            let view = TensorView::new(Dtype::BF16, shape, bytemuck::cast_slice(values));
            (name, view.expect("the values fill the shape"))
        });
    safetensors::serialize(tensors, None).expect("the tensors are sound")
}
