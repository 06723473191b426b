//! Matrix products, cut into tasks that fit the caches.
//!
//! ```text
//!              weights                   activations                  output
//!          <--- columns --->            <-- panels -->            <-- panels -->
//!         +-----+-----+-----+          +----+----+----+          +----+----+----+
//! M_BLOCK |  1  |  2  |  3  |  K_BLOCK |  1 |  1 |  1 |  M_BLOCK | one task's   |
//!         +-----+-----+-----+    x     |  2 |  2 |  2 |    =     +----+----+----+
//!         |     |     |     |          |  3 |  3 |  3 |          |    |    |    |
//!         +-----+-----+-----+          +----+----+----+          +----+----+----+
//!         K_BLOCK
//! ```
//!
//! A panel is 16 tokens. A task owns one block of the output: `M_BLOCK` features of a run of
//! panels. It takes the steps 1, 2, 3 in order. In each it takes one block of
//! weights as 32-bit words (one f32, or several narrower values), and multiplies that by each of its
//! panels. Those steps are in [`floats`](super::floats), [`coded`](super::coded) and [`dense`](super::dense).

use std::cell::RefCell;

use super::activations::Activations;
use super::buffer::{Pool, grown_to};
use super::coded::{CodedMatrix, Factors};
use super::dense::DenseMatrix;
use super::kernels::{Kernels, OutputBlock, blocks_of};
use super::lanes::{Lanes, end_turn};
use super::matrix::{M_BLOCK, Matrix, Method, Weights};
use super::operand::{Converted, Operand};
use super::tasks::share;
use crate::engine::architecture::Activation;
use crate::engine::ops::Mlp;

thread_local! {
    static GATES: RefCell<Vec<Lanes>> = const { RefCell::new(Vec::new()) };
}

/// The product of each matrix with `x`.
pub fn project(kernels: Kernels, x: &Activations, matrices: &[&Matrix]) -> Vec<Activations> {
    let converted = Converted::new(kernels, x.pool(), x.panels(), matrices);
    let mut outputs: Vec<_> = matrices
        .iter()
        .map(|matrix| room_for(matrix, x.pool(), x.count))
        .collect();
    let multiplication = |matrix| Multiplication::new(kernels, x.pool(), matrix, &converted);
    let products = Vec::from_iter(matrices.iter().copied().map(multiplication));
    let tasks = products
        .iter()
        .zip(&mut outputs)
        .flat_map(|(product, out)| {
            product
                .blocks(&mut out.lanes)
                .map(move |block| (product, block))
        });
    share(tasks, |(product, mut block)| product.fill(&mut block));
    outputs
}

/// `down * (activation(gate * x) * (up * x))`. The wide inner rows exist for one run of panels at a
/// time.
pub fn feed_forward(kernels: Kernels, x: &Activations, mlp: &Mlp<Matrix>) -> Activations {
    let Mlp {
        gate,
        up,
        down,
        activation,
    } = mlp;
    let runs = x.panels().len().div_ceil(most_panels(gate));
    let run_length = x.panels().len().div_ceil(runs);
    let mut out = room_for(down, x.pool(), x.count);
    for (panels, out) in x
        .panels()
        .chunks(run_length)
        .zip(out.lanes.chunks_mut(run_length * down.rows()))
    {
        let mut inner = room_for(gate, x.pool(), panels.count);
        let input = Converted::new(kernels, x.pool(), panels, &[gate, up]);
        let [gates, ups] =
            [gate, up].map(|matrix| Multiplication::new(kernels, x.pool(), matrix, &input));
        gated(&gates, &ups, *activation, &mut inner.lanes);
        let inner = Converted::new(kernels, x.pool(), inner.panels(), &[down]);
        Multiplication::new(kernels, x.pool(), down, &inner).write(out);
    }
    out
}

