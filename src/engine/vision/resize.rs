//! Resizes as Pillow does, since that is what these models were trained behind.

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::RgbImage;

use crate::{Error, Result};

/// The width comes first and is rounded to bytes, which decides how a sharp edge rings.
pub fn resize(
    pixels: RgbImage,
    (width, height): (u32, u32),
    filter: FilterType,
) -> Result<RgbImage> {
    let tall = pixels.height();
    one_way(
        one_way(pixels, (width, tall), filter)?,
        (width, height),
        filter,
    )
}

fn one_way(pixels: RgbImage, (width, height): (u32, u32), filter: FilterType) -> Result<RgbImage> {
    if pixels.dimensions() == (width, height) {
        return Ok(pixels);
    }
    let mut resized = RgbImage::new(width, height);
    let from = TypedImageRef::<U8x3>::from_buffer(pixels.width(), pixels.height(), &pixels)
        .map_err(failed)?;
    let mut to = TypedImage::<U8x3>::from_buffer(width, height, &mut resized).map_err(failed)?;
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(filter));
    Resizer::new()
        .resize_typed(&from, &mut to, &options)
        .map_err(failed)?;
    Ok(resized)
}

/// `shape` with `longest` as its longer side, and the other in proportion and cut to a whole number.
pub fn in_proportion((width, height): (u32, u32), longest: u32) -> (u32, u32) {
    let aspect = f64::from(width) / f64::from(height);
    match width >= height {
        true => (longest, (f64::from(longest) / aspect) as u32),
        false => ((f64::from(longest) * aspect) as u32, longest),
    }
}

fn failed(why: impl std::fmt::Display) -> Error {
    Error::Request(format!("the picture cannot be resized: {why}"))
}
