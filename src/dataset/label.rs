//! Matches a label in the data to one of a question's options.

use anyhow::{Result, bail, ensure};

use super::text::fold;
use crate::decision::quote::{excerpt, is_withholding, quoted};
use crate::decision::{Content, Kind, Question};
use crate::error::unknown;

const NOUL_WORDS: [[&str; 5]; 2] = [
    ["yes", "true", "y", "t", "1"],
    ["no", "false", "n", "f", "0"],
];
/// How pandas spells a missing value once it has become text.
const MISSING: [&str; 2] = ["nan", "<na>"];

/// The data's own spellings of each option, in the options' order.
pub type Codes = [Vec<String>];

/// The place of the option that `label` names.
pub fn option(question: &Question, label: &str, codes: &Codes) -> Result<usize> {
    let spellings = || codes.iter().flatten().map(String::as_str);
    if let Some(found) = find(spellings(), label)? {
        let mut places = codes
            .iter()
            .enumerate()
            .flat_map(|(place, spellings)| spellings.iter().map(move |_| place));
        let (place, options) = (
            places.nth(found).expect("a spelling has a place"),
            question.options().len(),
        );
        ensure!(
            place < options,
            "{} stands for option {} and there are {options}",
            quoted(label),
            place + 1
        );
        return Ok(place);
    }
    // Among ratings from 1 to 5, a 0 is a slip and not the first level.
    let is_code = !codes.is_empty() && is_number(label);
    match if is_code {
        None
    } else {
        by_name(question, label)?
    } {
        Some(place) => Ok(place),
        None => {
            let names = question
                .option_names()
                .filter(|name| codes.is_empty() || !is_number(name));
            bail!(unmatched(label, spellings().chain(names)))
        }
    }
}

/// Whether `label`, which names no option, says that there is none.
pub fn is_missing(label: &str) -> bool {
    MISSING.contains(&fold(label).as_str())
}

/// Refuses a list in which one option's own name stands in the place of another, as in `[no, yes]`.
pub fn check_order(question: &Question, codes: &Codes) -> Result<()> {
    for (place, spellings) in codes.iter().enumerate() {
        // Numbers count classes and levels, whatever those are called.
        for code in spellings
            .iter()
            .filter(|code| question.kind() == Kind::Noul || !is_number(code))
        {
            if let Some(named) = by_name(question, code)?.filter(|&named| named != place) {
                let [meant, named] = [place, named].map(|option| &question.options()[option].name);
                bail!(
                    "in labels, {code:?} stands in the place of {meant}, and by itself it means \
                     {named}. List them in the order {}; or, if this is meant, say so by name, as \
                     in {{{meant}: {code}, ...}}",
                    Vec::from_iter(question.option_names()).join(", ")
                );
            }
        }
    }
    Ok(())
}

fn is_number(label: &str) -> bool {
    label.trim().parse::<f64>().is_ok_and(f64::is_finite)
}

/// Says that `label` is none of `names`. Every digit is one slip from every other, so none is
/// suggested.
pub fn unmatched<'a>(label: &str, names: impl Iterator<Item = &'a str>) -> String {
    let (label, names) = (excerpt(label), Vec::from_iter(names));
    match label.chars().count() < 3 && names.iter().any(|name| name.chars().count() == 1) {
        _ if is_withholding() => format!("the label {label} is none of the options"),
        true => format!("unknown option {label:?}; use one of {}", names.join(", ")),
        false => unknown("option", &label, names),
    }
}

fn by_name(question: &Question, label: &str) -> Result<Option<usize>> {
    match question.kind() {
        Kind::Choice => find(question.option_names(), label),
        Kind::Noul => Ok(find(NOUL_WORDS.concat(), label)?.map(|word| word / NOUL_WORDS[0].len())),
        Kind::Score => {
            let levels = question
                .options()
                .iter()
                .map(|level| level.description.as_ref().map(Content::text));
            let levels: Vec<_> = levels.map(Option::unwrap_or_default).collect();
            match (
                find(question.option_names(), label)?,
                find(levels.iter().map(|level| &**level), label)?,
            ) {
                (Some(counted), Some(described)) if counted != described => {
                    bail!(
                        "{label:?} is both the number of level {counted} and the text of level \
                         {described}"
                    )
                }
                (counted, described) => Ok(counted.or(described)),
            }
        }
    }
}

