//! Holds a set of kernels to its plain twin.

use bytemuck::Zeroable;

use super::{
    Arithmetic, CodeBlock, CodedProduct, DeltaStep, Kernels, LANES, Lanes, NIBBLES_START,
    NibbleBlock, PairProduct, Product, RowSums, Scales, Strip, WIDE,
};
use crate::engine::cpu::coded;
use crate::engine::cpu::words::Words;
use crate::engine::weights::StorageType::{Q2_K, Q4_K, Q5_0, Q5_1, Q6_K, Q8_0};

/// Whether `kernels` give the plain kernel's bits on a product of `rows` by `steps`, in every mode.
pub fn agrees(kernels: Kernels, rows: usize, steps: usize) -> bool {
    let modes = [
        (LANES, false, (steps, 1)),
        (LANES, true, (1, rows)),
        (3, true, (steps, 1)),
    ];
    [Arithmetic::F32, Arithmetic::Bf16, Arithmetic::I8]
        .into_iter()
        .all(|arithmetic| {
            let scalars: Vec<f32> = (0..rows * steps).map(|i| word(arithmetic, i)).collect();
            let lanes = |arithmetic, seed| {
                Lanes::from_fn(|lane| word(arithmetic, 1000 + seed * LANES + lane))
            };
            let vectors: Vec<Lanes> = (0..steps).map(|step| lanes(arithmetic, step)).collect();
            let (others, other_scales) = (
                Vec::from_iter((0..steps).map(|step| lanes(arithmetic, step + 1))),
                lanes(Arithmetic::F32, 1),
            );
            let row_scales: Vec<f32> = (0..rows).map(|row| word(Arithmetic::F32, row)).collect();
            let start = Lanes::from_fn(|lane| f32::from_bits(1000 * lane as u32));
            let scales = Scales {
                rows: &row_scales,
                lanes: &lanes(Arithmetic::F32, 0),
                start: &start,
            };
            modes
                .into_iter()
                .all(|(live, accumulate, (row_stride, step_stride))| {
                    let (scalars, vectors) = (&scalars[..], &vectors[..]);
                    let product = Product {
                        arithmetic,
                        scalars,
                        row_stride,
                        step_stride,
                        vectors,
                        scales: Some(scales),
                        later: bytemuck::cast_slice(&others),
                        live,
                        accumulate,
                    };
                    let [fast, plain] = [kernels, Kernels::PLAIN].map(|kernels| {
                        let before = |seed| {
                            Vec::from_iter(
                                (seed..seed + rows)
                                    .map(|row| Lanes::from_fn(|lane| (row + lane) as f32)),
                            )
                        };
                        let mut outs = [0, 1, 2, 3, 4, 5].map(before);
                        let [alone, one, other, first, second, third] = &mut outs;
                        kernels.multiply(&product, alone);
                        let beside = Product {
                            vectors: &others,
                            scales: Some(Scales {
                                lanes: &other_scales,
                                start: &Lanes::default(),
                                ..scales
                            }),
                            ..product
                        };
                        kernels.multiply_all([(&product, one), (&beside, other)]);
                        kernels.multiply_all([
                            (&beside, first),
                            (&product, second),
                            (&beside, third),
                        ]);
                        outs.concat()
                    });
                    let bits = |lanes: &Lanes| lanes.0.map(f32::to_bits);
                    fast.iter()
                        .zip(&plain)
                        .all(|(fast, plain)| bits(fast)[..live] == bits(plain)[..live])
                })
        })
}

