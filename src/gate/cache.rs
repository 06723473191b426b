//! What keeps a gate from passing on an engine's server, when its cache or its batching was not
//! really tested.

use crate::results::{CacheUse, CellNames, Run};
use crate::spec::{Arm, Cell, Gate};

/// A sentence for each such flaw, among the cells of `run` that `matter`.
pub fn gaps(gate: &Gate, run: &Run, matters: impl Fn(&Cell) -> bool) -> Vec<String> {
    let cells = Vec::from_iter(run.cell_ids().filter(|&id| matters(run.cell(id))));
    let has_cached = cells.iter().any(|&id| run.cell(id).topology == Arm::Cached);
    let limits_speed = gate.budgets().any(|(_, budget)| budget.speedup.is_some());
    let names = CellNames::new(&run.manifest.cells);
    let flaws = cells.iter().filter_map(|&id| {
        let (cell, cache) = (run.cell(id), run.cache_use(id)?);
        let is_flaw = match cache {
            // Two cells that are to differ in their cache would be alike.
            CacheUse::NotOff => has_cached || limits_speed,
            CacheUse::NotOn | CacheUse::Unknown => cell.topology == Arm::Cached,
            CacheUse::NotFresh => limits_speed,
            CacheUse::Off | CacheUse::On => false,
        };
        let (name, cache) = (names.cell(cell), cache.name());
        is_flaw.then(|| {
            format!("Under {name} the server's cache was {cache}; see the report's warning.")
        })
    });
    flaws.chain(run.untested(&cells)).collect()
}
