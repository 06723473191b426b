//! Random edits of a valid input. Nothing guides them but the input's own words.

use std::ops::Range;

use rand::Rng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

/// Counts at which arithmetic, a limit or a type changes.
const COUNTS: [u64; 14] = [
    0,
    1,
    2,
    3,
    31,
    32,
    255,
    256,
    65_536,
    1 << 24,
    (1 << 31) - 1,
    u32::MAX as u64,
    1 << 63,
    u64::MAX,
];

/// Values and syntax of JSON, YAML and CSV, divided by `|`.
const WORDS: &str = "null|true|false|-1|0.5|-0.0|1e308|-1e308|1e-320|1e999|.nan|.inf|\"\"|\" \
                     \"|[]|{}|[[]]|[null]|{\"a\":1}|\"\\ud800\"|\"\\u0000\"|\u{feff}|é|\u{fdd0}|\\
                     n|\r\n|\t|\"|,|;|: |- |&a |*a|<<: |!tag |---\n|{{";

/// Makes one to four edits of `input`, some of them with parts of `donor`.
pub fn mutate(input: &mut Vec<u8>, donor: &[u8], random: &mut ChaCha8Rng) {
    // A text that is no longer UTF-8, or a binary file whose fields have shifted, is refused at
    // once. Most edits therefore keep to the input's kind.
    let is_text = str::from_utf8(input).is_ok();
    for _ in 0..*[1, 1, 1, 2, 2, 4].choose(random).unwrap() {
        let edit = if random.random_bool(0.15) {
            anywhere
        } else if is_text {
            in_text
        } else {
            in_place
        };
        let (place, with) = edit(input, donor, random);
        input.splice(place, with);
    }
}

type Edit = (Range<usize>, Vec<u8>);

fn anywhere(input: &[u8], donor: &[u8], random: &mut ChaCha8Rng) -> Edit {
    let place = span(input, random);
    match random.random_range(0..5) {
        0 => (place, Vec::new()),
        1 => (place.start..input.len(), Vec::new()),
        2 => (
            place.clone(),
            input[place].repeat(random.random_range(2..200)),
        ),
        3 => (place.clone(), place.map(|_| random.random()).collect()),
        _ => (place, donor[span(donor, random)].to_vec()),
    }
}

fn in_place(input: &[u8], _: &[u8], random: &mut ChaCha8Rng) -> Edit {
    let at = span(input, random).start;
    let with = match input.get(at) {
        Some(byte) if random.random_bool(0.3) => vec![byte ^ (1 << random.random_range(0..8))],
        Some(_) if random.random_bool(0.3) => vec![random.random_range(0..44)],
        _ => {
            COUNTS.choose(random).unwrap().to_le_bytes()[..1 << random.random_range(0..4)].to_vec()
        }
    };
    (at..input.len().min(at + with.len()), with)
}

fn in_text(input: &[u8], donor: &[u8], random: &mut ChaCha8Rng) -> Edit {
    let word: fn(u8) -> bool = |byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
    let number: fn(u8) -> bool = |byte| byte.is_ascii_digit() || b"-.".contains(&byte);
    let value: fn(u8) -> bool = |byte| !b":,[]{}\n".contains(&byte);
    let line: fn(u8) -> bool = |byte| byte != b'\n';
    let kind = *[word, number, value, line].choose(random).unwrap();
    let with = match random.random_range(0..5) {
        0 => COUNTS.choose(random).unwrap().to_string().into(),
        1 => WORDS
            .split('|')
            .collect::<Vec<_>>()
            .choose(random)
            .unwrap()
            .as_bytes()
            .to_vec(),
        2 => input[run(input, kind, random)].to_vec(),
        3 => random.random_range(0..10).to_string().into(),
        _ => donor[run(donor, kind, random)].to_vec(),
    };
    (run(input, kind, random), with)
}

fn span(bytes: &[u8], random: &mut ChaCha8Rng) -> Range<usize> {
    let start = random.random_range(0..=bytes.len());
    start..bytes.len().min(start + (1 << random.random_range(0..7)))
}

/// The first whole run of one kind of byte from a random place on.
fn run(bytes: &[u8], kind: fn(u8) -> bool, random: &mut ChaCha8Rng) -> Range<usize> {
    let find = |from: usize, wanted| {
        (from..bytes.len())
            .find(|&at| kind(bytes[at]) == wanted)
            .unwrap_or(bytes.len())
    };
    let inside = find(span(bytes, random).start, true);
    (0..inside)
        .rfind(|&at| !kind(bytes[at]))
        .map_or(0, |at| at + 1)..find(inside, false)
}
