//! What Metal needs beyond Candle's operations. Off macOS, there is nothing to do.

use candle_core::{Device, Error, Result};

pub fn open() -> Result<Device> {
    #[cfg(target_os = "macos")]
    if objc2::runtime::AnyClass::get(c"MTLResidencySetDescriptor").is_none() {
        return Err(Error::msg("this macOS is older than 15"));
    }
    // Candle panics on a Mac that has no GPU, as in some virtual machines.
    let opened = std::panic::catch_unwind(|| releasing(|| Device::new_metal(0)));
    opened.unwrap_or_else(|_| Err(Error::msg("no GPU was found")))
}

/// Runs `work`, and then frees the command buffers and other objects that Metal made for it. They
/// would otherwise last as long as the thread.
pub fn releasing<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_os = "macos")]
    return objc2::rc::autoreleasepool(|_| work());
    #[cfg(not(target_os = "macos"))]
    work()
}

/// Runs `wait`, and keeps up to a gibibyte of the device's idle buffers for the next pass. Candle frees them at every
/// wait, so a topology of many passes would pay again and again to make them.
pub fn keeping_buffers<T>(_device: &Device, wait: impl FnOnce() -> Result<T>) -> Result<T> {
    #[cfg(target_os = "macos")]
    if let Device::Metal(gpu) = _device {
        // A request for one byte gets the smallest idle buffer, or one of that very size if none is left.
        let (mut held, mut bytes) = (Vec::new(), 0);
        loop {
            let buffer = gpu.new_buffer(1, candle_core::DType::U8, "idle")?;
            bytes += buffer.length();
            if buffer.length() == 1 || bytes > 1 << 30 {
                break;
            }
            held.push(buffer);
        }
        return wait();
    }
    wait()
}

/// The memory that the GPU can use without slowing down, if the device is Metal.
#[cfg_attr(not(feature = "harness"), allow(dead_code))]
pub fn working_set(_device: &Device) -> Option<u64> {
    #[cfg(target_os = "macos")]
    if let Device::Metal(gpu) = _device {
        return Some(gpu.recommended_max_working_set_size() as u64);
    }
    None
}
