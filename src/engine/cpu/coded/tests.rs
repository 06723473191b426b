use super::scheme_of;
use crate::engine::Network;
use crate::engine::cpu::activations::Activations;
use crate::engine::cpu::buffer::Pool;
use crate::engine::cpu::kernels::{Kernels, Sums};
use crate::engine::cpu::matmul::project;
use crate::engine::cpu::matrix::{Matrix, Method};
use crate::engine::weights::StoredMatrix;
use crate::engine::weights::gguf::Gguf;
use crate::hub::ModelFile;

/// A matrix of every packed type, with 53 rows: a whole block of them, and a part of a sixteen.
fn matrices() -> Vec<StoredMatrix> {
    let file = ModelFile::OnDisk(std::path::Path::new("fixtures/gguf/types.gguf").into());
    let types = Gguf::open(&file).unwrap().locations().unwrap();
    let ternary = ["q1_0.gguf", "q2_0-g64.gguf", "q2_0-g128.gguf", "mlx"].map(|model| {
        let network = Network::open(&format!("fixtures/ternary/{model}")).unwrap();
        network.weights.tensors["layers.0.mlp.up_proj.weight"].clone()
    });
    let packed = types.into_values().chain(ternary);
    packed
        .filter(|tensor| !tensor.format.is_float())
        .map(|tensor| {
            let stored = tensor.read().unwrap();
            stored.select_rows((0..53).map(|row| row % stored.rows))
        })
        .collect()
}

/// Each instruction set with its own sums, and the plain kernel with those of the others.
fn ways() -> Vec<(Kernels, Sums)> {
    let own = Kernels::available().into_iter();
    own.map(|kernels| (kernels, kernels.sums()))
        .chain([Sums::Pairs, Sums::Fours].map(|sums| (Kernels::PLAIN, sums)))
        .collect()
}

fn product(
    (kernels, sums): (Kernels, Sums),
    stored: &StoredMatrix,
    tokens: usize,
    x: impl Fn(usize, usize) -> f32 + Sync,
) -> Vec<Vec<f32>> {
    let matrix = Matrix::new(
        stored.clone(),
        Method::Coded(scheme_of(stored.format, sums)),
    );
    let fill = |token, row: &mut [f32]| (0..row.len()).for_each(|at| row[at] = x(token, at));
    let input = Activations::from_fn(&Pool::default(), tokens, stored.columns, fill);
    let out = project(kernels, &input, &[&matrix]).remove(0);
    (0..tokens).map(|token| out.row(token).collect()).collect()
}

fn value(token: usize, column: usize) -> f32 {
    let seed = 99_000 + token * 1009 + column;
    ((seed * seed * 7919 + seed) % 2003) as f32 / 1001.0 - 1.0
}

/// A token with one feature is rounded without loss, so its product is a column of the weights.
/// Beside eight-bit codes, VNNI needs the feature to be its largest integer times a power of two.
#[test]
fn every_code_of_every_packed_type_has_the_value_that_its_decoder_gives() {
    const FEATURE: f32 = 199.0 / 256.0;
    let matrices = matrices();
    assert!(matrices.len() >= 16);
    for stored in matrices {
        let weights = stored.to_f32();
        let largest = weights.iter().fold(0.0f32, |top, w| top.max(w.abs()));
        for way in ways() {
            let columns = product(way, &stored, stored.columns, |token, at| {
                FEATURE * f32::from(token == at)
            });
            for (at, column) in columns.iter().enumerate() {
                for (ours, row) in column.iter().zip(weights.chunks(stored.columns)) {
                    // A step is rounded up to a whole number of units, of which it has 16,382.
                    let is_close = (ours / FEATURE - row[at]).abs() <= largest / 16_000.0;
                    assert!(
                        is_close,
                        "{:?} on {way:?}: {ours} for {}",
                        stored.format, row[at]
                    );
                }
            }
        }
    }
}