/// Room for the products of `matrix` with `count` rows. All but dense ones write every lane.
fn room_for(matrix: &Matrix, pool: &Pool, count: usize) -> Activations {
    match matrix.weights {
        Weights::Dense(_) => Activations::new(pool, count, matrix.rows()),
        _ => Activations::uncleared(pool, count, matrix.rows()),
    }
}

/// A matrix and the rows that it multiplies.
struct Multiplication<'a> {
    kernels: Kernels,
    matrix: &'a Matrix,
    input: Operand<'a>,
    /// The same for the second factor of an adapter's update. The first is applied already.
    update: Option<(&'a DenseMatrix, Activations)>,
}

impl<'a> Multiplication<'a> {
    fn new(kernels: Kernels, pool: &Pool, matrix: &'a Matrix, rows: &'a Converted) -> Self {
        let update = matrix.update.as_ref().map(|update| {
            let mut reduced = Activations::new(pool, rows.exact.count, update.down.rows());
            Self::new(kernels, pool, &update.down, rows).write(&mut reduced.lanes);
            (&update.up, reduced)
        });
        Self {
            kernels,
            matrix,
            input: rows.operand(matrix),
            update,
        }
    }

    fn write(&self, out: &mut [Lanes]) {
        share(self.blocks(out), |mut block| self.fill(&mut block));
    }

    /// Cuts the room for the product into its tasks' blocks.
    fn blocks<'b>(&self, out: &'b mut [Lanes]) -> impl Iterator<Item = OutputBlock<'b>> + use<'b> {
        blocks_of(out, self.matrix.rows(), block_size(self.matrix, self.input))
    }

    /// Both sides, if the weights are codes and have no update.
    fn codes_alone(&self) -> Option<Factors<'a>> {
        match (&self.matrix.weights, &self.update) {
            (Weights::Coded(matrix), None) => Some(self.factors(matrix)),
            _ => None,
        }
    }

    fn factors(&self, matrix: &'a CodedMatrix) -> Factors<'a> {
        Factors {
            kernels: self.kernels,
            matrix,
            groups: self.input.words,
            units: self.input.scales.expect("rounded rows have units"),
        }
    }

    /// One task.
    fn fill(&self, block: &mut OutputBlock) {
        match &self.matrix.weights {
            Weights::Coded(matrix) => self.factors(matrix).write(block),
            Weights::Floats(matrix) => matrix.multiply(self.kernels, self.input.words, block),
            Weights::Dense(matrix) => matrix.multiply(self.kernels, self.input, false, block),
        }
        if let Some((up, reduced)) = &self.update {
            let reduced = Operand {
                words: reduced.panels(),
                scales: None,
            };
            up.multiply(self.kernels, reduced, true, block);
        }
    }
}

/// `out = activation(gate) * up`, while both products are still in the cache.
fn gated(gate: &Multiplication, up: &Multiplication, activation: Activation, out: &mut [Lanes]) {
    let kernels = gate.kernels;
    let codes = gate.codes_alone().zip(up.codes_alone());
    share(gate.blocks(out), |mut block| {
        if let Some((gate, up)) = &codes {
            return gate.write_gated(activation, up, &mut block);
        }
        GATES.with_borrow_mut(|gates| {
            let gates = grown_to(gates, block.panels.len() * M_BLOCK);
            gate.fill(&mut block);
            kernels.vectorised(
                #[inline(always)]
                || {
                    for (panel, gates) in gates.chunks_mut(M_BLOCK).enumerate() {
                        for (gate, sum) in gates.iter_mut().zip(block.panel(panel)) {
                            *gate = sum.activate(activation);
                            end_turn();
                        }
                    }
                },
            );
            up.fill(&mut block);
            kernels.vectorised(
                #[inline(always)]
                || {
                    for (panel, gates) in gates.chunks(M_BLOCK).enumerate() {
                        for (&gate, sum) in gates.iter().zip(block.panel(panel)) {
                            *sum = gate * *sum;
                            end_turn();
                        }
                    }
                },
            );
        });
    });
}

