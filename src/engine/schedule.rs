//! Runs a plan's passes in order, holding each segment's states only while something needs them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::context::{Embedding, KeptSegment, PassContext};
use super::decoder::Decoder;
use super::ops::Ops;
use super::pass::Pass;
use super::picture_rows;
use super::plan::{Origin, Plan, SegmentId};
use super::retained::{Retained, RetainedSegment};
use super::tensor::metal::releasing;
use crate::Result;

/// What running a [`Plan`] gave.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Output {
    /// The final hidden row of each read, ready for the LM head.
    pub hidden: Vec<Vec<f32>>,
    /// One state for each call of [`Plan::keep`].
    pub kept: Vec<Retained>,
    /// The time of each pass, with the device synchronised.
    pub pass_times: Vec<Duration>,
    /// The time that pictures took to be decoded and encoded, which is in no pass's.
    pub encoder_time: Duration,
    /// The most bytes of keys, values and recurrent states that were held at once.
    pub kv_bytes: usize,
}

/// Runs `plan` for the engine numbered `engine`, where `embed` writes a token's embedding.
pub fn run<O: Ops>(
    decoder: &Decoder<O>,
    plan: &Plan,
    engine: u64,
    embed: impl Fn(u32, &mut [f32]) + Sync,
) -> Result<Output> {
    let (ops, architecture) = (&decoder.ops, &decoder.architecture);
    let depth = architecture.depth(plan);
    let embedding = Embedding {
        width: architecture.hidden,
        write: &embed,
    };
    let needed_until = last_uses(plan);
    let continued_until = last_continuations(plan);
    let mut held = resumed_segments(plan);
    let mut output = Output {
        hidden: vec![Vec::new(); plan.reads.len()],
        ..Output::default()
    };

    for index in 0..plan.passes() {
        let (pass, clock) = (Pass::new(plan, index), Instant::now());
        let pictures = releasing(|| picture_rows::of_pass(decoder, &pass))?;
        if !pictures.is_empty() {
            output.encoder_time += clock.elapsed();
        }
        let clock = Instant::now();
        let earlier =
            (0..plan.segments.len()).map(|id| Some(held.get(&SegmentId(id))?.segment.key));
        let outliving = pass
            .rows_of_segment
            .keys()
            .filter(|id| needed_until[id.0] > index);
        let kept = outliving.map(|&id| (id, KeptSegment::new(continued_until[id.0] > index)));
        let mut context =
            PassContext::new(ops, &pass, &embedding, earlier.collect(), kept.collect());

        let read_rows = releasing(|| decoder.forward(depth, &pictures, &mut context))?;
        for (&read, row) in pass.reads.iter().zip(read_rows) {
            output.hidden[read] = row;
        }

        for (
            id,
            KeptSegment {
                key,
                leases,
                end_leases,
                ..
            },
        ) in context.kept
        {
            let segment = &plan.segments[id.0];
            let parent = segment.parent.map(|parent| held[&parent].segment.clone());
            let segment = RetainedSegment {
                parent,
                engine,
                tokens: segment.tokens.clone(),
                depth,
                key,
                leases,
            };
            held.insert(
                id,
                Retained {
                    segment: Arc::new(segment),
                    end_leases: Some(Arc::new(end_leases)),
                },
            );
        }
        let held_bytes: usize = held.values().map(Retained::own_bytes).sum();
        output.kv_bytes = output
            .kv_bytes
            .max(held_bytes + architecture.working_bytes(depth, pass.tokens.len()));
        held.retain(|id, _| needed_until[id.0] > index);
        for (_, retained) in held
            .iter_mut()
            .filter(|(id, _)| continued_until[id.0] <= index)
        {
            retained.end_leases = None;
        }
        output.pass_times.push(clock.elapsed());
    }
    output.kept = plan.keeps.iter().map(|id| held[id].clone()).collect();
    Ok(output)
}

fn resumed_segments(plan: &Plan) -> BTreeMap<SegmentId, Retained> {
    let mut resumed = BTreeMap::new();
    for (id, segment) in plan.segments.iter().enumerate() {
        if let Origin::Retained(retained) = &segment.origin {
            resumed.insert(SegmentId(id), retained.clone());
        }
    }
    resumed
}

/// The last pass in which each segment or a descendant runs; for ever, if one of them is to be
/// kept.
fn last_uses(plan: &Plan) -> Vec<usize> {
    let mut last: Vec<usize> = plan
        .segments
        .iter()
        .map(|segment| segment.pass().unwrap_or(0))
        .collect();
    for segment in &plan.keeps {
        last[segment.0] = usize::MAX;
    }
    for (id, segment) in plan.segments.iter().enumerate().rev() {
        if let Some(parent) = segment.parent {
            last[parent.0] = last[parent.0].max(last[id]);
        }
    }
    last
}

/// The last pass in which a child of each segment runs; for ever, if the segment is to be kept.
fn last_continuations(plan: &Plan) -> Vec<usize> {
    let mut last = vec![0; plan.segments.len()];
    for segment in &plan.segments {
        if let Some((parent, pass)) = segment.parent.zip(segment.pass()) {
            last[parent.0] = last[parent.0].max(pass);
        }
    }
    for segment in &plan.keeps {
        last[segment.0] = usize::MAX;
    }
    last
}
