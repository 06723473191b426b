//! Pictures in datasets, in `ask` and in `serve`.

use std::sync::Arc;

use parquet::data_type::{ByteArray, ByteArrayType};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use super::*;
use crate::remote::mock::files_with;
use crate::run::sandbox::Sandbox;
use crate::serve::server::{Server, isolab};

const PICTURES: [&str; 3] = ["grey.png", "turned.jpg", "lossy.webp"];
const QUESTIONS: &str = "questions: {gate: {type: noul, instructions: Is there a gate?}}";
const RUN: [&str; 4] = ["run", "spec.yaml", "--out", "out"];

/// Its dataset lies in a folder of its own, and has one text for all its pictures.
fn sandbox(keys: &str) -> Sandbox {
    let sandbox = Sandbox::new(0, "");
    sandbox.copy(Path::new(&fixture("smolvlm")), "seeing");
    sandbox.copy(Path::new(&fixture("pictures")), "set");
    let with_picture = |(place, name)| {
        let mut row = row(0);
        (row["id"], row["images"]) = (json!(place), json!([name]));
        format!("{row}\n")
    };
    sandbox.write(
        "set/rows.jsonl",
        String::from_iter(PICTURES.into_iter().enumerate().map(with_picture)),
    );
    sandbox.write(
        "spec.yaml",
        format!("model: ./seeing\ndataset: set/rows.jsonl\ndevice: cpu\n{keys}\n"),
    );
    sandbox
}

