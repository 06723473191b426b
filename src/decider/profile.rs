//! Saved remedies, and the check that they are used on what they were fitted on.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Api, Fingerprint, LiveByKind, Settings, Subject};
use crate::calibration::{ActRule, Calibration, Debias, Example, Fit, Probe};
use crate::decision::{Distribution, Request, Verdict, json};
use crate::engine::Precision;
use crate::prompt::{Readout, Wording};
use crate::topology::Topology;
use crate::{Error, Result};

const MAX_BYTES: u64 = 256 << 20;

/// The debiasing, fits, probes and threshold that `isolab calibrate` saved.
/// [`Profiled`](super::Profiled) applies them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// The version of the file that it came from.
    pub(crate) format: u32,
    pub(crate) fitted_on: FittedOn,
    pub(crate) debias: Debias,
    pub(crate) calibration: Calibration,
    pub(crate) probe: Probe,
    /// Where the forward pass stops, if not at the end.
    pub(crate) layer: Option<NonZeroUsize>,
    /// Divides the log-scores before any fit.
    pub(crate) temperature: f64,
    #[serde(rename = "acting")]
    pub(crate) escalation: EscalationPolicy,
    pub(crate) fit: Fit,
    /// Format 1 had none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) setup: Option<Setup>,
    /// Set where it was fitted under `frozen`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) frozen: Option<FrozenRecord>,
    /// The margin at which close calls were asked again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) recheck: Option<f64>,
}

/// What it takes to freeze the same questions again. The means themselves would take hundreds of
/// megabytes, and belong to one device.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct FrozenRecord {
    /// The requests that were averaged, in the wire form. There are none under `keep_text: false`.
    pub examples: Vec<serde_json::Value>,
    pub live: LiveByKind,
}

impl FrozenRecord {
    pub fn requests(&self) -> Result<Vec<Request>> {
        self.examples.iter().map(Request::from_wire).collect()
    }
}

/// What gave the scores that were fitted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct FittedOn {
    pub run: String,
    pub labels: usize,
    /// For messages. The fingerprint decides.
    pub model: String,
    pub fingerprint: Fingerprint,
    pub precision: Precision,
    #[serde(flatten)]
    pub prompting: Prompting,
    /// The start of each state's hash, by which a run knows that it is not held out.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub states: BTreeSet<String>,
}

/// The part of [`Settings`] that decides the prompts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Prompting {
    pub readout: Readout,
    pub wording: Wording,
    pub topology: Topology,
    /// Set for a sheet. Without it, no size or pointer is known to be the fitted one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sheet: Option<FittedSheet>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image_size: Option<NonZeroU32>,
}

/// The parameters of the sheet that gave the scores.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct FittedSheet {
    pub size: Option<NonZeroUsize>,
    pub pointer: String,
}

impl Prompting {
    /// It names every setting, so a new one does not compile until it is kept here or is known not
    /// to count.
    pub fn of(settings: &Settings) -> Self {
        let Settings {
            topology,
            sheet,
            readout,
            wording,
            image_size,
            // A profile has its own of these two.
            temperature: _,
            layer: _,
            // These only add to what is reported.
            hidden: _,
            label_mass: _,
            trace: _,
        } = settings;
        let sheet = topology.is_sheet().then(|| FittedSheet {
            size: sheet.size,
            pointer: sheet.pointer().to_owned(),
        });
        Self {
            readout: *readout,
            wording: wording.clone(),
            topology: *topology,
            image_size: *image_size,
            sheet,
        }
    }

    /// Whether `settings` lay the questions out so that the model sees what it saw for the fit.
    pub fn has_prompts_of(&self, settings: &Settings) -> bool {
        let asked = Self::of(settings);
        self.topology.answers_like() == asked.topology.answers_like()
            && self.sheet == asked.sheet
            && self.image_size == asked.image_size
    }
}

impl FittedOn {
    pub fn short(hash: &str) -> &str {
        hash.get(..16).unwrap_or(hash)
    }
}

