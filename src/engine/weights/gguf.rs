//! The GGUF container. Candle's reader fails on the whole file for one type that it lacks, such as
//! the ternary ones.

use std::collections::BTreeMap;
use std::io::BufRead;

use serde_json::Value;

use super::{MAX_TENSORS, StorageType, TensorLocation};
use crate::Result;
use crate::engine::config::Config;
use crate::hub::ModelFile;

/// Limits on a header, far above any real model's, so that a damaged count cannot exhaust memory.
const MAX_KEYS: u64 = 1 << 16;
/// In all of its arrays together.
const MAX_ITEMS: u64 = 1 << 22;
const MAX_BYTES: u64 = 128 << 20;
const MAX_DIMENSION: u64 = 1 << 24;

pub struct Gguf {
    pub metadata: Config,
    pub file: ModelFile,
    tensors: Vec<TensorInfo>,
    data_start: u64,
    alignment: u64,
}

struct TensorInfo {
    name: String,
    dimensions: Vec<u64>,
    type_id: u32,
    offset: u64,
}

impl Gguf {
    pub fn open(file: &ModelFile) -> Result<Self> {
        let mut header = Header {
            file,
            reader: file.reader()?,
            position: 0,
            items: 0,
        };
        if header.number::<[u8; 4]>()? != *b"GGUF" {
            return Err(file.error("this is not a GGUF file"));
        }
        let version: u32 = header.number()?;
        if !(2..=3).contains(&version) {
            return Err(file.error(format!(
                "GGUF version {version} is not supported; little-endian 2 and 3 are"
            )));
        }
        let (tensors, keys) = (
            header.count("tensors", MAX_TENSORS as u64)?,
            header.count("keys", MAX_KEYS)?,
        );
        let metadata = Config(
            (0..keys)
                .map(|_| header.key_and_value())
                .collect::<Result<_>>()?,
        );
        let mut tensors: Vec<_> = (0..tensors)
            .map(|_| header.tensor())
            .collect::<Result<_>>()?;
        tensors.sort_by_key(|tensor| tensor.offset);
        const ALIGNMENT: &str = "general.alignment";
        let alignment = if metadata.has(ALIGNMENT) {
            metadata.size(ALIGNMENT, 1 << 20)? as u64
        } else {
            32
        };
        Ok(Self {
            metadata,
            file: file.clone(),
            tensors,
            data_start: header.position.next_multiple_of(alignment),
            alignment,
        })
    }

    /// Every tensor by its GGUF name.
    pub fn locations(&self) -> Result<BTreeMap<String, TensorLocation>> {
        let q2_0 = self.q2_0_layout();
        let locate = |tensor: &TensorInfo| {
            let (name, format) = (&tensor.name, self.format(tensor, q2_0)?);
            let (rows, columns) = match tensor.dimensions[..] {
                [columns] => (1, columns as usize),
                [columns, rows] => (rows as usize, columns as usize),
                // A convolution over patches, each of which is one input.
                [width @ ..=256, height @ ..=256, 3, rows] => {
                    (rows as usize, (3 * height * width) as usize)
                }
                _ => {
                    return Err(self.file.error(format!(
                        "{name:?} has {} dimensions",
                        tensor.dimensions.len()
                    )));
                }
            };
            if rows * columns == 0 || !columns.is_multiple_of(format.block().0) {
                return Err(self.file.error(format!(
                    "the rows of {name:?} are not whole blocks of {format:?}"
                )));
            }
            let offset = self.data_start.saturating_add(tensor.offset);
            self.file
                .require(offset.saturating_add((rows * format.bytes(columns)) as u64))?;
            Ok((
                name.clone(),
                TensorLocation {
                    file: self.file.clone(),
                    offset,
                    format,
                    rows,
                    columns,
                    scales_and_biases: None,
                },
            ))
        };
        self.tensors.iter().map(locate).collect()
    }

    fn format(&self, tensor: &TensorInfo, q2_0: Option<StorageType>) -> Result<StorageType> {
        let unsupported = |kind: &str| {
            let (name, id) = (&tensor.name, tensor.type_id);
            self.file.error(format!(
                "{name:?} has the type {kind} ({id}), which is not supported; use a file in Q8_0, \
                 Q4_K_M or IQ4_XS"
            ))
        };
        Ok(match tensor.type_id {
            0 => StorageType::F32,
            1 => StorageType::F16,
            2 => StorageType::Q4_0,
            3 => StorageType::Q4_1,
            6 => StorageType::Q5_0,
            7 => StorageType::Q5_1,
            8 => StorageType::Q8_0,
            10 => StorageType::Q2_K,
            11 => StorageType::Q3_K,
            12 => StorageType::Q4_K,
            13 => StorageType::Q5_K,
            14 => StorageType::Q6_K,
            20 => StorageType::IQ4_NL,
            23 => StorageType::IQ4_XS,
            30 => StorageType::BF16,
            41 => StorageType::Q1_0,
            42 => q2_0.ok_or_else(|| {
                let doubt =
                    "do not settle whether their groups are of 64 or 128; it may be cut off";
                self.file
                    .error(format!("the sizes of its Q2_0 (42) tensors {doubt}"))
            })?,
            142 => StorageType::Q2_0(128),
            16 => return Err(unsupported("IQ2_XXS")),
            17 => return Err(unsupported("IQ2_XS")),
            18 => return Err(unsupported("IQ3_XXS")),
            19 => return Err(unsupported("IQ1_S")),
            21 => return Err(unsupported("IQ3_S")),
            22 => return Err(unsupported("IQ2_S")),
            29 => return Err(unsupported("IQ1_M")),
            34 => return Err(unsupported("TQ1_0")),
            35 => return Err(unsupported("TQ2_0")),
            39 => return Err(unsupported("MXFP4")),
            143 => return Err(unsupported("PTQ1_0")),
            _ => return Err(unsupported("unknown")),
        })
    }

