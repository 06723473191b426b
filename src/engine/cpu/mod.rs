//! The CPU backend, in which a token's result depends on its ancestors alone, to the bit.

mod activations;
mod attention;
mod buffer;
mod bytes;
mod coded;
mod delta_rule;
mod dense;
mod floats;
mod kernels;
mod kv;
mod lanes;
mod matmul;
mod matrix;
mod operand;
mod row_sums;
mod tasks;
mod words;

use std::ops::Range;

pub use kernels::Kernels;
pub use matrix::Matrix;

use self::activations::Activations;
use self::attention::PanelMask;
use self::buffer::Pool;
use self::dense::{DenseMatrix, Packed};
use self::kernels::Arithmetic;
use self::kv::Kv;
use self::lanes::{LANES, Lanes, end_turn};
use self::matrix::{K_BLOCK, Method, Update};
use self::tasks::share;
use super::Precision;
use super::architecture::{Activation, AttentionSpec};
use super::ops::{DeltaRule, EndStates, KeysAndValues, Mlp, Ops, RowSource};
use super::pass::Chunk;
use super::rope::Rope;
use super::weights::{LowRank, StorageType, StoredMatrix};
use crate::Result;

pub struct Cpu {
    kernels: Kernels,
    precision: Precision,
}

impl Cpu {
    pub fn new(kernels: Kernels, precision: Precision) -> Self {
        Self { kernels, precision }
    }

    /// The speed of nothing but multiply-adds between registers, on every thread at once: the best
    /// of ten tries.
    pub fn peak_flops_per_second(&self) -> f64 {
        let arithmetic = match self.precision {
            Precision::Bf16 if self.kernels.has_bf16() => Arithmetic::Bf16,
            Precision::Bf16 | Precision::F32 => Arithmetic::F32,
            Precision::Native | Precision::Int8 | Precision::W8a8 => Arithmetic::I8,
        };
        let flops_per_word = 2.0 * (K_BLOCK / arithmetic.words(K_BLOCK)) as f64;
        let speed = |_: rayon::BroadcastContext| {
            let clock = std::time::Instant::now();
            flops_per_word * self.kernels.spin(arithmetic) as f64 / clock.elapsed().as_secs_f64()
        };
        (0..10)
            .map(|_| rayon::broadcast(speed).iter().sum())
            .fold(0.0, f64::max)
    }

    fn method(&self, format: StorageType) -> Method {
        match format {
            _ if self.precision == Precision::F32 => Method::F32,
            StorageType::BF16 if self.kernels.has_bf16() => Method::Bf16,
            _ if format.is_float() => Method::F32,
            StorageType::Q8_0 if self.precision == Precision::W8a8 && self.kernels.has_i8() => {
                Method::Transformed
            }
            _ => Method::Coded(coded::scheme_of(format, self.kernels.sums())),
        }
    }

    /// Beside products that round to 8 bits, attention can afford to round to 12.
    fn attends_in_integers(&self) -> bool {
        !matches!(self.precision, Precision::F32 | Precision::Bf16) && self.kernels.has_i16()
    }

    /// Runs `work`, which must be `#[inline(always)]`, on each panel of `rows` with its index.
    #[inline(always)]
    fn for_each_panel(
        &self,
        rows: &mut Activations,
        work: impl Fn(usize, &mut [Lanes]) + Sync,
    ) -> Result<()> {
        let width = rows.width;
        share(
            rows.lanes.chunks_mut(width).enumerate(),
            |(index, panel)| {
                self.kernels.vectorised(
                    #[inline(always)]
                    || work(index, panel),
                );
            },
        );
        Ok(())
    }
}

impl Ops for Cpu {
    type Activations = Activations;
    type Matrix = Matrix;
    type Vector = Vec<f32>;
    type Kv = Kv;
    type Recurrent = Vec<delta_rule::HeadState>;
    /// Each row's cosines, then its sines.
    type Angles = Activations;
    type Mask = Vec<PanelMask>;

