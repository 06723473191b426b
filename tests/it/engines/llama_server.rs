//! A real `llama-server` with the tiny Llama in f32, which `tools/engines/llama_server.py` starts.

use super::*;

fn url() -> String {
    std::env::var("ENGINE_URL").expect("run this under tools/engines/llama_server.py")
}

#[test]
#[ignore = "needs llama-server"]
fn every_topology_gives_the_local_probabilities_in_both_readouts() {
    let sweep = "sweep: {readout: [names, letters], topology: [independent, cached, concurrent, sheet, chain]}";
    let sandbox = sandbox(&url(), "llama-cpp", 3, sweep);
    add_forks(&sandbox, 3);
    let server = sandbox.run("out", &[]);
    let local = run_local(
        &sandbox,
        &[
            "sweep.readout=[names, letters]",
            "sweep.topology=[tree, sheet, chain]",
        ],
    );
    for readout in ["names", "letters"] {
        let cell = |topology| json!({"topology": topology, "readout": readout});
        for (theirs, ours) in [
            ("independent", "tree"),
            ("cached", "tree"),
            ("concurrent", "tree"),
            ("sheet", "sheet"),
            ("chain", "chain"),
        ] {
            let distance = largest_distance((&server, cell(theirs)), (&local, cell(ours)));
            assert!(
                distance < 1e-4,
                "{theirs} under {readout} is off by {distance}"
            );
        }
    }
    let caches =
        ["independent", "cached", "concurrent"].map(|topology| figure(&sandbox, topology, "cache"));
    assert_eq!(caches, ["off", "on", "off"]);
    sandbox.exits(0, &["check", "out", "--budget", "cached.max_drift=1e-4"]);
}

#[test]
#[ignore = "needs llama-server"]
fn its_chat_route_is_within_what_is_recorded_as_unknown_and_shows_its_cache() {
    let sandbox = sandbox(&url(), "openai", 3, "");
    let (server, local) = (sandbox.run("out", &[]), run_local(&sandbox, &[]));
    super::audits::assert_within_unknown(&server, &local);
    assert_eq!(
        figure(&sandbox, "independent", "cache"),
        "on, though asked off"
    );
}

#[test]
#[ignore = "needs llama-server"]
fn the_tokenizer_of_another_model_is_refused() {
    let sandbox = sandbox(&url(), "llama-cpp", 1, "");
    let mut tokenizer: Value = serde_json::from_str(&sandbox.read("model/tokenizer.json")).unwrap();
    let ids = tokenizer["model"]["vocab"]
        .as_object_mut()
        .unwrap()
        .values_mut();
    // The same words in the opposite order, but for the control tokens at the start.
    let ids = Vec::from_iter(ids.filter(|id| id.as_u64() > Some(20)));
    let last = 20 + ids.len() as u64;
    ids.into_iter()
        .for_each(|id| *id = (21 + last - id.as_u64().unwrap()).into());
    sandbox.write("model/tokenizer.json", tokenizer.to_string());
    let (_, stderr) = sandbox.exits(2, &RUN);
    assert!(stderr.contains("another vocabulary"), "{stderr}");
}
