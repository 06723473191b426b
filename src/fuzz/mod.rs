//! Feeds our parsers damaged copies of valid inputs. Each must be accepted or refused, with no
//! panic and no hang.
//!
//! A target runs a fixed number of cases, or for `ISOLAB_FUZZ_SECONDS`. `ISOLAB_FUZZ_SEED` picks
//! other cases.

mod mutate;
mod targets;

use std::path::Path;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::Result;
use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

/// Far more than any case takes on a busy machine.
const HANG: Duration = Duration::from_secs(300);

/// A valid input, and the folder that it is read in.
struct Specimen {
    folder: tempfile::TempDir,
    file: String,
    /// The part that is edited.
    head: Vec<u8>,
    /// Makes the file from that part.
    pack: Box<dyn Fn(Vec<u8>) -> Vec<u8>>,
}

impl Specimen {
    fn new(file: &str, head: impl Into<Vec<u8>>) -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            file: file.into(),
            head: head.into(),
            pack: Box::new(|head| head),
        }
    }

    /// A file of the checkout, alone.
    fn of(path: impl AsRef<Path>) -> Self {
        Self::new(
            &path.as_ref().file_name().unwrap().to_string_lossy(),
            fs::read(&path).unwrap(),
        )
    }

    /// The same with the files beside it.
    fn among(path: impl AsRef<Path>) -> Self {
        let sample = Self::of(&path);
        for file in fs::read_dir(path.as_ref().parent().unwrap())
            .unwrap()
            .map(Result::unwrap)
        {
            fs::copy(file.path(), sample.folder.path().join(file.file_name())).unwrap();
        }
        sample
    }

    /// What `read` says of the file that `head` makes. A panic or a hang leaves that file on the
    /// disk.
    fn read(&mut self, head: Vec<u8>, read: fn(&Path) -> Result<()>) -> Result<(), String> {
        let path = self.folder.path().join(&self.file);
        fs::write(&path, (self.pack)(head)).unwrap();
        let ((sender, outcome), input) = (mpsc::channel(), path.clone());
        thread::spawn(move || sender.send(read(&input).map_err(|error| format!("{error:#}"))));
        outcome.recv_timeout(HANG).unwrap_or_else(|_| {
            self.folder.disable_cleanup(true);
            panic!("{} caused a panic or a hang", path.display())
        })
    }
}

fn fuzz(name: &str, cases: usize, mut samples: Vec<Specimen>, read: fn(&Path) -> Result<()>) {
    let setting = |key| {
        env::var(key)
            .ok()
            .map(|number| number.parse::<u64>().expect(key))
    };
    let (seconds, seed) = (
        setting("ISOLAB_FUZZ_SECONDS"),
        setting("ISOLAB_FUZZ_SEED").unwrap_or(0),
    );
    let heads: Vec<_> = samples.iter().map(|sample| sample.head.clone()).collect();
    for sample in &mut samples {
        sample
            .read(sample.head.clone(), read)
            .expect("a sample is valid");
    }
    let (mut random, start, mut done, mut accepted) =
        (ChaCha8Rng::seed_from_u64(seed), Instant::now(), 0, 0);
    while seconds.map_or(done < cases, |seconds| start.elapsed().as_secs() < seconds) {
        let turn = done % samples.len();
        let mut head = heads[turn].clone();
        mutate::mutate(&mut head, heads.choose(&mut random).unwrap(), &mut random);
        accepted += usize::from(samples[turn].read(head, read).is_ok());
        done += 1;
    }
    println!("{name}: {done} cases from seed {seed}, {accepted} of them accepted");
    assert!(
        0 < accepted && accepted < done,
        "the edits must reach both sides of the checks"
    );
}