    const CHUNK: usize = LANES;

    fn matrix(&self, stored: StoredMatrix) -> Result<Matrix> {
        let method = self.method(stored.format);
        Ok(Matrix::new(stored, method))
    }

    fn with_update(&self, mut matrix: Matrix, update: LowRank) -> Result<Matrix> {
        matrix.update = Some(Box::new(Update {
            down: Matrix::exact(update.down),
            up: DenseMatrix::F32(Packed::new(update.up)),
        }));
        Ok(matrix)
    }

    fn vector(&self, values: Vec<f32>) -> Result<Vec<f32>> {
        Ok(values)
    }

    fn angles(&self, rope: &Rope, positions: &[usize]) -> Result<Activations> {
        let half = rope.frequencies.len();
        Ok(Activations::from_fn(
            &Pool::default(),
            positions.len(),
            2 * half,
            |row, out| {
                (0..half).for_each(|i| (out[i], out[half + i]) = rope.turn(positions[row], i));
            },
        ))
    }

    fn mask(&self, chunks: Vec<Chunk>, window: Option<usize>) -> Result<Vec<PanelMask>> {
        Ok(chunks
            .into_iter()
            .map(|chunk| PanelMask::new(chunk, window))
            .collect())
    }

    fn upload(
        &self,
        count: usize,
        width: usize,
        fill: impl Fn(usize, &mut [f32]) + Sync,
    ) -> Result<Activations> {
        Ok(Activations::from_fn(&Pool::default(), count, width, fill))
    }