/// A token alone takes another way through the weights than one in a crowd.
#[test]
fn a_token_has_the_same_bits_among_any_number_of_others_and_on_the_plain_kernel() {
    for stored in matrices() {
        for (kernels, sums) in ways() {
            let crowd = product((Kernels::PLAIN, sums), &stored, 39, value);
            for tokens in [1, 2, 7, 9, 17, 39] {
                let last = product((kernels, sums), &stored, tokens, |token, at| {
                    value(38 - token, at)
                });
                let is_same = last.iter().eq(crowd.iter().rev().take(tokens));
                assert!(
                    is_same,
                    "{:?} on {kernels:?}, {tokens} tokens",
                    stored.format
                );
            }
        }
    }
}

/// One feature is 200 times the rest, as in real models. The yardstick is llama.cpp's rule for the
/// same type, worked in f64: one step for each 32 features, or for each 256 beside a K-quant.
#[test]
fn beside_a_huge_feature_the_error_is_at_most_that_of_llama_cpps_rounding() {
    const TOKENS: usize = 64;
    let x = |token: usize, at: usize| match at == 7 * token % 64 {
        true => 200.0 * value(token, at).signum(),
        false => value(token, at),
    };
    for stored in matrices() {
        let weights = stored.to_f32();
        let block = if stored.format.block().0 == 256 {
            256
        } else {
            32
        };
        let in_f64 = |row: &[f32]| -> Vec<f64> {
            let sum = |weights: &[f32]| {
                weights
                    .iter()
                    .zip(row)
                    .map(|(&w, &x)| f64::from(w) * f64::from(x))
                    .sum()
            };
            weights.chunks(stored.columns).map(sum).collect()
        };
        let rows = Vec::from_iter(
            (0..TOKENS).map(|token| Vec::from_iter((0..stored.columns).map(|at| x(token, at)))),
        );
        let exact: Vec<f64> = rows.iter().flat_map(|row| in_f64(row)).collect();
        let error = |sums: Vec<f64>| {
            let squares = sums.iter().zip(&exact).map(|(a, b)| (a - b).powi(2));
            squares.sum::<f64>().sqrt()
        };
        let round = |values: &[f32]| {
            let step = values.iter().fold(0.0f32, |top, x| top.max(x.abs())) / 127.0;
            Vec::from_iter(values.iter().map(|x| (x / step).round() * step))
        };
        let rounded = rows
            .iter()
            .map(|row| Vec::from_iter(row.chunks(block).flat_map(round)));
        let theirs = error(rounded.flat_map(|row| in_f64(&row)).collect());
        for way in ways() {
            let ours = product(way, &stored, TOKENS, x).concat();
            let ours = error(ours.into_iter().map(f64::from).collect());
            // Where the rule is the same, the f32 sums are all the difference.
            assert!(
                ours <= theirs * 1.001,
                "{:?} on {way:?}: {ours} against {theirs}",
                stored.format
            );
        }
    }
}

#[test]
fn a_token_that_is_not_finite_spoils_its_own_sums_alone_and_zeros_give_zeros() {
    let x = |token: usize, at: usize| match (token, at) {
        (0, 40) => f32::NAN,
        (1, 3) => f32::INFINITY,
        (2, _) => 0.0,
        _ => value(token, at),
    };
    for stored in matrices() {
        for way in ways() {
            let out = product(way, &stored, 4, x);
            assert!(out[..2].concat().iter().all(|sum| !sum.is_finite()));
            assert!(out[2].iter().all(|&sum| sum == 0.0));
            assert_eq!(out[3], product(way, &stored, 4, value)[3]);
        }
    }
}

/// Scaling a token by a power of two changes no rounding, so its sums must scale exactly.
#[test]
fn very_large_and_very_small_tokens_keep_their_digits() {
    let scales = [1.0, 2f32.powi(-60), 2f32.powi(90)];
    for stored in matrices() {
        for way in ways() {
            let out = product(way, &stored, 3, |token, at| scales[token] * value(0, at));
            for (sums, scale) in out.iter().zip(scales) {
                let unscaled = Vec::from_iter(sums.iter().map(|sum| sum / scale));
                assert!(
                    unscaled == out[0],
                    "{:?} on {way:?}, times {scale}",
                    stored.format
                );
            }
        }
    }
}