    /// Type 42 has groups of 64 in llama.cpp and of 128 in Prism's older files. Only the tensors'
    /// extents tell which.
    fn q2_0_layout(&self) -> Option<StorageType> {
        let data = self.file.len().ok()?.saturating_sub(self.data_start);
        let ends = self
            .tensors
            .iter()
            .skip(1)
            .map(|next| next.offset)
            .chain([data]);
        let extents: Vec<_> = self
            .tensors
            .iter()
            .zip(ends)
            .filter(|(tensor, _)| tensor.type_id == 42)
            .collect();
        let fits = |format: &StorageType| {
            extents.iter().all(|(tensor, end)| {
                let weights = tensor
                    .dimensions
                    .iter()
                    .fold(1u64, |all, &size| all.saturating_mul(size));
                let bytes = format.bytes(weights as usize) as u64;
                [bytes, bytes.next_multiple_of(self.alignment)]
                    .contains(&end.saturating_sub(tensor.offset))
            })
        };
        match [64, 128]
            .map(StorageType::Q2_0)
            .iter()
            .filter(|format| fits(format))
            .collect::<Vec<_>>()[..]
        {
            [&format] => Some(format),
            _ => None,
        }
    }
}

struct Header<'a> {
    file: &'a ModelFile,
    reader: Box<dyn BufRead>,
    position: u64,
    items: u64,
}

impl Header<'_> {
    fn fill(&mut self, bytes: &mut [u8]) -> Result<()> {
        self.position += bytes.len() as u64;
        if self.position > MAX_BYTES {
            return Err(self.file.error(format!(
                "its header is over the limit of {} MiB",
                MAX_BYTES >> 20
            )));
        }
        self.reader.read_exact(bytes).map_err(|_| {
            self.file
                .error("it is cut off in its header; download it again")
        })
    }

    fn number<T: bytemuck::Pod>(&mut self) -> Result<T> {
        let mut number = T::zeroed();
        self.fill(bytemuck::bytes_of_mut(&mut number))
            .map(|()| number)
    }

    fn count(&mut self, what: &str, most: u64) -> Result<u64> {
        let count = self.number()?;
        self.within(count, what, most)
    }

    fn within(&self, count: u64, what: &str, most: u64) -> Result<u64> {
        if count > most {
            return Err(self.file.error(format!(
                "its header claims {count} {what}, over the limit of {most}"
            )));
        }
        Ok(count)
    }

    fn string(&mut self) -> Result<String> {
        let mut bytes = vec![0; self.count("bytes in a string", MAX_BYTES)? as usize];
        self.fill(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn key_and_value(&mut self) -> Result<(String, Value)> {
        const ARRAY: u32 = 9;
        let (key, kind) = (self.string()?, self.number()?);
        if kind != ARRAY {
            return Ok((key, self.scalar(kind)?));
        }
        let (kind, count): (_, u64) = (self.number()?, self.number()?);
        self.items = self.within(
            self.items.saturating_add(count),
            "items in its arrays",
            MAX_ITEMS,
        )?;
        Ok((
            key,
            (0..count)
                .map(|_| self.scalar(kind))
                .collect::<Result<_>>()?,
        ))
    }

    fn scalar(&mut self, kind: u32) -> Result<Value> {
        Ok(match kind {
            0 => self.number::<u8>()?.into(),
            1 => self.number::<i8>()?.into(),
            2 => self.number::<u16>()?.into(),
            3 => self.number::<i16>()?.into(),
            4 => self.number::<u32>()?.into(),
            5 => self.number::<i32>()?.into(),
            6 => self.number::<f32>()?.into(),
            7 => (self.number::<u8>()? != 0).into(),
            8 => self.string()?.into(),
            10 => self.number::<u64>()?.into(),
            11 => self.number::<i64>()?.into(),
            12 => self.number::<f64>()?.into(),
            _ => {
                return Err(self.file.error(format!(
                    "its header has a value of the unsupported kind {kind}"
                )));
            }
        })
    }

    fn tensor(&mut self) -> Result<TensorInfo> {
        let (name, rank) = (self.string()?, self.number::<u32>()?);
        if rank > 4 {
            return Err(self.file.error(format!("{name:?} has {rank} dimensions")));
        }
        let dimensions = (0..rank)
            .map(|_| self.count("weights along a side", MAX_DIMENSION))
            .collect::<Result<_>>()?;
        Ok(TensorInfo {
            name,
            dimensions,
            type_id: self.number()?,
            offset: self.number()?,
        })
    }
}

#[test]
fn every_type_decodes_to_the_values_of_the_gguf_package() {
    use super::safetensors::{header, locate_floats};
    let file =
        |name: &str| ModelFile::OnDisk(std::path::Path::new("fixtures/gguf").join(name).into());
    let (tensors, expected) = (
        Gguf::open(&file("types.gguf"))
            .unwrap()
            .locations()
            .unwrap(),
        file("types.safetensors"),
    );
    assert_eq!(tensors.len(), 17);
    for (name, info) in header(&expected).unwrap() {
        let expected = locate_floats(&name, &(&expected, info))
            .unwrap()
            .read()
            .unwrap()
            .to_f32();
        assert!(
            tensors[&name].read().unwrap().to_f32() == expected,
            "{name} decodes to other values"
        );
    }
}