    fn download(&self, rows: &Activations) -> Result<Vec<Vec<f32>>> {
        Ok((0..rows.count).map(|row| rows.row(row).collect()).collect())
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    fn select(&self, rows: &Activations, which: &[usize]) -> Result<Activations> {
        self.join(
            rows,
            &Vec::from_iter(which.iter().copied().map(RowSource::Computed)),
        )
    }

    fn join(&self, x: &Activations, rows: &[RowSource]) -> Result<Activations> {
        let fill = |row: usize, out: &mut [f32]| match rows[row] {
            RowSource::Computed(row) => out
                .iter_mut()
                .zip(x.row(row))
                .for_each(|(out, value)| *out = value),
            RowSource::Host(values) => out.copy_from_slice(values),
        };
        Ok(Activations::from_fn(x.pool(), rows.len(), x.width, fill))
    }

    fn add(&self, rows: &mut Activations, other: &Activations) -> Result<()> {
        self.for_each_panel(
            rows,
            #[inline(always)]
            |index, panel| {
                for (x, &other) in panel.iter_mut().zip(other.panels().panel(index)) {
                    *x = *x + other;
                    end_turn();
                }
            },
        )
    }

    fn scale(&self, rows: &mut Activations, factor: f32) -> Result<()> {
        self.for_each_panel(
            rows,
            #[inline(always)]
            |_, panel| {
                for x in panel {
                    *x = *x * Lanes::splat(factor);
                    end_turn();
                }
            },
        )
    }

    fn add_bias(&self, rows: &mut Activations, bias: &Vec<f32>) -> Result<()> {
        self.for_each_panel(
            rows,
            #[inline(always)]
            |_, panel| {
                for (x, &bias) in panel.iter_mut().zip(bias) {
                    *x = *x + Lanes::splat(bias);
                    end_turn();
                }
            },
        )
    }

    fn gate(
        &self,
        rows: &mut Activations,
        gates: &Activations,
        activation: Activation,
    ) -> Result<()> {
        self.for_each_panel(
            rows,
            #[inline(always)]
            |index, panel| {
                for (x, gate) in panel.iter_mut().zip(gates.panels().panel(index)) {
                    *x = *x * gate.activate(activation);
                    end_turn();
                }
            },
        )
    }

    fn activate(&self, rows: &mut Activations, activation: Activation) -> Result<()> {
        self.for_each_panel(
            rows,
            #[inline(always)]
            |_, panel| {
                for x in panel {
                    *x = x.activate(activation);
                    end_turn();
                }
            },
        )
    }

    fn centre(&self, rows: &Activations) -> Result<Activations> {
        let mut out = rows.with_width(rows.width);
        self.for_each_panel(
            &mut out,
            #[inline(always)]
            |index, out| {
                let (panel, mut sum) = (rows.panels().panel(index), Lanes::default());
                for &x in panel {
                    sum = sum + x;
                    end_turn();
                }
                let mean = sum / Lanes::splat(rows.width as f32);
                for (out, &x) in out.iter_mut().zip(panel) {
                    *out = x - mean;
                    end_turn();
                }
            },
        )?;
        Ok(out)
    }

    fn norm(&self, rows: &Activations, weight: &Vec<f32>, epsilon: f32) -> Result<Activations> {
        let mut out = rows.with_width(rows.width);
        self.for_each_panel(
            &mut out,
            #[inline(always)]
            |index, out| {
                for (x, out) in rows
                    .panels()
                    .panel(index)
                    .chunks(weight.len())
                    .zip(out.chunks_mut(weight.len()))
                {
                    // Summing in runs keeps small squares from vanishing beside the huge features
                    // that these models have.
                    let mut squares = Lanes::default();
                    for run in x.chunks(32) {
                        let mut sum = Lanes::default();
                        for &x in run {
                            sum = sum + x * x;
                            end_turn();
                        }
                        squares = squares + sum;
                    }
                    let scale =
                        squares.map(|sum| (sum / weight.len() as f32 + epsilon).sqrt().recip());
                    for ((out, &x), &weight) in out.iter_mut().zip(x).zip(weight) {
                        *out = x * scale * Lanes::splat(weight);
                        end_turn();
                    }
                }
            },
        )?;
        Ok(out)
    }

    fn rotate(&self, rows: &mut Activations, head_size: usize, angles: &Activations) -> Result<()> {
        self.for_each_panel(
            rows,
            #[inline(always)]
            |index, panel| {
                for head in panel.chunks_mut(head_size) {
                    kv::rotate_head(head, angles.panels().panel(index), end_turn);
                }
            },
        )
    }

    fn project(&self, rows: &Activations, matrices: &[&Matrix]) -> Result<Vec<Activations>> {
        Ok(matmul::project(self.kernels, rows, matrices))
    }

    fn feed_forward(&self, rows: &Activations, mlp: &Mlp<Matrix>) -> Result<Activations> {
        Ok(matmul::feed_forward(self.kernels, rows, mlp))
    }

    fn kv(&self, keys: &Activations, values: &Activations, head_size: usize) -> Result<Kv> {
        Ok(Kv::new(self.kernels, keys, values, head_size))
    }

    fn copy_kv(&self, kv: &Kv, rows: Range<usize>) -> Result<Kv> {
        Ok(kv.copy(rows))
    }

    fn splice_kv(
        &self,
        sources: &[&Kv],
        rows: &[(usize, usize)],
        angles: Option<&Activations>,
    ) -> Result<Kv> {
        Ok(Kv::splice(self.kernels, sources, rows, angles))
    }

    fn attend(
        &self,
        spec: &AttentionSpec,
        queries: &Activations,
        kv: &KeysAndValues<Self>,
        mask: &Vec<PanelMask>,
    ) -> Result<Activations> {
        let attend = match self.attends_in_integers() {
            true => attention::in_integers,
            false => attention::in_floats,
        };
        Ok(attend(self.kernels, spec, queries, kv, mask))
    }

    fn delta_rule(&self, rule: &DeltaRule<Self>) -> Result<(Activations, EndStates<Self>)> {
        Ok(delta_rule::run(self.kernels, rule))
    }
}
