//! SHA-256 in hexadecimal, by which files, prompts and rows are told apart.

use std::io::{self, BufRead};

use sha2::{Digest, Sha256};

/// The hash of `content`.
pub fn sha256(content: impl AsRef<[u8]>) -> String {
    Hasher(Sha256::new_with_prefix(content)).finish()
}

/// Hashes files that are too large to hold.
#[derive(Default)]
pub struct Hasher(Sha256);

impl Hasher {
    /// Adds all that `reader` has.
    pub fn read(&mut self, mut reader: impl BufRead) -> io::Result<()> {
        while let bytes @ [_, ..] = reader.fill_buf()? {
            let length = bytes.len();
            self.0.update(bytes);
            reader.consume(length);
        }
        Ok(())
    }

    pub fn finish(self) -> String {
        self.0
            .finalize()
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect()
    }
}