/// When an answer may be acted on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct EscalationPolicy {
    pub target_error: f64,
    /// The least top probability, for questions with no rule of their own. None if no such
    /// threshold was proven.
    pub threshold: Option<f64>,
    /// The share of the held-out answers that were acted on.
    pub coverage: f64,
    /// The hashes of the questions that it was proven on. None if it was proven on questions that
    /// were asked once.
    pub questions: Option<BTreeSet<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_misses: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_precision: Option<f64>,
    /// By its hash, the rule of each question that has one of its own.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub rules: BTreeMap<String, ActRule>,
}

impl EscalationPolicy {
    pub fn verdict(&self, question: &str, answer: &Distribution) -> Verdict {
        let is_covered = self
            .questions
            .as_ref()
            .is_none_or(|questions| questions.contains(question));
        let shared = ActRule {
            top_from: self.threshold.filter(|_| is_covered),
            ..ActRule::default()
        };
        if self.rules.get(question).unwrap_or(&shared).acts_on(answer) {
            Verdict::Act
        } else {
            Verdict::Escalate
        }
    }
}

/// What else the run used, so that the profile needs no flag beside it. A path starts from the
/// profile's own folder.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Setup {
    pub model: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adapter: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokenizer: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mmproj: Option<String>,
    /// The spec's `columns`, `questions` and `companions`. None under `keep_text: false`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub table: Option<serde_json::Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub server: Option<ServerSetup>,
}

/// How an engine's server was asked. Its address is not kept: a profile may come from anyone, and
/// must not decide where a user's text goes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ServerSetup {
    pub api: Api,
    pub topology: String,
    pub concurrency: Option<NonZeroUsize>,
    /// The model that the replies named, which is all that a client sees of the weights.
    pub answered_by: Option<String>,
}

impl Profile {
    /// The version of the file.
    pub(crate) const FORMAT: u32 = 2;

    /// Reads a profile, and refuses a newer format by name.
    pub fn read(path: &Path) -> Result<Self> {
        let refuse = |why: String| Error::Request(format!("{} {why}", path.display()));
        let damaged = |error| {
            refuse(format!(
                "is damaged or is no profile ({error}); `isolab calibrate` writes one"
            ))
        };
        if path.metadata().map_err(Error::file(path))?.len() > MAX_BYTES {
            return Err(refuse(format!(
                "is over the limit of {} MiB for a profile; is it the right file?",
                MAX_BYTES >> 20
            )));
        }
        let file =
            json::parse(&fs::read_to_string(path).map_err(Error::file(path))?).map_err(damaged)?;
        if let Some(format) = file["format"]
            .as_u64()
            .filter(|&format| format > u64::from(Self::FORMAT))
        {
            return Err(refuse(format!(
                "has format {format}, and this isolab reads {}; upgrade it",
                Self::FORMAT
            )));
        }
        let profile = Self::deserialize(file).map_err(damaged)?;
        Distribution::from_log_scores(&[0.0], profile.temperature)
            .map_err(|why| refuse(format!("is damaged: {why}")))?;
        Ok(profile)
    }

    /// The debiasing that [`Profiled`](super::Profiled) applies.
    pub fn debias(&self) -> Debias {
        self.debias
    }

    /// Set where it was fitted on an engine's server.
    pub(crate) fn server(&self) -> Option<&ServerSetup> {
        self.setup.as_ref()?.server.as_ref()
    }

    /// [`Self::check`] for whatever is asked.
    pub(crate) fn check_subject(
        &self,
        subject: &Subject,
        precision: Precision,
        settings: &Settings,
    ) -> Result<()> {
        let model = &self.fitted_on.model;
        let fitted = match (self.server(), subject) {
            (None, Subject::Model(_)) => None,
            (None, _) => Some("a local model, and a server answers differently".to_owned()),
            (Some(server), Subject::Engine(asked))
                if (server.api, model) == (asked.api, &asked.model) =>
            {
                None
            }
            (Some(server), _) => Some(format!(
                "{model} behind an endpoint with the api {}",
                server.api
            )),
        };
        let sees = self.fitted_on.fingerprint.vision.is_some();
        match (fitted, subject.fingerprint(sees)?) {
            (None, Some(fingerprint)) => {
                self.check(&fingerprint, subject.resolve(precision), settings)
            }
            (fitted, _) => Err(Error::Request(format!(
                "the profile was fitted on {}; use the same, or calibrate again",
                fitted.unwrap_or_default()
            ))),
        }
    }

