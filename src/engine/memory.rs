//! Whether a model's weights fit in the memory that this process may still use.

use indicatif::HumanBytes;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::backend::Opened;
use super::tensor::metal;
use super::weights::{StorageType, TensorLocation, is_multiplied};
use super::{Backend, Device, Network, Precision};

impl Network {
    /// What to say before loading weights that will not fit. The system would end the process with
    /// no message.
    pub(crate) fn memory_warning(&self, precision: Precision, device: Device) -> Option<String> {
        // A CUDA device has memory of its own, and says when that runs out.
        let device = Backend::open(device)
            .ok()
            .filter(|backend| backend.device != Device::Cuda)?
            .device;
        let needed = self.loaded_bytes(precision, device);
        let (free, place) = free_memory().into_iter().chain(gpu_limit(device)).min()?;
        let int8 = self.loaded_bytes(Precision::Int8, device);
        let cure = match int8 < free {
            true => format!("in the precision int8 they take {}", HumanBytes(int8)),
            false => "use a smaller model or a quantised GGUF file".to_owned(),
        };
        (needed > free).then(|| {
            format!(
                "the weights of {} take {}, and only {} is free {place}, so the system may kill \
                 isolab; {cure}",
                self.folder,
                HumanBytes(needed),
                HumanBytes(free),
            )
        })
    }

    /// The weights alone: a request's keys and values come on top.
    fn loaded_bytes(&self, precision: Precision, device: Device) -> u64 {
        let size = |tensor: &TensorLocation, format: StorageType| {
            (tensor.rows * format.bytes(tensor.columns.next_multiple_of(format.block().0))) as u64
        };
        let on_device = |stored: StorageType| match (precision, stored) {
            _ if device == Device::Cpu => stored,
            (Precision::F32, _) | (_, StorageType::F16) => StorageType::F32,
            (_, StorageType::Q1_0 | StorageType::Q2_0(_)) => StorageType::Q4_0,
            (_, StorageType::IQ4_NL | StorageType::IQ4_XS) => StorageType::Q8_0,
            (_, StorageType::Affine2(_)) => StorageType::Q4_1,
            _ => stored,
        };
        let bytes = |(name, tensor): (&String, &TensorLocation)| {
            let format = match (precision, tensor.format) {
                (_, stored) if !is_multiplied(name, tensor) => stored,
                (Precision::Bf16, _) => StorageType::BF16,
                (Precision::Int8 | Precision::W8a8, stored) if stored.is_float() => {
                    StorageType::Q8_0
                }
                (_, stored) => on_device(stored),
            };
            size(tensor, format)
        };
        // The tensor path has a copy of the LM head besides the host's.
        let head = ["lm_head.weight", "embed_tokens.weight"]
            .into_iter()
            .find_map(|name| self.weights.tensors.get(name))
            .filter(|_| device != Device::Cpu)
            .map_or(0, |head| size(head, on_device(head.format)));
        let adapter = self
            .adapter
            .as_ref()
            .map_or(0, |adapter| adapter.bytes() as u64);
        self.weights
            .tensors
            .iter()
            .map(bytes)
            .fold(adapter.saturating_add(head), u64::saturating_add)
    }
}

/// What Metal lets the GPU use, which is a part of the machine's memory.
fn gpu_limit(device: Device) -> Option<(u64, &'static str)> {
    match Opened::open(device).ok()? {
        Opened::Tensors(device) => Some((metal::working_set(&device)?, "to the GPU")),
        Opened::Cpu(_) => None,
    }
}

/// The free bytes, and what bounds them. Cached files count as free, since the system gives them
/// up.
fn free_memory() -> Option<(u64, &'static str)> {
    let (mut system, own) = (System::new(), sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[own]),
        false,
        ProcessRefreshKind::nothing(),
    );
    // What macOS calls available includes the memory that other programs are using.
    let available = match cfg!(target_os = "macos") {
        true => system.total_memory().saturating_sub(system.used_memory()),
        false => system.available_memory(),
    };
    let machine = Some((available, "on this machine")).filter(|&(bytes, _)| bytes > 0);
    // A container may see its own group as the root, under another name than the process gives.
    let group = system
        .process(own)
        .and_then(|process| process.cgroup_limits())
        .or_else(|| system.cgroup_limits());
    let group = group.filter(|group| group.total_memory < system.total_memory());
    let group = group.map(|group| {
        (
            group.total_memory.saturating_sub(group.rss),
            "in this job or container",
        )
    });
    machine.into_iter().chain(group).min()
}

#[test]
fn the_estimate_is_what_the_loader_then_holds() {
    for model in [
        "tiny/llama",
        "tiny/qwen2",
        "gguf/qwen3_5.gguf",
        "gguf/gemma3.gguf",
        "ternary/q2_0-g64.gguf",
        "ternary/mlx",
        "adapters/llama",
    ] {
        let network = Network::open(&format!("fixtures/{model}")).unwrap();
        for &precision in Precision::ALL {
            let held = network.load(precision, Device::Cpu).unwrap().weight_bytes() as u64;
            assert_eq!(
                network.loaded_bytes(precision, Device::Cpu),
                held,
                "{model} in {precision}"
            );
        }
    }
}

/// The tiny Llama's head is 443 by 40, and is stored in two bytes a weight.
#[test]
fn the_estimate_for_the_tensor_path_counts_its_copy_of_the_head() {
    let network = Network::open("fixtures/tiny/llama").unwrap();
    let [cpu, tensors] = [Device::Cpu, Device::CpuTensor]
        .map(|device| network.loaded_bytes(Precision::Bf16, device));
    assert_eq!(tensors - cpu, 443 * 40 * 2);
}