/// The most panels in a task. Their sums stay in the second-level cache, and unpacking is about 2%
/// of the work.
fn most_panels(matrix: &Matrix) -> usize {
    match matrix.method() {
        Method::Coded(_) => 32,
        _ => 40,
    }
}

/// The panels and features of a task. Runs of panels are as long as they can be while every thread
/// gets a few tasks.
fn block_size(matrix: &Matrix, input: Operand) -> (usize, usize) {
    let panels = input.words.len();
    let runs_for_threads =
        (3 * rayon::current_num_threads()).div_ceil(matrix.rows().div_ceil(M_BLOCK));
    let runs = panels.div_ceil(most_panels(matrix)).max(runs_for_threads);
    (panels.div_ceil(runs).max(1), M_BLOCK)
}

#[cfg(test)]
mod tests {
    use half::{bf16, f16};

    use super::*;
    use crate::engine::cpu::matrix::K_BLOCK;
    use crate::engine::weights::{StorageType, StoredMatrix};

    fn value(seed: usize) -> f32 {
        ((seed * seed * 7919 + seed) % 2003) as f32 / 1001.0 - 1.0
    }

    /// Sizes that leave a remainder in every direction: rows, columns, pairs and panels.
    #[test]
    fn floats_on_every_instruction_set_give_the_product_computed_in_f64() {
        let (rows, columns, tokens) = (M_BLOCK + 5, K_BLOCK + 45, 199);
        let weights: Vec<bf16> = (0..rows * columns)
            .map(|i| bf16::from_f32(value(i)))
            .collect();
        let stored = StoredMatrix {
            format: StorageType::BF16,
            rows,
            columns,
            bytes: bytemuck::cast_slice(&weights).to_vec(),
        };
        let x = |token: usize, column: usize| value(99_000 + token * columns + column);
        let fill = |token, out: &mut [f32]| (0..columns).for_each(|c| out[c] = x(token, c));
        let input = Activations::from_fn(&Pool::default(), tokens, columns, fill);

        for method in [Method::F32, Method::Bf16] {
            let seen = |x: f32| {
                if method == Method::Bf16 {
                    bf16::from_f32(x).to_f64()
                } else {
                    x.into()
                }
            };
            for kernels in Kernels::available() {
                let out =
                    project(kernels, &input, &[&Matrix::new(stored.clone(), method)]).remove(0);
                for token in 0..tokens {
                    for (ours, weights) in out.row(token).zip(weights.chunks(columns)) {
                        let exact: f64 = weights
                            .iter()
                            .enumerate()
                            .map(|(c, w)| w.to_f64() * seen(x(token, c)))
                            .sum();
                        assert!(
                            (f64::from(ours) - exact).abs() < 2e-5,
                            "{method:?} on {}",
                            kernels.name()
                        );
                    }
                }
            }
        }
    }

    /// The bits of f32 do not depend on which side has the lanes, nor on the tile of a token.
    #[test]
    fn every_float_type_gives_the_bits_of_one_multiply_add_after_another() {
        let (rows, columns) = (M_BLOCK + 21, K_BLOCK + 45);
        let weights = Vec::from_iter((0..rows * columns).map(value));
        let floats = StoredMatrix::from_f32(columns, &weights);
        let halves = StoredMatrix {
            format: StorageType::F16,
            bytes: Vec::from_iter(weights.iter().flat_map(|&w| f16::from_f32(w).to_le_bytes())),
            ..floats
        };
        let x = |token: usize, column: usize| value(99_000 + token * columns + column);
        let fill = |token, out: &mut [f32]| (0..columns).for_each(|c| out[c] = x(token, c));

        for stored in [floats.clone().into_bf16(), floats, halves] {
            let weights = stored.to_f32();
            let expected = |token: usize| {
                let sum =
                    |row: &[f32]| (0..columns).fold(0.0, |sum, c| row[c].mul_add(x(token, c), sum));
                Vec::from_iter(weights.chunks(columns).map(sum))
            };
            let matrices = [
                &Matrix::new(stored.clone(), Method::F32),
                &Matrix::exact(stored.clone()),
            ];
            for (kernels, tokens) in Kernels::available()
                .into_iter()
                .flat_map(|kernels| [1, 2, 3, 7, 11, 33].map(|tokens| (kernels, tokens)))
            {
                let input = Activations::from_fn(&Pool::default(), tokens, columns, fill);
                for out in project(kernels, &input, &matrices) {
                    let is_same = (0..tokens).all(|token| out.row(token).eq(expected(token)));
                    assert!(
                        is_same,
                        "{tokens} tokens of {:?} on {}",
                        stored.format,
                        kernels.name()
                    );
                }
            }
        }
    }