/// Whether `kernels` give the plain kernel's bits on `blocks` of codes of each kind, `columns` wide,
/// for `live` tokens. The first rows and tokens are those that come nearest to overflowing a sum.
pub fn codes_agree(kernels: Kernels, blocks: usize, columns: usize, live: usize) -> bool {
    let value = |column: usize, token: usize| match token {
        0 => 1.0,
        1 => -1.0,
        2 => [1.0, -1.0][column % 2],
        3 => [1.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0][column % 7],
        4 => [0.0, -1.0][column / 4 % 2],
        _ => word(Arithmetic::F32, column * LANES + token).powi(token as i32 / 3),
    };
    // One type for each kind of codes.
    let formats = [Q8_0, Q5_0, Q5_1, Q2_K, Q4_K, Q6_K];
    formats.into_iter().all(|format| {
        let scheme = coded::scheme_of(format, kernels.sums());
        let (least, most) = scheme.range();
        let columns = columns.next_multiple_of(scheme.stretch());
        let values =
            Vec::from_iter((0..columns).map(|at| Lanes::from_fn(|token| value(at, token))));
        let code = |row: usize, column: usize| match row {
            0 => most,
            1 => least,
            2 => [most, least][column % 2],
            3 => [least, most][column % 2],
            4 => [least, most][column / 4 % 2],
            _ => least + ((row * 977 + column).pow(2) % 4001) as i32 % (most - least + 1),
        };
        let four_codes = |row: usize, at: usize| {
            f32::from_le_bytes([0, 1, 2, 3].map(|i| (code(row, 4 * at + i) + scheme.bias()) as u8))
        };
        let floats =
            |seed: usize| Lanes::from_fn(|lane| word(Arithmetic::F32, seed * LANES + lane));
        let block = |block: usize| CodeBlock {
            codes: std::array::from_fn(|at| {
                Lanes::from_fn(|row| four_codes(block * LANES + row, at))
            }),
            scales: std::array::from_fn(|run| match scheme.is_nested() {
                true if scheme.has_whole_offsets() => {
                    let spread = |size: i32| {
                        Words::from_fn(|row| match row % 7 {
                            0 | 1 => size,
                            2 => -size,
                            _ => (row * 7919 + run * 977 + block) as i32 % size - size / 2,
                        })
                    };
                    Words::pair(spread(63 * 128), spread(-32_767)).bits()
                }
                true => {
                    let scale =
                        Words::from_fn(|row| (row * 37 + run * 11 + block) as i32 % 256 - 128);
                    scheme.nested_scale(scale)
                }
                false => floats(50 * block + run),
            }),
            offsets: std::array::from_fn(|run| floats(50 * block + 20 + run)),
            step: floats(50 * block + 40),
            ..Zeroable::zeroed()
        };
        let mut groups = vec![Lanes::default(); scheme.words(columns)];
        coded::round(scheme, &values, &mut groups);
        let nibbles = |block: usize| {
            std::array::from_fn(|at| {
                let at = at.saturating_sub(NIBBLES_START);
                let (word, row) = (at / (4 * LANES), block * LANES + at / 4 % LANES);
                let column = word / 8 * 64 + word % 8 * 4 + at % 4;
                let [low, high] =
                    [column, column + 32].map(|column| (code(row, column) - least) as u8);
                low & 15 | high << 4
            })
        };
        let stored = Vec::from_iter((0..blocks).map(nibbles));
        let sums = |kernels: Kernels, nibbles: Option<&[NibbleBlock]>| {
            let mut weights = Vec::from_iter((0..blocks).map(block));
            if nibbles.is_none() {
                kernels.prepare_codes(scheme, columns, &mut weights);
            }
            let product = CodedProduct {
                scheme,
                weights: &weights,
                groups: &groups,
                next_groups: &[],
                later: &[],
                accumulate: live % 2 == 1,
                live,
                nibbles,
            };
            let mut sums: Vec<RowSums> = vec![std::array::from_fn(floats); blocks];
            kernels.multiply_codes(&product, &mut sums);
            kernels
                .transpose(&sums[0])
                .into_iter()
                .chain(sums.into_flattened())
                .map(|sums| sums.0.map(f32::to_bits))
        };
        let agree = |nibbles| sums(kernels, nibbles).eq(sums(Kernels::PLAIN, nibbles));
        agree(None) && (format != Q4_K || agree(Some(&stored)))
    })
}

/// Whether `kernels` look up every byte as the plain kernel does.
pub fn look_ups_agree(kernels: Kernels) -> bool {
    let table = std::array::from_fn(|place| 250 - 13 * place as u8);
    let every_byte: [u8; 256] = std::array::from_fn(|byte| byte as u8);
    let [fast, plain] = [kernels, Kernels::PLAIN].map(|kernels| {
        let mut bytes: [Lanes; 4] = bytemuck::cast(every_byte);
        kernels.look_up(table, &mut bytes);
        bytemuck::cast::<_, [u8; 256]>(bytes)
    });
    fast == plain
}

/// Whether `kernels` give the plain kernel's bits on a product of 16-bit integers, in every mode.
pub fn pairs_agree(kernels: Kernels, rows: usize, steps: usize) -> bool {
    [3, LANES]
        .into_iter()
        .all(|live| panels_agree::<1>(kernels, rows, steps, live))
        && panels_agree::<WIDE>(kernels, rows, steps, WIDE * LANES)
}

