//! A picture that is part of a state.

use std::fmt;
use std::io::Cursor;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, Rgb, RgbImage};
use serde_json::Value;
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::options::DecoderOptions;

use crate::hash::sha256;
use crate::{Error, Result};

/// The most pictures in one state.
pub const MAX_PICTURES: usize = 8;
const FORMATS: [ImageFormat; 3] = [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::WebP];

/// A PNG, JPEG or WebP file. It is decoded only when its pixels are needed, and a clone shares the
/// bytes.
#[derive(Clone)]
pub struct Picture {
    bytes: Arc<[u8]>,
    format: ImageFormat,
    sha256: String,
    /// Once it is upright.
    size: (u32, u32),
}

impl Picture {
    /// The largest file.
    pub const MAX_BYTES: usize = 12 << 20;
    /// Enough for a camera's 50 megapixels. At 16 bits and with transparency they take 416 MB.
    pub const MAX_PIXELS: u64 = 52_000_000;

    /// The longest side. Resizing a thin strip takes memory in step with its length.
    pub const MAX_SIDE: u32 = 32_768;

    /// Reads the header of a file's `bytes`, and refuses a picture that is past the limits.
    pub fn new(bytes: Vec<u8>) -> Result<Self> {
        if bytes.len() > Self::MAX_BYTES {
            return Err(refusal(format!(
                "is over the limit of {} MiB; scale it down",
                Self::MAX_BYTES >> 20
            )));
        }
        let format = Self::format_of(&bytes)
            .ok_or_else(|| refusal("is no PNG, JPEG or WebP file; convert it"))?;
        let (size, orientation) = {
            let mut decoder = decoder(&bytes, format)?;
            (
                decoder.dimensions(),
                decoder.orientation().map_err(damaged)?,
            )
        };
        let (width, height) = size;
        if !(1..=Self::MAX_PIXELS).contains(&(u64::from(width) * u64::from(height))) {
            return Err(refusal(format!(
                "has {width} by {height} pixels, and the limit is {} million; scale it down",
                Self::MAX_PIXELS / 1_000_000
            )));
        }
        if width.max(height) > Self::MAX_SIDE {
            return Err(refusal(format!(
                "has {width} by {height} pixels, and the limit for a side is {}; scale it down",
                Self::MAX_SIDE
            )));
        }
        let is_on_its_side = matches!(
            orientation,
            Orientation::Rotate90
                | Orientation::Rotate270
                | Orientation::Rotate90FlipH
                | Orientation::Rotate270FlipH
        );
        Ok(Self {
            sha256: sha256(&bytes),
            bytes: bytes.into(),
            format,
            size: if is_on_its_side {
                (height, width)
            } else {
                size
            },
        })
    }

    /// Reads `data:image/png;base64,...`. No other kind of address is ever followed.
    pub fn from_data_url(url: &str) -> Result<Self> {
        let encoded = url
            .strip_prefix("data:")
            .and_then(|rest| rest.split_once(";base64,"));
        let (_, encoded) = encoded
            .ok_or_else(|| refusal("is no data URL; write it as data:image/png;base64,..."))?;
        let unwrapped = Vec::from_iter(encoded.bytes().filter(|byte| !byte.is_ascii_whitespace()));
        let bytes = BASE64_STANDARD.decode(unwrapped);
        Self::new(bytes.map_err(|_| refusal("is not valid Base64"))?)
    }

    /// The `images` of a wire request.
    pub(crate) fn all_from_wire(images: &Value) -> Result<Vec<Self>> {
        let urls = match images {
            Value::Null => return Ok(Vec::new()),
            Value::String(text) if text.is_empty() => return Ok(Vec::new()),
            Value::Array(urls) => urls,
            _ => {
                return Err(Error::Request(
                    "\"images\" must be a list of data URLs".into(),
                ));
            }
        };
        check_count(urls.len())?;
        let read = |(number, url): (usize, &Value)| {
            let picture = Self::from_data_url(url.as_str().unwrap_or_default());
            picture.map_err(|why| Error::Request(format!("item {number} of \"images\": {why}")))
        };
        (1..).zip(urls).map(read).collect()
    }

