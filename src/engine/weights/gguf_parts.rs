//! A GGUF model that llama.cpp has split into `NAME-00001-of-00003.gguf` and so on. The first part
//! has the metadata.

use std::collections::BTreeMap;

use super::gguf::Gguf;
use super::{MAX_FILES, MAX_TENSORS, TensorLocation};
use crate::Result;
use crate::hub::{ModelFile, ModelFolder};

/// Opens the file called `name`, which must be a whole model or its first part.
pub fn open_first(folder: &ModelFolder, name: &str) -> Result<Gguf> {
    let first = Gguf::open(&folder.need(name)?)?;
    match first.metadata.get::<usize>("split.no")?.unwrap_or(0) {
        0 => Ok(first),
        _ => Err(first
            .file
            .error("it is a later part of a split model; give the part that is numbered 00001")),
    }
}

/// Every file of the model that starts with `first`, which is called `name`, and their tensors by
/// GGUF name.
pub fn read_parts(
    folder: &ModelFolder,
    name: &str,
    first: &Gguf,
) -> Result<(Vec<ModelFile>, BTreeMap<String, TensorLocation>)> {
    let mut files = vec![first.file.clone()];
    let mut tensors = first.locations()?;
    if first.metadata.get::<usize>("split.count")?.unwrap_or(1) <= 1 {
        return Ok((files, tensors));
    }
    let count = first.metadata.size("split.count", MAX_FILES)?;
    let expected_tensors = first.metadata.size("split.tensors.count", MAX_TENSORS)?;
    let ending = |number: usize| format!("-{number:05}-of-{count:05}.gguf");
    let stem = name.strip_suffix(&ending(1)).ok_or_else(|| {
        first.file.error(format!(
            "it is the first of {count} parts, so its name must end in {}",
            ending(1)
        ))
    })?;
    for index in 1..count {
        let part = Gguf::open(&folder.need(&format!("{stem}{}", ending(index + 1)))?)?;
        let own = part.locations()?;
        let belongs = part.metadata.get("split.no")? == Some(index)
            && part.metadata.get("split.count")? == Some(count)
            && own.keys().all(|name| !tensors.contains_key(name))
            && tensors.len() + own.len() <= expected_tensors;
        if !belongs {
            let number = index + 1;
            return Err(part.file.error(format!(
                "it is not part {number} of this model; download the parts again"
            )));
        }
        tensors.extend(own);
        files.push(part.file);
    }
    if tensors.len() < expected_tensors {
        let found = tensors.len();
        return Err(first.file.error(format!(
            "its parts hold {found} tensors of {expected_tensors}; download them again"
        )));
    }
    Ok((files, tensors))
}
