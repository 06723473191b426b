//! Which states are one piece of evidence: those that a chain of shared groups and equal texts
//! connects.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexSet;

use crate::record::StateRecord;

/// Sets each state's unit, numbered in the order that they first appear.
pub fn assign(states: &mut [StateRecord]) {
    let (mut parents, mut firsts) = (Vec::from_iter(0..states.len()), HashMap::new());
    for (place, state) in states.iter().enumerate() {
        for key in [(false, &state.sha256)]
            .into_iter()
            .chain(state.group.as_ref().map(|group| (true, group)))
        {
            let (own, other) = (
                root(&mut parents, place),
                root(&mut parents, *firsts.entry(key).or_insert(place)),
            );
            parents[own.max(other)] = own.min(other);
        }
    }
    let mut units = IndexSet::new();
    for (place, state) in states.iter_mut().enumerate() {
        state.unit = units.insert_full(root(&mut parents, place)).0;
    }
}

/// `items` in one list per unit.
pub fn split<T>(items: impl IntoIterator<Item = T>, unit: impl Fn(&T) -> usize) -> Vec<Vec<T>> {
    let mut units = BTreeMap::<usize, Vec<T>>::new();
    items
        .into_iter()
        .for_each(|item| units.entry(unit(&item)).or_default().push(item));
    units.into_values().collect()
}

fn root(parents: &mut [usize], mut place: usize) -> usize {
    while parents[place] != place {
        parents[place] = parents[parents[place]];
        place = parents[place];
    }
    place
}