    pub(crate) fn format_of(bytes: &[u8]) -> Option<ImageFormat> {
        image::guess_format(bytes)
            .ok()
            .filter(|format| FORMATS.contains(format))
    }

    /// The file as a data URL.
    pub fn to_data_url(&self) -> String {
        data_url(self.format, &self.bytes)
    }

    /// The SHA-256 of the file.
    pub fn sha256(&self) -> &str {
        &self.sha256
    }

    /// Its width and height, once it is upright.
    pub fn size(&self) -> (u32, u32) {
        self.size
    }

    /// Decodes it, turns it as its EXIF tag says, and puts white behind whatever is transparent.
    pub(crate) fn pixels(&self) -> Result<RgbImage> {
        if self.format == ImageFormat::Jpeg {
            self.check_jpeg_is_whole()?;
        }
        let mut decoder = decoder(&self.bytes, self.format)?;
        let orientation = decoder.orientation().map_err(damaged)?;
        let decoded = DynamicImage::from_decoder(decoder).map_err(damaged)?;
        let mut flat = DynamicImage::from(on_white(decoded));
        flat.apply_orientation(orientation);
        Ok(flat.into_rgb8())
    }

    /// `image` decodes a JPEG file leniently, and fills a missing part with grey.
    fn check_jpeg_is_whole(&self) -> Result<()> {
        let strict = DecoderOptions::default()
            .set_strict_mode(true)
            .set_max_width(usize::MAX)
            .set_max_height(usize::MAX);
        let mut decoder = JpegDecoder::new_with_options(Cursor::new(&self.bytes), strict);
        decoder.decode().map(drop).map_err(damaged)
    }

    /// A small copy as a data URL, for a report.
    #[cfg(feature = "harness")]
    pub(crate) fn thumbnail(&self) -> Result<String> {
        const LONGEST_SIDE: u32 = 384;
        let longest = LONGEST_SIDE.min(self.size.0.max(self.size.1));
        let small = DynamicImage::from(self.pixels()?).thumbnail(longest, longest);
        let mut file = Cursor::new(Vec::new());
        small
            .write_to(&mut file, ImageFormat::Jpeg)
            .map_err(damaged)?;
        Ok(data_url(ImageFormat::Jpeg, file.get_ref()))
    }
}

pub(crate) fn check_count(count: usize) -> Result<()> {
    match count > MAX_PICTURES {
        true => Err(Error::Request(format!(
            "there are {count} pictures, over the limit of {MAX_PICTURES} for one state; split it"
        ))),
        false => Ok(()),
    }
}

pub(crate) fn data_url(format: ImageFormat, bytes: &[u8]) -> String {
    format!(
        "data:{};base64,{}",
        format.to_mime_type(),
        BASE64_STANDARD.encode(bytes)
    )
}

fn decoder(bytes: &[u8], format: ImageFormat) -> Result<impl ImageDecoder> {
    ImageReader::with_format(Cursor::new(bytes), format)
        .into_decoder()
        .map_err(damaged)
}

fn on_white(image: DynamicImage) -> RgbImage {
    if !image.has_alpha() {
        return image.into_rgb8();
    }
    let image = image.into_rgba8();
    RgbImage::from_fn(image.width(), image.height(), |x, y| {
        let [red, green, blue, alpha] = image[(x, y)].0.map(u32::from);
        Rgb([red, green, blue]
            .map(|value| ((value * alpha + 255 * (255 - alpha) + 127) / 255) as u8))
    })
}

fn refusal(what: impl fmt::Display) -> Error {
    Error::Request(format!("the picture {what}"))
}

fn damaged(why: impl fmt::Display) -> Error {
    refusal(format!(
        "is damaged or cut off ({}); save it again",
        why.to_string().trim()
    ))
}

impl PartialEq for Picture {
    fn eq(&self, other: &Self) -> bool {
        self.sha256 == other.sha256
    }
}

impl fmt::Debug for Picture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Picture({:?}, {})", self.size, self.sha256)
    }
}