    #[test]
    fn in_bf16_a_few_tokens_get_the_bits_that_they_get_among_many() {
        let (rows, columns) = (M_BLOCK + 21, K_BLOCK + 45);
        let weights = Vec::from_iter((0..rows * columns).map(value));
        let stored = StoredMatrix::from_f32(columns, &weights).into_bf16();
        let matrix = Matrix::new(stored, Method::Bf16);
        let fill = |token: usize, out: &mut [f32]| {
            (0..columns).for_each(|c| out[c] = value(99_000 + token * columns + c));
        };
        for kernels in Kernels::available() {
            let sums = |tokens: usize| {
                let input = Activations::from_fn(&Pool::default(), tokens, columns, fill);
                let out = project(kernels, &input, &[&matrix]).remove(0);
                Vec::from_iter((0..tokens).flat_map(|token| out.row(token)))
            };
            let among_many = sums(33);
            for tokens in [1, 2, 3, 7, 13] {
                let is_same = among_many.starts_with(&sums(tokens));
                assert!(is_same, "{tokens} tokens on {}", kernels.name());
            }
        }
    }

    /// One feature is 200 times the rest, as in real models. Rounded on one scale with it, the
    /// others would be lost.
    #[test]
    fn bytes_keep_small_features_beside_a_huge_one_and_give_the_same_bits_on_every_instruction_set()
    {
        let (rows, columns, tokens) = (M_BLOCK + 21, K_BLOCK + 75, 39);
        let weight = |i: usize| if i % columns == 7 { 0.0 } else { value(i) };
        let stored =
            StoredMatrix::from_f32(columns, &Vec::from_iter((0..rows * columns).map(weight)))
                .into_int8();
        let x = |token: usize, column: usize| match column {
            7 => 20.0,
            _ => 0.1 * value(99_000 + token * columns + column),
        };
        let fill = |token, out: &mut [f32]| (0..columns).for_each(|c| out[c] = x(token, c));
        let input = Activations::from_fn(&Pool::default(), tokens, columns, fill);
        let product = |kernels| {
            let out = project(
                kernels,
                &input,
                &[&Matrix::new(stored.clone(), Method::Transformed)],
            )
            .remove(0);
            Vec::from_iter((0..tokens).flat_map(|token| out.row(token)))
        };
        let (plain, weights) = (product(Kernels::PLAIN), stored.to_f32());
        let exact = (0..tokens).flat_map(|token| {
            let sum = move |row: &[f32]| {
                (0..columns)
                    .map(|c| f64::from(row[c] * x(token, c)))
                    .sum::<f64>()
            };
            weights.chunks(stored.columns).map(sum)
        });
        let squares: f64 = plain
            .iter()
            .zip(exact)
            .map(|(&ours, exact)| (f64::from(ours) - exact).powi(2))
            .sum();
        // The same steps in numpy, with scipy's Hadamard matrix, are off by 0.1878. With no
        // transform they are off by 0.64.
        let error = (squares / plain.len() as f64).sqrt();
        assert!((error - 0.1878).abs() < 0.002, "{error}");
        for kernels in Kernels::available() {
            assert!(product(kernels) == plain, "{}", kernels.name());
        }
    }
}
