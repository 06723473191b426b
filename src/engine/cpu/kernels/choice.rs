//! Finds the instruction sets that this processor has, and chooses one.

use super::{InstructionSet, Kernels, LANES, twin};
#[cfg(target_arch = "x86_64")]
use super::{avx2, avx2_vnni, avx512};
#[cfg(target_arch = "aarch64")]
use super::{i8mm, neon};
use crate::{Error, Result, error};

impl Kernels {
    /// Every set that this processor has, slowest first.
    pub fn available() -> Vec<Self> {
        #[cfg(target_arch = "x86_64")]
        let (avx512, is_amd) = (
            |bf16, halved| InstructionSet::Avx512 { bf16, halved },
            avx512::is_amd(),
        );
        let sets = [
            (InstructionSet::Plain, true),
            #[cfg(target_arch = "x86_64")]
            (InstructionSet::Avx2, avx2::detected()),
            #[cfg(target_arch = "x86_64")]
            (InstructionSet::Avx2Vnni, avx2_vnni::detected()),
            #[cfg(target_arch = "x86_64")]
            (avx512(false, false), avx512::detected()),
            #[cfg(target_arch = "x86_64")]
            (avx512(true, !is_amd), avx512::bf16_detected()),
            #[cfg(target_arch = "x86_64")]
            (avx512(true, is_amd), avx512::bf16_detected()),
            #[cfg(target_arch = "aarch64")]
            (InstructionSet::Neon, true),
            #[cfg(target_arch = "aarch64")]
            (
                InstructionSet::NeonI8mm,
                i8mm::detected() && !i8mm::IS_FASTER,
            ),
            #[cfg(target_arch = "aarch64")]
            (InstructionSet::NeonDot, neon::dot_detected()),
            #[cfg(target_arch = "aarch64")]
            (
                InstructionSet::NeonI8mm,
                i8mm::detected() && i8mm::IS_FASTER,
            ),
        ];
        sets.into_iter()
            .filter_map(|(set, found)| found.then_some(Self(set)))
            .collect()
    }

    /// The fastest set, or the one that `ISOLAB_KERNELS` names, once it has matched the plain
    /// kernel here.
    pub fn choose() -> Result<Self> {
        let available = Self::available();
        let names = available.iter().map(|kernels| kernels.name());
        let chosen = match std::env::var("ISOLAB_KERNELS")
            .ok()
            .filter(|name| !name.is_empty())
        {
            None => available[available.len() - 1],
            Some(name) => *available
                .iter()
                .find(|kernels| kernels.name() == name)
                .ok_or_else(|| {
                    Error::Model(format!(
                        "ISOLAB_KERNELS: {}",
                        error::unknown("kernels for this processor:", &name, names)
                    ))
                })?,
        };
        if twin::agrees(chosen, 19, 5)
            && twin::agrees(chosen, LANES, 5)
            && [1, 3]
                .into_iter()
                .all(|blocks| twin::codes_agree(chosen, blocks, 128, 7))
            && twin::look_ups_agree(chosen)
            && twin::pairs_agree(chosen, 7, 5)
            && twin::delta_agrees(chosen, 5)
        {
            return Ok(chosen);
        }
        // The later sets share much, so the advice is the simplest: AVX2 or NEON.
        let simplest = available.get(1).filter(|&&simplest| simplest != chosen);
        Err(Error::Model(format!(
            "the {} kernels compute wrongly here; report it and set ISOLAB_KERNELS={}",
            chosen.name(),
            simplest.unwrap_or(&Self::PLAIN).name()
        )))
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            InstructionSet::Plain => "plain",
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => "avx2",
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2Vnni => "avx2-vnni",
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 { halved: true, .. } => "avx512-amd",
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 { bf16: false, .. } => "avx512",
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 { bf16: true, .. } => "avx512-bf16",
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => "neon",
            #[cfg(target_arch = "aarch64")]
            InstructionSet::NeonDot => "neon-dot",
            #[cfg(target_arch = "aarch64")]
            InstructionSet::NeonI8mm => "neon-i8mm",
        }
    }
}