    /// Refuses a model, precision, readout or wording other than the profile's, and names each that
    /// differs.
    ///
    /// `precision` is as [`Checkpoint::resolve`](super::Checkpoint::resolve) gives it.
    pub fn check(
        &self,
        fingerprint: &Fingerprint,
        precision: Precision,
        settings: &Settings,
    ) -> Result<()> {
        let (on, theirs) = (&self.fitted_on, &self.fitted_on.fingerprint);
        let Prompting {
            readout, wording, ..
        } = &on.prompting;
        let parts = [
            ("weights", theirs.weights != fingerprint.weights),
            (
                "vision",
                fingerprint.vision.is_some() && theirs.vision != fingerprint.vision,
            ),
            ("configuration", theirs.config != fingerprint.config),
            ("tokenizer", theirs.tokenizer != fingerprint.tokenizer),
            (
                "chat template",
                theirs.template != fingerprint.template || theirs.date != fingerprint.date,
            ),
        ];
        let parts = parts
            .iter()
            .filter(|part| part.1)
            .map(|part| part.0)
            .collect::<Vec<_>>()
            .join(", ");
        let differences = [
            (
                !parts.is_empty(),
                format!("the model {} (this one differs in its {parts})", on.model),
            ),
            (
                on.precision != precision,
                format!("the precision {} (this is {precision})", on.precision),
            ),
            (
                *readout != settings.readout,
                format!("the readout {readout} (this is {})", settings.readout),
            ),
            (
                *wording != settings.wording,
                "another wording (it is in the file, under fitted_on)".into(),
            ),
        ];
        let differences: Vec<String> = differences
            .into_iter()
            .filter(|found| found.0)
            .map(|found| found.1)
            .collect();
        if differences.is_empty() {
            return Ok(());
        }
        let differences = differences.join(" and ");
        Err(Error::Request(format!(
            "the profile was fitted with {differences}; use the same, or calibrate again"
        )))
    }

    /// What its temperature and its fit make of a model's scores. None if the fit does not suit
    /// them.
    pub(crate) fn rescore(&self, mut example: Example) -> Option<Distribution> {
        let scores = example
            .readings
            .iter_mut()
            .flat_map(|reading| &mut reading.log_scores);
        scores.for_each(|score| *score /= self.temperature);
        self.fit.try_apply(&example)
    }

    /// Has the model stop at the profile's layer, and give the hidden rows that its probes read.
    pub fn configure(&self, settings: &mut Settings) {
        settings.layer = self.layer;
        settings.hidden |= self.probe != Probe::None;
    }

    /// What a user should be told before trusting the profile under `topology`, if anything.
    pub fn warning(&self, topology: Topology) -> Option<String> {
        self.warning_under(&Settings {
            topology,
            ..Settings::default()
        })
    }

    /// What a user should be told where close calls are asked again at another margin than the
    /// profile's.
    pub(super) fn warning_of_recheck(&self, margin: Option<f64>) -> Option<String> {
        let fitted = self
            .recheck
            .map_or("none".to_owned(), |margin| margin.to_string());
        (margin != self.recheck).then(|| {
            format!("the profile was fitted with recheck {fitted}, so every answer is escalated")
        })
    }

    /// The same for a sheet's own size and pointer too.
    pub fn warning_under(&self, settings: &Settings) -> Option<String> {
        let (fitted, asked) = (self.fitted_on.prompting.topology, settings.topology);
        let other = if fitted.answers_like() == asked.answers_like() {
            if self.fitted_on.prompting.image_size == settings.image_size {
                "another size or pointer"
            } else {
                "another image size"
            }
        } else {
            asked.name()
        };
        (!self.fitted_on.prompting.has_prompts_of(settings)).then(|| {
            format!(
                "the profile was fitted under {fitted}, and {other} answers differently, so every \
                 answer is escalated"
            )
        })
    }
}
