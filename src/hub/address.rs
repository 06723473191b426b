//! The ways that a repository, a revision and a file on the hub are written.

use percent_encoding::percent_decode_str;

/// What the address of a dataset's file starts with.
pub const DATASET_PREFIX: &str = "hf://datasets/";

/// A repository at a revision.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    pub is_dataset: bool,
    /// `owner/name`.
    pub id: String,
    /// A branch, a tag or a commit.
    pub revision: String,
}

impl Address {
    /// Reads `owner/name[/file.gguf]`, with `@revision` after the name or the file.
    pub fn model(text: &str) -> Option<(Self, Option<String>)> {
        let is_gguf = |path: &str| path.ends_with(".gguf");
        let (path, revision) = match text.split_once('@') {
            None => (text.to_owned(), None),
            Some((before, after)) => match split_revision(after) {
                Some((revision, file)) if is_gguf(file) => {
                    (format!("{before}/{file}"), Some(revision))
                }
                _ => (before.to_owned(), Some(after)),
            },
        };
        match path.splitn(3, '/').collect::<Vec<_>>()[..] {
            [owner, name] if !is_gguf(name) => {
                Some((Self::new(false, owner, name, revision)?, None))
            }
            [owner, name, file] if is_gguf(file) => {
                Some((Self::new(false, owner, name, revision)?, Some(file.into())))
            }
            _ => None,
        }
    }

    /// Reads what follows [`DATASET_PREFIX`]: `owner/name[@revision]/file`.
    pub fn dataset(text: &str) -> Option<(Self, String)> {
        let (owner, rest) = text.split_once('/')?;
        let (name, rest) = rest.split_at(rest.find(['/', '@'])?);
        let (revision, file) = match rest.strip_prefix('@') {
            Some(rest) => split_revision(rest).map(|(revision, file)| (Some(revision), file))?,
            None => (None, &rest[1..]),
        };
        Some((Self::new(true, owner, name, revision)?, file.into()))
    }

    fn new(is_dataset: bool, owner: &str, name: &str, revision: Option<&str>) -> Option<Self> {
        let is_name = |part: &str| {
            part.starts_with(char::is_alphanumeric)
                && part
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let revision = match revision {
            None => "main".into(),
            Some("~parquet") => "refs/convert/parquet".into(),
            Some(written) => percent_decode_str(written).decode_utf8().ok()?.into_owned(),
        };
        let is_valid = is_name(owner) && is_name(name) && stays_inside(&revision);
        is_valid.then(|| Self {
            is_dataset,
            id: format!("{owner}/{name}"),
            revision,
        })
    }

    pub(super) fn kind(&self) -> &'static str {
        if self.is_dataset { "dataset" } else { "model" }
    }

    /// The repository's path on the hub.
    pub(super) fn path(&self) -> String {
        format!(
            "{}{}",
            if self.is_dataset { "datasets/" } else { "" },
            self.id
        )
    }
}

/// A revision and the file after it. The hub's own references, such as `refs/pr/1`, have three
/// parts.
fn split_revision(text: &str) -> Option<(&str, &str)> {
    let parts = if text.starts_with("refs/") { 3 } else { 1 };
    let (slash, _) = text.match_indices('/').nth(parts - 1)?;
    Some((&text[..slash], &text[slash + 1..]))
}

/// Whether `name`, which comes from a spec, a checkpoint or a server, is safe as a path in the
/// cache.
pub(super) fn stays_inside(name: &str) -> bool {
    !name
        .split(['/', '\\'])
        .any(|part| ["", ".", ".."].contains(&part) || part.ends_with(':'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_models_revision_may_stand_before_or_after_its_file() {
        for (text, revision, file) in [
            ("a/b", "main", None),
            ("a/b@feature/x", "feature/x", None),
            ("a/b@refs/pr/1", "refs/pr/1", None),
            ("a/b@refs/pr/1/m.gguf", "refs/pr/1", Some("m.gguf")),
            ("a/b@refs%2Fpr%2F1/q/m.gguf", "refs/pr/1", Some("q/m.gguf")),
            ("a/b/m.gguf@v2", "v2", Some("m.gguf")),
        ] {
            let (address, found) = Address::model(text).unwrap();
            assert_eq!(
                (&*address.id, &*address.revision, found.as_deref()),
                ("a/b", revision, file),
                "{text}"
            );
        }
        assert_eq!(
            ["a/b@..%2Fx", "a/b@", "a/b/c", "../b"].map(Address::model),
            [None, None, None, None]
        );
    }

    #[test]
    fn the_parquet_branch_has_three_spellings() {
        for revision in [
            "~parquet",
            "refs%2Fconvert%2Fparquet",
            "refs/convert/parquet",
        ] {
            let (address, file) =
                Address::dataset(&format!("a/b@{revision}/test/0.parquet")).unwrap();
            assert_eq!(
                (&*address.revision, &*file),
                ("refs/convert/parquet", "test/0.parquet")
            );
        }
        assert_eq!(Address::dataset("a/b/x@y.csv").unwrap().1, "x@y.csv");
    }
}