/// As the hub stores an image column.
fn write_parquet(path: &Path) {
    let schema = "message rows { required group photo { required binary bytes; required binary path (UTF8); } }";
    let schema = Arc::new(parse_message_type(schema).unwrap());
    let mut writer = SerializedFileWriter::new(
        std::fs::File::create(path).unwrap(),
        schema,
        Default::default(),
    )
    .unwrap();
    let mut group = writer.next_row_group().unwrap();
    for cells in [
        PICTURES.map(bytes),
        PICTURES.map(|_| b"elsewhere.png".to_vec()),
    ] {
        let mut column = group.next_column().unwrap().unwrap();
        column
            .typed::<ByteArrayType>()
            .write_batch(&cells.map(ByteArray::from), None, None)
            .unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    writer.close().unwrap();
}

#[test]
fn paths_data_urls_and_parquet_columns_give_the_same_answers() {
    let sandbox = sandbox(&format!(
        "columns: {{images: photo}}\nsweep: {{topology: tree}}\n{QUESTIONS}"
    ));
    let lines = |line: fn(&str) -> String| PICTURES.map(line).concat();
    sandbox.write(
        "set/paths.csv",
        "n,Photo\r\n".to_owned() + &lines(|name| format!("1, {name}\r\n")),
    );
    sandbox.write(
        "set/lists.tsv",
        "photo\tn\n".to_owned() + &lines(|name| format!("[\"./{name}\"]\t1\n")),
    );
    sandbox.write(
        "set/urls.jsonl",
        lines(|name| format!("{}\n", json!({"photo": [picture(name).to_data_url()]}))),
    );
    write_parquet(&sandbox.path("set/hub.parquet"));
    let scores = |file: &str| {
        sandbox
            .run(file, &[&format!("dataset=set/{file}")])
            .scores(json!({}))
    };
    let expected = scores("paths.csv");
    assert!(expected.len() == 3 && expected[&(0, 0)] != expected[&(1, 0)]);
    for file in ["lists.tsv", "urls.jsonl", "hub.parquet"] {
        assert_eq!(scores(file), expected, "{file}");
    }
}

#[test]
fn a_smaller_size_is_held_against_the_models_own_and_its_flips_show_their_pictures() {
    let sandbox = sandbox(
        "timed_states: 1\nreference: tree\nsweep: {topology: [independent, tree], image_size: [96, 4]}",
    );
    let run = sandbox.run("out", &[]);
    let (rows, _) = sandbox.findings("out");
    let figures = |row: &std::collections::BTreeMap<String, String>| {
        ["topology", "image_size", "identical", "paired_states"]
            .map(|column| row[column].clone())
            .join(" ")
    };
    let expected = [
        "independent native false 3",
        "tree native true 1",
        "independent 4 false 3",
        "tree 4 false 3",
    ];
    assert_eq!(Vec::from_iter(rows.iter().map(figures)), expected);
    assert_ne!(rows[3]["flips"], "0");
    let timed = crate::synthetic::rows(&sandbox.path("out/summary.csv"));
    assert!(timed[3].text("encoder_ms_mean").parse::<f64>().unwrap() > 0.0);
    let page = sandbox.read("out/report/index.html");
    assert!(page.contains("<img src=\"data:image/jpeg;base64,") && !page.contains("count as one"));
    assert_eq!(
        run.entries("state")[0]["pictures"]
            .as_array()
            .unwrap()
            .len(),
        1
    );

    sandbox.run("private", &["keep_text=false"]);
    assert!(files_with(&sandbox.path("private"), "base64").is_empty());

    sandbox.write("set/grey.png", bytes("tall.png"));
    assert!(sandbox.exits(2, &RUN).1.contains("dataset"));
}

#[test]
fn frozen_and_a_profile_keep_the_pictures_and_their_size() {
    let sandbox = sandbox(
        "preparation_states: 4\nsweep: {topology: [tree, {frozen: {window: all, share: 1}}], image_size: 32}",
    );
    let names = [
        "grey.png",
        "turned.jpg",
        "lossy.webp",
        "wide.png",
        "tall.png",
        "tiny.png",
    ];
    let with_picture = |name| {
        let mut row = row(0);
        (row["id"], row["images"]) = (json!(name), json!([name]));
        format!("{row}\n")
    };
    sandbox.write("set/rows.jsonl", names.map(with_picture).concat());
    let run = sandbox.run("out", &[]);
    assert_eq!(
        run.scores(json!({"topology": "frozen"})),
        run.scores(json!({"topology": "tree"}))
    );

    sandbox.exits(
        0,
        &[
            "calibrate",
            "out",
            "--where",
            "topology=frozen",
            "--out",
            "profile.json",
        ],
    );
    sandbox.write("request.json", row(0).to_string());
    let yes = |flags: &[&str]| {
        let ask = [
            "ask",
            "request.json",
            "--device",
            "cpu",
            "--image",
            "set/tile.png",
        ];
        let reply: Value =
            serde_json::from_str(&sandbox.exits(0, &[&ask, flags].concat()).0).unwrap();
        reply["answers"]["gate"]["noul"].as_f64().unwrap()
    };
    assert!(
        (yes(&["--profile", "profile.json"]) - yes(&["--model", "seeing", "--image-size", "32"]))
            .abs()
            < 1e-9
    );
}

/// A PNG file's header, which claims `width` by `height` pixels.
fn huge(width: u32, height: u32) -> Vec<u8> {
    let mut file = bytes("tiny.png");
    file[16..24].copy_from_slice(&[width, height].map(u32::to_be_bytes).concat());
    let checksum = crc32fast::hash(&file[12..29]);
    file[29..33].copy_from_slice(&checksum.to_be_bytes());
    file
}

#[test]
fn a_picture_that_cannot_be_used_is_refused_before_anything_is_asked() {
    let sandbox = sandbox("");
    let cut = |name| bytes(name)[..bytes(name).len() * 3 / 4].to_vec();
    for (content, why) in [
        (cut("wide.png"), "damaged or cut off"),
        (cut("turned.jpg"), "damaged or cut off"),
        (cut("lossy.webp"), "damaged or cut off"),
        (b"GIF89a".to_vec(), "no PNG, JPEG or WebP"),
        (huge(9000, 9000), "the limit is 52 million"),
        (huge(1, 50_000_000), "the limit for a side is 32768"),
        (vec![0; 13 << 20], "over the limit of 12 MiB"),
    ] {
        sandbox.write("set/grey.png", content);
        let (_, stderr) = sandbox.exits(2, &RUN);
        assert!(
            stderr.contains(why) && stderr.contains("rows.jsonl:1"),
            "{stderr}"
        );
    }
    for (images, why) in [
        (json!(["gone.png"]), "no such file"),
        (json!(["https://example.com/a.png"]), "nothing is fetched"),
        (json!(vec!["tiny.png"; 9]), "over the limit of 8"),
        (json!([7]), "path or a data URL"),
    ] {
        let mut row = row(0);
        row["images"] = images;
        sandbox.write("set/rows.jsonl", row.to_string());
        let (_, stderr) = sandbox.exits(2, &RUN);
        assert!(stderr.contains(why), "{stderr}");
    }
    assert!(!sandbox.path("out").exists());
}

#[test]
fn whatever_cannot_see_refuses_a_picture() {
    let sandbox = sandbox("");
    let server = ["device=null", "endpoint=http://127.0.0.1:1"];
    for (sets, why) in [
        (&["model=./model"][..], "has no vision"),
        (
            &[&format!("model={}", fixture("smolvlm.gguf"))],
            "give that as mmproj",
        ),
        (
            &[
                &format!("model={}", fixture("smolvlm.gguf")),
                &format!("mmproj={}", fixture("mmproj-gemma3.gguf")),
            ],
            "another model's",
        ),
        (&server, "only to a local model"),
        (&[server[0], server[1], "api=vllm"], "only to a local model"),
    ] {
        let sets = sets.iter().flat_map(|set| ["--set", set]);
        let (_, stderr) = sandbox.exits(2, &Vec::from_iter(RUN.into_iter().chain(sets)));
        assert!(stderr.contains(why), "{stderr}");
    }
    let (_, stderr) = sandbox.exits(2, &["export", "spec.yaml", "--out", "lessons"]);
    assert!(stderr.contains("has a picture"), "{stderr}");
}

#[test]
fn serve_takes_data_urls_and_no_path_and_records_what_it_saw() {
    let (folder, model) = (tempfile::tempdir().unwrap(), fixture("gemma3"));
    let record = folder.path().join("seen.jsonl");
    let flags = [
        "--port",
        "0",
        "--device",
        "cpu",
        "--precision",
        "f32",
        "--record",
        record.to_str().unwrap(),
    ];
    let server = Server::of(isolab(&["serve", "--model", &model]).args(flags));
    let request = about(&["turned.jpg"]);
    let outcome = Local::new(&load("gemma3", Device::Cpu), Settings::default())
        .decide(&request)
        .unwrap();
    assert_eq!(
        server.ask(&request.to_wire()).json(200)["answers"],
        outcome.to_wire("", &request)["answers"]
    );
    assert_eq!(
        Request::from_json(&std::fs::read_to_string(record).unwrap()).unwrap(),
        request
    );

    let cut = Picture::new(bytes("wide.png")[..300].to_vec()).unwrap();
    for (item, place, why) in [
        (fixture("pictures/tiny.png"), "body.images", "no data URL"),
        (cut.to_data_url(), "body", "cut off"),
    ] {
        let mut wire = row(0);
        wire["images"] = json!([item]);
        server.ask(&wire).is_invalid(place, why);
    }
}

#[test]
fn a_column_that_is_misnamed_is_never_passed_over_or_asked_as_text() {
    let wire = sandbox("columns: {state: txet}");
    assert!(wire.exits(2, &RUN).1.contains("\"txet\""));

    for (columns, why) in [
        ("{state: photo}", "name it as columns.images"),
        (
            "{images: photo, slice: photo}",
            "cannot be an id or a slice",
        ),
    ] {
        let table = sandbox(&format!("columns: {columns}\n{QUESTIONS}"));
        write_parquet(&table.path("set/hub.parquet"));
        let run = [&RUN[..], &["--set", "dataset=set/hub.parquet"]].concat();
        let (_, stderr) = table.exits(2, &run);
        assert!(stderr.contains(why), "{stderr}");
    }
}

#[test]
fn requests_with_a_picture_and_no_text_are_run_and_labelled() {
    let sandbox = sandbox("sweep: {topology: tree}");
    let mut row = row(0);
    row.as_object_mut().unwrap().remove("state");
    row["images"] = json!(["tiny.png"]);
    sandbox.write("set/rows.jsonl", row.to_string());
    sandbox.exits(0, &RUN);
    let label = [
        "label",
        "set/rows.jsonl",
        "--spec",
        "spec.yaml",
        "--out",
        "labelled.jsonl",
    ];
    sandbox.exits(0, &label);
    assert_eq!(sandbox.read("labelled.jsonl").lines().count(), 1);
}

#[test]
fn a_profile_that_never_saw_a_picture_acts_on_none() {
    let sandbox = sandbox("sweep: {topology: tree}");
    let rows = (0..16).map(|n| format!("{}\n", row(n)));
    sandbox.write("set/rows.jsonl", String::from_iter(rows));
    sandbox.exits(0, &RUN);
    sandbox.exits(0, &["calibrate", "out", "--out", "profile.json"]);
    let mut profile: Value = serde_json::from_str(&sandbox.read("profile.json")).unwrap();
    profile["acting"] =
        json!({"target_error": 0.05, "threshold": 0.0, "coverage": 1.0, "questions": null});
    sandbox.write("profile.json", profile.to_string());
    sandbox.write("request.json", row(0).to_string());

    let ask = [
        "ask",
        "request.json",
        "--profile",
        "profile.json",
        "--device",
        "cpu",
    ];
    assert!(!sandbox.exits(0, &ask).0.contains("escalate"));
    let (reply, _) = sandbox.exits(0, &[&ask[..], &["--image", "set/tiny.png"]].concat());
    assert!(
        reply.contains("escalate") && !reply.contains("\"act\""),
        "{reply}"
    );
}
