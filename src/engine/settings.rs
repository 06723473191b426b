//! Where a model runs, and in what arithmetic.

use crate::keyword::keyword;

keyword! {
    /// How weights are held and multiplied. Label logits are f32 in all of them.
    #[derive(Default)]
    pub enum Precision as "precision" {
        /// The checkpoint's own types, in the fastest arithmetic that keeps them on this device.
        #[default]
        Native = "native",
        /// Weights widened to f32, with f32 arithmetic.
        F32 = "f32",
        /// Weights in bfloat16, with f32 sums.
        Bf16 = "bf16",
        /// Weights quantised on load to 8 bits in blocks of 32. The CPU and CUDA multiply them as
        /// integers, and Metal as floats.
        Int8 = "int8",
        /// The same weights, rounded again on fewer scales where the processor has AVX-512 VNNI.
        /// That takes fewer instructions there, and rounds more.
        W8a8 = "w8a8",
    }
}

keyword! {
    /// What runs the model. A device that is named and missing is an error.
    #[derive(Default)]
    pub enum Device as "device" {
        /// Metal or CUDA where this build has one and the machine has the GPU, and otherwise the
        /// CPU.
        #[default]
        Auto = "auto",
        /// The CPU kernels, on which sharing is exact to the bit.
        Cpu = "cpu",
        /// Apple's GPU.
        Metal = "metal",
        /// An NVIDIA GPU, in a build with the `cuda` feature.
        Cuda = "cuda",
        /// The tensor path that the GPUs use, forced onto the CPU to test it.
        CpuTensor = "cpu-tensor",
    }
}
