//! Which decision each decision is compared with.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::OnceLock;

use super::{Decided, Run};
use crate::decision::{Distribution, Kind};
use crate::engine::Precision;
use crate::metrics;
use crate::record::{CellId, QuestionRecord, StateId, StateRecord};
use crate::spec::{Arm, Cell, Order, WeightsName};

/// The other side of a comparison: the same cell but for one thing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Against {
    /// `independent`, or the baseline where there is one. This is drift proper.
    Reference,
    /// The options in their original order.
    OptionOrder,
    /// The questions in their original order.
    QuestionOrder,
    /// The same weights in f32.
    F32,
    /// Sheets of one question, which have a sheet's wording and no companions.
    SheetOfOne,
    /// The model's own head at its last layer, with no debiasing or calibration.
    Raw,
    /// The same model with no adapter.
    NoAdapter,
}

impl Against {
    pub const ALL: [Self; 7] = [
        Self::Reference,
        Self::OptionOrder,
        Self::QuestionOrder,
        Self::F32,
        Self::SheetOfOne,
        Self::Raw,
        Self::NoAdapter,
    ];

    /// What the names of its columns start with.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Reference => "",
            Self::OptionOrder => "order_",
            Self::QuestionOrder => "question_order_",
            Self::F32 => "f32_",
            Self::SheetOfOne => "companion_",
            Self::Raw => "remedy_",
            Self::NoAdapter => "adapter_",
        }
    }
}

/// Two decisions on one question about one state.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub state: &'a StateRecord,
    pub question: &'a QuestionRecord,
    pub base: &'a Decided,
    pub decided: &'a Decided,
}

impl<'a> Pair<'a> {
    /// The pair, unless a request failed: that is no changed answer.
    pub(super) fn new(
        state: &'a StateRecord,
        base: &'a Decided,
        decided: &'a Decided,
    ) -> Option<Self> {
        let question = &state.questions[decided.question];
        (base.failure.is_none() && decided.failure.is_none()).then_some(Self {
            state,
            question,
            base,
            decided,
        })
    }

    /// The base, and what a server said when it was asked the same again.
    pub fn repeat(self) -> Option<Self> {
        Self::new(self.state, self.base, self.base.again.as_deref()?)
    }

    /// Both sides as they were before their fits.
    pub fn before(self) -> Option<Self> {
        Self::new(
            self.state,
            self.base.before.as_deref()?,
            self.decided.before.as_deref()?,
        )
    }

    pub fn is_bit_equal(self) -> bool {
        self.base.bits == self.decided.bits && self.base.distribution == self.decided.distribution
    }

    pub fn is_flip(self) -> bool {
        self.base.selected() != self.decided.selected()
    }

    pub fn max_drift(self) -> f64 {
        self.distance(Distribution::max_drift)
    }

    pub fn js_bits(self) -> f64 {
        self.distance(metrics::js_bits)
    }

    /// An unparsed answer has all its weight on no option, so it is as far from any other as can
    /// be.
    fn distance(self, metric: fn(&Distribution, &Distribution) -> f64) -> f64 {
        match (&self.base.distribution, &self.decided.distribution) {
            (Some(base), Some(found)) => metric(base, found),
            (None, None) => 0.0,
            _ => 1.0,
        }
    }

    /// How many levels a score's mean level moved.
    pub fn score_drift(self) -> Option<f64> {
        let (base, found) = (
            self.base.distribution.as_ref()?,
            self.decided.distribution.as_ref()?,
        );
        (self.question.kind == Kind::Score)
            .then(|| (found.expected_level() - base.expected_level()).abs())
    }

    /// The lead of the base's answer over its runner-up.
    pub fn base_margin(self) -> Option<f64> {
        self.base.distribution.as_ref().map(Distribution::margin)
    }

    /// 1 from right to wrong, -1 from wrong to right and otherwise 0, if the question has an
    /// expected answer.
    pub fn loss(self) -> Option<f64> {
        Some(
            f64::from(self.base.is_right(self.question)?)
                - f64::from(self.decided.is_right(self.question)?),
        )
    }
}

/// A cell and the cell that it is compared with.
#[derive(Clone, Copy)]
pub struct Pairing<'a> {
    run: &'a Run,
    id: CellId,
    pub base: CellId,
    /// Whether the base's answers count where `tree` gave them in its place.
    takes_stand_ins: bool,
    /// The wire form has an order only for a choice's options, so nothing else can be reordered for
    /// a server.
    choices_only: bool,
}

