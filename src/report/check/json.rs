//! The verdict as JSON, with every number at full precision.

use anyhow::Result;
use serde_json::{Value, json};

use crate::gate::Check;

pub fn render(check: &Check, name: &str) -> Result<String> {
    let findings = check.findings().map(|(cell, finding)| {
        let bounds = finding.observed.and_then(|observed| observed.interval);
        json!({
            "cell": cell,
            "metric": finding.limit.metric,
            "question": finding.limit.question,
            "limit": finding.limit.value,
            "verdict": finding.verdict,
            "observed": finding.observed.map(|observed| observed.value),
            "low": bounds.map(|bounds| bounds.low),
            "high": bounds.map(|bounds| bounds.high),
            "states": finding.observed.map(|observed| observed.states),
            "identical": finding.identical.is_some(),
            "states_needed": finding.states_needed,
            "note": super::advice(finding),
        })
    });
    let findings: Value = findings.collect();
    let report =
        json!({"name": name, "verdict": check.verdict(), "findings": findings, "gaps": check.gaps});
    Ok(serde_json::to_string_pretty(&report)?)
}
