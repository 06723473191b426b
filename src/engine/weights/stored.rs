//! A matrix as a checkpoint stores it, and its conversions to other types.

use std::ops::Range;

use half::{bf16, f16};
use rayon::prelude::*;

use super::StorageType;

/// Row after row, each a whole number of blocks.
#[derive(Debug, Clone, PartialEq)]
pub struct StoredMatrix {
    pub format: StorageType,
    pub rows: usize,
    pub columns: usize,
    pub bytes: Vec<u8>,
}

impl StoredMatrix {
    pub fn from_f32(columns: usize, values: &[f32]) -> Self {
        let bytes = bytemuck::cast_slice(values).to_vec();
        Self {
            format: StorageType::F32,
            rows: values.len() / columns,
            columns,
            bytes,
        }
    }

    pub fn to_f32(&self) -> Vec<f32> {
        let mut values = vec![0.0; self.rows * self.columns];
        self.format.decode(&self.bytes, &mut values);
        values
    }

    /// Decodes some `columns` of one row, and no more blocks than hold them.
    pub fn decode_part(&self, row: usize, columns: Range<usize>, out: &mut [f32]) {
        let block = self.format.block().0;
        let (first, end) = (
            columns.start / block * block,
            columns.end.next_multiple_of(block),
        );
        let bytes = &self.bytes[self.format.bytes(row * self.columns + first)..]
            [..self.format.bytes(end - first)];
        let mut values = vec![0.0; end - first];
        self.format.decode(bytes, &mut values);
        out.copy_from_slice(&values[columns.start - first..columns.end - first]);
    }

    pub fn select_rows(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let size = self.format.bytes(self.columns);
        let selected: Vec<&[u8]> = rows
            .into_iter()
            .map(|row| &self.bytes[row * size..][..size])
            .collect();
        Self {
            format: self.format,
            rows: selected.len(),
            columns: self.columns,
            bytes: selected.concat(),
        }
    }

    /// The result is in f32, since blocks cannot be cut.
    pub fn select_columns(&self, columns: &[usize]) -> Self {
        let values = self.to_f32();
        let selected = values
            .chunks(self.columns)
            .flat_map(|row| columns.iter().map(|&column| row[column]));
        Self::from_f32(columns.len(), &Vec::from_iter(selected))
    }

    pub fn into_bf16(self) -> Self {
        self.convert(StorageType::BF16, |value, out| {
            out.copy_from_slice(&bf16::from_f32(value[0]).to_le_bytes())
        })
    }

    /// Quantises floats as llama.cpp's Q8_0 does. Packed weights stay as they are.
    pub fn into_int8(self) -> Self {
        if !self.format.is_float() {
            return self;
        }
        self.convert(StorageType::Q8_0, |values, out| {
            let step = f32::from_bits(
                values
                    .iter()
                    .fold(0, |top, value| top.max(value.abs().to_bits())),
            ) / 127.0;
            let inverse = if step > 0.0 { step.recip() } else { 0.0 };
            out[..2].copy_from_slice(&f16::from_f32(step).to_le_bytes());
            for (out, value) in out[2..].iter_mut().zip(values) {
                *out = (value * inverse + 0.5f32.copysign(*value)) as i8 as u8;
            }
        })
    }

    /// Rewrites each block of `format` through `encode`, which gets its values. Zeros fill out a
    /// row's last block.
    fn convert(self, format: StorageType, encode: impl Fn(&[f32], &mut [u8]) + Sync) -> Self {
        if format == self.format {
            return self;
        }
        let columns = self.columns.next_multiple_of(format.block().0);
        let mut bytes = vec![0; self.rows * format.bytes(columns)];
        let rows = self.bytes.par_chunks(self.format.bytes(self.columns));
        let values = || vec![0.0; columns];
        rows.zip(bytes.par_chunks_mut(format.bytes(columns)))
            .for_each_init(values, |values, (row, out)| {
                self.format.decode(row, &mut values[..self.columns]);
                let (weights, size) = format.block();
                values
                    .chunks(weights)
                    .zip(out.chunks_mut(size))
                    .for_each(|(values, out)| encode(values, out));
            });
        Self {
            format,
            columns,
            bytes,
            ..self
        }
    }

    /// Undoes the order in which llama.cpp stores a Llama's query and key rows, so that one rope
    /// serves every file.
    pub fn deinterleave_heads(&mut self, head_size: usize) {
        let row = self.bytes.len() / self.rows;
        for head in self.bytes.chunks_mut(head_size * row) {
            let order = (0..head_size).step_by(2).chain((1..head_size).step_by(2));
            let reordered = order
                .map(|from| &head[from * row..][..row])
                .collect::<Vec<_>>()
                .concat();
            head.copy_from_slice(&reordered);
        }
    }
}

#[test]
fn a_part_of_a_row_may_start_and_end_inside_blocks() {
    let stored = StoredMatrix::from_f32(96, &Vec::from_iter((0..192).map(|i| (i * i % 17) as f32)))
        .into_int8();
    let mut part = [0.0; 40];
    stored.decode_part(1, 30..70, &mut part);
    assert_eq!(part, stored.to_f32()[96 + 30..96 + 70]);
}