/// Whether `tree` was seen to equal one `independent` inference. It is worked out once, when first
/// asked.
#[derive(Default)]
pub(super) struct Proof {
    twins: Vec<CellId>,
    holds: OnceLock<bool>,
}

impl Proof {
    /// One for each inference that has `tree` twins among `cells`.
    pub fn all(cells: &[Cell]) -> HashMap<Cell, Self> {
        let mut proofs = HashMap::<_, Self>::new();
        for (id, tree) in cells
            .iter()
            .enumerate()
            .filter(|(_, cell)| cell.topology == Arm::TREE && cell.image_size.0.is_none())
        {
            proofs
                .entry(tree.on(Arm::INDEPENDENT).inference())
                .or_default()
                .twins
                .push(CellId(id));
        }
        proofs
    }
}

impl Run {
    /// None unless the other side was swept. Only the reference is compared with itself.
    pub fn pairing(&self, id: CellId, against: Against) -> Option<Pairing<'_>> {
        let cell = self.cell(id);
        let base = match against {
            Against::Reference => self.find(&self.manifest.reference(cell)),
            Against::OptionOrder => self.find(&Cell {
                option_order: Order::Original,
                ..cell.clone()
            }),
            Against::QuestionOrder => self.find(&Cell {
                question_order: Order::Original,
                ..cell.clone()
            }),
            Against::F32 => self.find(&Cell {
                precision: Precision::F32,
                ..cell.clone()
            }),
            Against::SheetOfOne => self.sheet_of_one(cell),
            Against::Raw => self.find(&cell.raw()),
            Against::NoAdapter => self.find(&cell.with_weights(WeightsName {
                adapter: None,
                ..cell.weights()
            })),
        }?;
        let is_drift = against == Against::Reference && base != id;
        let is_twin = cell.topology == Arm::TREE && self.manifest.asks_as_reference(cell);
        // `tree` is no evidence on itself, and on any other topology only once it has matched true
        // independent prompts.
        let takes_stand_ins = !is_drift || (!is_twin && self.has_proven_stand_ins(base));
        let choices_only =
            against == Against::OptionOrder && !self.manifest.capabilities().has_prompts;
        (base != id || against == Against::Reference).then_some(Pairing {
            run: self,
            id,
            base,
            takes_stand_ins,
            choices_only,
        })
    }

    /// `sheet` and `sheet-batch` ask the same prompts, so either one's sheet of one is a control for
    /// both.
    fn sheet_of_one(&self, cell: &Cell) -> Option<CellId> {
        let size = Some(NonZeroUsize::MIN);
        if !cell.topology.is_sheet() || cell.size == size {
            return None;
        }
        let mut sheets = [cell.topology]
            .into_iter()
            .chain(Arm::all().filter(|arm| matches!(arm, Arm::Local(other) if other.answers_like() == cell.layout().answers_like())));
        sheets.find_map(|topology| {
            self.find(&Cell {
                topology,
                size,
                ..cell.clone()
            })
        })
    }

    /// Whether `tree` stood in for `reference`, and this very cell's true independent prompts bore
    /// it out exactly.
    fn has_proven_stand_ins(&self, reference: CellId) -> bool {
        // A proof holds for every cell that shares the inference.
        let prove = |twins: &[CellId]| {
            let pairs = twins
                .iter()
                .filter_map(|&id| self.pairing(id, Against::Reference))
                .flat_map(Pairing::pairs);
            pairs.map(Pair::max_drift).reduce(f64::max) == Some(0.0)
        };
        let proof = self.proofs.get(&self.cell(reference).inference());
        self.rows(reference)
            .responses
            .values()
            .any(|response| response.stand_in)
            && proof.is_some_and(|Proof { twins, holds }| *holds.get_or_init(|| prove(twins)))
    }
}

impl<'a> Pairing<'a> {
    /// `decided` and its counterpart, if that has been run.
    pub fn pair(self, state: StateId, decided: &'a Decided) -> Option<Pair<'a>> {
        let response = self.run.rows(self.base).responses.get(&state)?;
        let base = response
            .on(decided.question)
            .filter(|_| self.takes_stand_ins || !response.stand_in)?;
        Pair::new(self.run.state(state), base, decided)
            .filter(|pair| !self.choices_only || pair.question.kind == Kind::Choice)
    }

    /// Every pair, state by state.
    pub fn pairs(self) -> impl Iterator<Item = Pair<'a>> {
        self.run
            .rows(self.id)
            .responses
            .iter()
            .flat_map(move |(&state, response)| {
                response
                    .decisions
                    .iter()
                    .filter_map(move |decided| self.pair(state, decided))
            })
    }
}
