//! The longest side that a picture is given. A cell's reference has the model's own.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Cell, Declaration, Extent, Flag, Role};
use crate::decider::Settings;
use crate::engine::Vision;

pub struct ImageSizeAxis;

impl Declaration for ImageSizeAxis {
    type Value = ImageSize;
    type Written = ImageSize;

    fn help(&self) -> &'static str {
        "The longest side that a picture is given, in pixels, or `native` for the model's own"
    }

    fn role(&self) -> Role {
        Role::Layout
    }

    fn changes_inference(&self, _: &Cell) -> bool {
        true
    }

    fn default() -> ImageSize {
        ImageSize(None)
    }

    fn values(written: &ImageSize, _: Extent) -> Vec<ImageSize> {
        vec![*written]
    }

    fn configure(&self, cell: &Cell, settings: &mut Settings) {
        settings.image_size = cell.image_size.0;
    }

    fn flag(&self) -> Option<Flag> {
        Some(Flag::Value("PIXELS"))
    }

    fn phrase(&self, _: &str, value: Option<&str>) -> Option<String> {
        Some(format!(
            "at {} px",
            value.filter(|&value| value != "native")?
        ))
    }
}

/// None is `native`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub struct ImageSize(pub Option<NonZeroU32>);

impl TryFrom<Value> for ImageSize {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match NonZeroU32::deserialize(&value) {
            Ok(size) if size.get() <= Vision::MAX_SIZE => Ok(Self(Some(size))),
            _ if value == "native" => Ok(Self(None)),
            _ => Err(format!(
                "{value} is no image size; give native, or a number of pixels from 1 to {}",
                Vision::MAX_SIZE
            )),
        }
    }
}

impl From<ImageSize> for Value {
    fn from(ImageSize(size): ImageSize) -> Self {
        size.map_or("native".into(), |size| size.get().into())
    }
}