/// The name that is `label` as it is spelt, or else but for letter case and surrounding spaces, or
/// else as the whole number that a data frame wrote as 2.0. So `01` is never `1`, nor `1.10` `1.1`.
pub fn find<'a>(names: impl IntoIterator<Item = &'a str>, label: &str) -> Result<Option<usize>> {
    let names: Vec<&str> = names.into_iter().collect();
    if let Some(exact) = names.iter().position(|name| *name == label) {
        return Ok(Some(exact));
    }
    let folded = fold(label);
    let whole = folded
        .parse::<f64>()
        .ok()
        .filter(|number| folded.contains(['.', 'e']) && number.fract() == 0.0);
    for spelling in [folded]
        .into_iter()
        .chain(whole.map(|number| number.to_string()))
    {
        match Vec::from_iter((0..names.len()).filter(|&place| fold(names[place]) == spelling))[..] {
            [] => {}
            [only] => return Ok(Some(only)),
            [one, other, ..] => {
                let [label, one, other] = [label, names[one], names[other]].map(quoted);
                bail!("{label} could be {one} or {other}; spell it as one of them")
            }
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn places<const N: usize>(
        question: Value,
        codes: &[&str],
        labels: [&str; N],
    ) -> [Option<usize>; N] {
        let (question, codes) = (
            Question::from_wire(&question).unwrap(),
            codes.iter().map(|code| vec![code.to_string()]),
        );
        labels.map(|label| option(&question, label, &Vec::from_iter(codes.clone())).ok())
    }

    fn choice(names: &[&str]) -> Value {
        json!({"type": "choice", "criteria": names.iter().map(|name| (*name, ())).collect::<Value>()})
    }

    #[test]
    fn case_spaces_and_the_form_of_an_accent_do_not_count_unless_they_tell_options_apart() {
        let labels = [" CAFÉ\u{a0}", "cafe\u{301}", "cafe", "US", "us", "Us"];
        assert_eq!(
            places(choice(&["Café", "US", "us"]), &[], labels),
            [Some(0), Some(0), None, Some(1), Some(2), None]
        );
    }

    #[test]
    fn what_a_keyboard_or_a_spreadsheet_substitutes_does_not_count() {
        let labels = ["Don’t know", "don't\u{a0}know", "ｏｋ", "２"];
        assert_eq!(
            places(choice(&["don't know", "OK", "2"]), &[], labels),
            [Some(0), Some(0), Some(1), Some(2)]
        );
    }

    #[test]
    fn a_number_keeps_its_spelling_but_for_a_data_frames_point() {
        let labels = ["01", "1", "1.0", "001", "1.10", "1.1"];
        assert_eq!(
            places(choice(&["01", "1", "1.10"]), &[], labels),
            [Some(0), Some(1), Some(1), None, Some(2), None]
        );
    }

    #[test]
    fn codes_replace_level_numbers_and_leave_words_alone() {
        let score = json!({"type": "score", "criteria": ["low", "middling", "high"]});
        assert_eq!(
            places(score.clone(), &[], ["0", "2", "3", "High"]),
            [Some(0), Some(2), None, Some(2)]
        );
        assert_eq!(
            places(score, &["1", "2", "3"], ["0", "2", "3", "High"]),
            [None, Some(1), Some(2), Some(2)]
        );
    }

    #[test]
    fn levels_that_are_described_by_other_numbers_need_codes() {
        let stars = json!({"type": "score", "criteria": ["1", "2", "3"]});
        assert_eq!(places(stars.clone(), &[], ["1", "2"]), [None, None]);
        assert_eq!(
            places(stars, &["1", "2", "3"], ["1", "2"]),
            [Some(0), Some(1)]
        );
    }

    #[test]
    fn a_noul_takes_the_usual_words_for_yes_and_no() {
        let noul = json!({"type": "noul", "instructions": "Is it?"});
        let found = places(noul, &[], ["TRUE", "1.0", "Y", "False", "0", "n", "2"]);
        assert_eq!(
            found,
            [Some(0), Some(0), Some(0), Some(1), Some(1), Some(1), None]
        );
    }
}