fn panels_agree<const P: usize>(kernels: Kernels, rows: usize, steps: usize, live: usize) -> bool {
    // They reach as far as a product allows, where the sum of two just fits in an i16.
    let number = |seed: usize| match seed % 11 {
        0 => 16_383,
        1 => -16_384,
        _ => (seed * seed * 7919 % 32_768) as i16 - 16_384,
    };
    let pair = |seed: usize| bytemuck::cast::<_, f32>([number(seed), number(3 * seed + 5)]);
    let panels = |seed: usize| -> [Lanes; P] {
        std::array::from_fn(|panel| Lanes::from_fn(|lane| pair((seed * P + panel) * LANES + lane)))
    };
    let stride = rows + 3;
    [false, true].into_iter().all(|accumulate| {
        let product = PairProduct {
            scalars: &Vec::from_iter((0..(steps - 1) * stride + rows).map(pair)),
            stride,
            vectors: &Vec::from_iter((0..steps).map(panels)),
            live,
            accumulate,
        };
        let [fast, plain] = [kernels, Kernels::PLAIN].map(|kernels| {
            let mut sums = Vec::from_iter((500..500 + rows).map(panels));
            kernels.multiply_pairs(&product, &mut sums);
            let live_sums = |row: &[Lanes; P]| bytemuck::cast_slice::<_, i32>(row)[..live].to_vec();
            Vec::from_iter(sums.iter().map(live_sums))
        });
        fast == plain
    })
}

/// Whether `kernels` give the plain kernel's bits on a step of the delta rule with keys of
/// `key_size`.
pub fn delta_agrees(kernels: Kernels, key_size: usize) -> bool {
    let vector =
        |seed: usize| Vec::from_iter((seed..seed + key_size).map(|i| word(Arithmetic::F32, i)));
    let strip = |seed: usize| -> Strip {
        std::array::from_fn(|part| {
            Lanes::from_fn(|lane| word(Arithmetic::F32, 100 * seed + part * LANES + lane))
        })
    };
    let step = DeltaStep {
        query: &vector(1),
        key: &vector(500),
        value: &strip(0),
        decay: 0.9,
        write: 0.7,
    };
    let [fast, plain] = [kernels, Kernels::PLAIN].map(|kernels| {
        let mut memory: Vec<Strip> = (1..=key_size).map(strip).collect();
        (kernels.delta_step(&step, &mut memory), memory)
    });
    fast == plain
}

/// An arbitrary operand. Processors round bf16 sums differently, so those are small integers, whose
/// sums are exact.
fn word(arithmetic: Arithmetic, seed: usize) -> f32 {
    let [a, b] = [7919, 104_729].map(|prime| ((seed * seed + 1) * prime % 4001) as i32 - 2000);
    match arithmetic {
        Arithmetic::F32 => a as f32 / 777.0,
        Arithmetic::Bf16 => {
            f32::from_bits(((a / 20) as f32).to_bits() >> 16 | ((b / 20) as f32).to_bits())
        }
        Arithmetic::I8 => f32::from_bits(u32::from(a as u16) | u32::from(b as u16) << 16),
    }
}

#[test]
fn every_instruction_set_here_gives_the_bits_of_the_plain_kernel() {
    for kernels in Kernels::available() {
        for (rows, steps) in
            (1..=29).flat_map(|rows| [1, 2, 7, 64, 128, 256].map(|steps| (rows, steps)))
        {
            assert!(
                agrees(kernels, rows, steps),
                "{} differs on {rows} rows by {steps}",
                kernels.name()
            );
        }
        for (blocks, live) in
            (1..=3).flat_map(|blocks| [1, 3, 7, LANES].map(move |live| (blocks, live)))
        {
            for columns in [96, 256] {
                assert!(
                    codes_agree(kernels, blocks, columns, live),
                    "{} differs on {blocks} blocks of {columns} codes for {live} tokens",
                    kernels.name()
                );
            }
        }
        for (rows, steps) in [1, 2, 5, 11, 19, 64, 131]
            .into_iter()
            .flat_map(|rows| [1, 2, 3, 4, 32, 65].map(|steps| (rows, steps)))
        {
            assert!(
                pairs_agree(kernels, rows, steps),
                "{} differs on {rows} rows by {steps} pairs",
                kernels.name()
            );
        }
        assert!(look_ups_agree(kernels), "{} differs", kernels.name());
        for key_size in [1, 7, 128] {
            assert!(
                delta_agrees(kernels, key_size),
                "{} differs on keys of {key_size}",
                kernels.name()
            );
        }
    }
}
