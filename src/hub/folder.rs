//! Where a model's files come from: a folder, the hub, or the binary itself.

use std::fmt;
use std::path::{Path, PathBuf};

use super::ModelFile;
#[cfg(feature = "harness")]
use super::{Address, Repository};
use crate::{Error, Result};

#[derive(Clone)]
pub enum ModelFolder {
    Local(PathBuf),
    #[cfg(feature = "harness")]
    Hub(std::sync::Arc<Repository>),
    BuiltIn(&'static [(&'static str, &'static [u8])]),
}

impl ModelFolder {
    /// Resolves a path under `base`, or else a hub id. The second value is the file that `name`
    /// ends in, if any.
    pub fn locate(name: &str, base: &Path) -> Result<(Self, Option<String>)> {
        let path = base.join(name);
        if path.is_dir() {
            return Ok((Self::Local(path), None));
        }
        if let (true, Some(folder), Some(file)) = (path.is_file(), path.parent(), path.file_name())
        {
            return Ok((
                Self::Local(folder.into()),
                Some(file.to_string_lossy().into()),
            ));
        }
        #[cfg(feature = "harness")]
        if let Some((address, file)) = Address::model(name) {
            return Ok((Self::Hub(Repository::new(address).into()), file));
        }
        let hub = if cfg!(feature = "harness") {
            ", or a hub id such as owner/name[@revision][/file.gguf]"
        } else {
            ""
        };
        Err(Error::Model(format!(
            "there is no {name:?}; give a model's folder or .gguf file{hub}"
        )))
    }

    /// The file called `name`, downloaded if need be, or `None` if there is no such file.
    pub fn find(&self, name: &str) -> Result<Option<ModelFile>> {
        let path = match self {
            Self::Local(folder) => Some(folder.join(name)).filter(|path| path.exists()),
            #[cfg(feature = "harness")]
            Self::Hub(repository) => repository.find(name)?,
            Self::BuiltIn(files) => {
                return Ok(files
                    .iter()
                    .find(|file| file.0 == name)
                    .map(|file| ModelFile::BuiltIn(file.1)));
            }
        };
        Ok(path.map(|path| ModelFile::OnDisk(path.into())))
    }

    pub fn need(&self, name: &str) -> Result<ModelFile> {
        self.find(name)?
            .ok_or_else(|| Error::Model(format!("{self} has no {name}")))
    }

    /// The hub commit that the files came from.
    pub fn revision(&self) -> Option<&str> {
        match self {
            #[cfg(feature = "harness")]
            Self::Hub(repository) => repository.commit(),
            _ => None,
        }
    }
}

impl fmt::Display for ModelFolder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(folder) => folder.display().fmt(f),
            #[cfg(feature = "harness")]
            Self::Hub(repository) => repository.fmt(f),
            Self::BuiltIn(_) => f.write_str("a built-in model"),
        }
    }
}
