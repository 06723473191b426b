use super::{PanelMask, in_integers};
use crate::engine::Plan;
use crate::engine::architecture::AttentionSpec;
use crate::engine::cpu::activations::Activations;
use crate::engine::cpu::buffer::Pool;
use crate::engine::cpu::kernels::Kernels;
use crate::engine::cpu::kv::Kv;
use crate::engine::cpu::lanes::LANES;
use crate::engine::ops::KeysAndValues;
use crate::engine::pass::Pass;
use crate::engine::state_store::StateStore;

/// A feature of a token.
type Table<'a> = &'a (dyn Fn(usize, usize) -> f32 + Sync);

/// What the tokens in `rows` of one chain get from one head, in integers and then in f64.
fn attend(
    kernels: Kernels,
    head_size: usize,
    rows: &[usize],
    [query, key, value]: [Table; 3],
) -> Vec<(f32, f64)> {
    let tokens = rows[rows.len() - 1] + 1;
    let spec = AttentionSpec {
        heads: 1,
        kv_heads: 1,
        head_size,
        scale: (head_size as f32).sqrt().recip(),
        head_norms: false,
        value_norm: false,
        keys_as_values: false,
        rope: None,
        window: None,
        gated: false,
    };
    let upload = |count: usize, table: Table| {
        let fill = |row, out: &mut [f32]| (0..head_size).for_each(|at| out[at] = table(row, at));
        Activations::from_fn(&Pool::default(), count, head_size, fill)
    };
    let kv = KeysAndValues {
        current: Kv::new(
            kernels,
            &upload(tokens, key),
            &upload(tokens, value),
            head_size,
        ),
        earlier: StateStore::default().find(&[]),
    };
    let mut plan = Plan::default();
    plan.extend(None, &vec![0; tokens]);
    let chunks = Pass::new(&plan, 0).chunks(rows, LANES);
    let masks = Vec::from_iter(chunks.into_iter().map(|chunk| PanelMask::new(chunk, None)));
    let queries = upload(rows.len(), &|row, at| query(rows[row], at));
    let out = in_integers(kernels, &spec, &queries, &kv, &masks);

    let exact = |token: usize| {
        let score =
            |other| (0..head_size).map(move |at| f64::from(query(token, at) * key(other, at)));
        let weight = |other| (score(other).sum::<f64>() * f64::from(spec.scale)).exp();
        let weights = Vec::from_iter((0..=token).map(weight));
        (0..head_size).map(move |at| {
            let terms = weights.iter().enumerate();
            let sum: f64 = terms
                .map(|(other, weight)| weight * f64::from(value(other, at)))
                .sum();
            sum / weights.iter().sum::<f64>()
        })
    };
    let ours = (0..rows.len()).flat_map(|row| out.row(row));
    ours.zip(rows.iter().flat_map(|&token| exact(token)))
        .collect()
}

fn noise(seed: usize) -> impl Fn(usize, usize) -> f32 + Sync {
    move |token, at| {
        let seed = seed + token * 1009 + at;
        ((seed * seed * 7919 + seed) % 2003) as f32 / 1001.0 - 1.0
    }
}

fn largest_error(pairs: &[(f32, f64)]) -> f64 {
    let errors = pairs
        .iter()
        .map(|&(ours, exact)| (f64::from(ours) - exact).abs());
    errors.max_by(f64::total_cmp).unwrap()
}

/// Values lie within 1, where an f16 has steps of 1/2048.
#[test]
fn integers_are_within_an_f16s_step_of_f64_and_the_same_on_every_instruction_set() {
    let rows = Vec::from_iter((0..5).chain(190..281));
    for head_size in [7, 64, 128, 512] {
        let tables: [Table; 3] = [&noise(1), &noise(500), &noise(90_000)];
        let plain = attend(Kernels::PLAIN, head_size, &rows, tables);
        assert!(
            largest_error(&plain) < 1.0 / 2048.0,
            "{head_size}: {}",
            largest_error(&plain)
        );
        for kernels in Kernels::available() {
            assert!(
                attend(kernels, head_size, &rows, tables) == plain,
                "{}",
                kernels.name()
            );
        }
    }
}

/// The first key takes 94% of the weight. Each of the others has 1/100,000 of that, which rounds to 0.
#[test]
fn thousands_of_tiny_weights_still_count() {
    let key = |token: usize, _| if token == 0 { 1e5f32.ln() / 2.0 } else { 0.0 };
    let value = |token: usize, _| if token == 0 { -1.0 } else { 1.0 };
    let out = attend(
        Kernels::choose().unwrap(),
        4,
        &[6000],
        [&|_, _| 1.0, &key, &value],
    );
    assert!(largest_error(&out) < 1.0 / 2048.0, "{out:?}");
}

#[test]
fn the_largest_sums_do_not_overflow() {
    let (key, value) = (|_, _| -0.999_99, |_, _| 0.999_99);
    let rows = Vec::from_iter((0..63).chain([3000]));
    for kernels in Kernels::available() {
        let out = attend(kernels, 64, &rows, [&key, &key, &value]);
        assert!(largest_error(&out) < 1.0 / 2048.0, "{}", kernels.name());
    }
}

#[test]
fn a_query_key_or_value_that_is_not_finite_is_not_lost() {
    for (place, bad) in (0..3).flat_map(|place| [(place, f32::NAN), (place, f32::INFINITY)]) {
        let (good, spoiled) = (noise(1), |_, at| if at == 2 { bad } else { 0.5 });
        let mut tables: [Table; 3] = [&good; 3];
        tables[place] = &spoiled;
        let out = attend(Kernels::choose().unwrap(), 8, &[5], tables);
        assert!(!out[2].0.is_finite(), "{bad} in table {place}");
    }
}

#[test]
fn a_hidden_key_or_value_that_is_not_finite_changes_no_bit() {
    let (good, rows) = (noise(1), Vec::from_iter(0..64));
    // The second has bits which, taken for an integer, would overflow a halved product.
    for bad in [f32::INFINITY, f32::from_bits(0x7fc0_7fff)] {
        let spoiled = |token, at| if token >= 60 { bad } else { good(token, at) };
        for kernels in Kernels::available() {
            let out = attend(kernels, 8, &rows, [&good, &spoiled, &spoiled]);
            let without = attend(kernels, 8, &rows[..60], [&good; 3]);
            assert!(out[..60 * 8] == without, "{bad} on {}", kernels.name());
        }
    }
}
