//! Each parser, with the first steps that rely on what it accepted.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::{Specimen, fuzz};
use crate::dataset::{Dataset, Draw, Seed, sample};
use crate::decider::{Checkpoint, Settings};
use crate::decision::Request;
use crate::engine::{Device, Network, Plan, Precision};
use crate::report;
use crate::spec::{Extent, Source, Spec};

const REQUEST: &str = "fixtures/smollm2/request.json";

/// Loads the weights, and runs two tokens through them.
fn run_model(model: &Path) -> Result<()> {
    let engine = Network::open(&model.to_string_lossy())?.load(Precision::Native, Device::Cpu)?;
    let mut plan = Plan::default();
    let segment = plan.extend(None, &[1, 2]);
    plan.read(segment);
    plan.end_pass();
    engine.run(&plan)?;
    Ok(())
}

#[test]
fn gguf_header() {
    let samples = [
        "gguf/llama3",
        "gguf/gemma3",
        "gguf/qwen2",
        "ternary/q2_0-g128",
    ]
    .map(|name| {
        let mut sample = Specimen::of(format!("fixtures/{name}.gguf"));
        // The last tensor's name, shape, type and offset end the header.
        let last = sample
            .head
            .windows(7)
            .rposition(|window| window == b".weight")
            .unwrap();
        let data = sample.head.split_off(last + 64);
        Specimen {
            pack: Box::new(move |head| [&head[..], &data].concat()),
            ..sample
        }
    });
    fuzz("gguf_header", 200, samples.into(), |file| {
        run_model(file)?;
        let request = Request::from_json(
            r#"{"state": "oak", "questions": {"q": {"type": "noul", "instructions": "?"}}}"#,
        )?;
        Checkpoint::open(&file.to_string_lossy())?.footprint(&request, &Settings::default())?;
        Ok(())
    });
}

#[test]
fn safetensors_header() {
    let samples = ["tiny/qwen2", "tiny/gemma3-multimodal", "ternary/mlx"].map(|name| {
        let mut sample = Specimen::among(format!("fixtures/{name}/model.safetensors"));
        let length = u64::from_le_bytes(sample.head[..8].try_into().unwrap()) as usize;
        let data = sample.head.split_off(8 + length);
        sample.head.drain(..8);
        let pack =
            move |head: Vec<u8>| [&(head.len() as u64).to_le_bytes()[..], &head, &data].concat();
        Specimen {
            pack: Box::new(pack),
            ..sample
        }
    });
    fuzz("safetensors_header", 500, samples.into(), |file| {
        run_model(file.parent().unwrap())
    });
}

#[test]
fn model_configuration() {
    let models = [
        "tiny/llama3",
        "tiny/qwen2",
        "tiny/qwen3",
        "tiny/gemma3",
        "tiny/gemma3-multimodal",
        "ternary/mlx",
    ];
    let samples = models.map(|name| Specimen::among(format!("fixtures/{name}/config.json")));
    fuzz("model_configuration", 300, samples.into(), |file| {
        run_model(file.parent().unwrap())
    });
}

/// What is accepted must also come back the same from its own wire form.
#[test]
fn request() {
    let rows = fs::read_to_string("fixtures/tables/requests.jsonl").unwrap();
    let samples = rows
        .lines()
        .map(|row| Specimen::new("request.json", row))
        .chain([Specimen::of(REQUEST)]);
    fuzz("request", 2000, samples.collect(), |file| {
        let request = Request::from_json(&fs::read_to_string(file)?)?;
        assert_eq!(
            Request::from_json(&request.to_wire().to_string()).unwrap(),
            request
        );
        Ok(())
    });
}

#[test]
fn spec() {
    let files = ["experiments", "experiments/benchmarks"]
        .iter()
        .flat_map(|folder| fs::read_dir(folder).unwrap());
    let mut specs: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    specs.retain(|path| {
        path.extension()
            .is_some_and(|extension| extension == "yaml")
    });
    specs.sort();
    let samples = specs
        .iter()
        .map(Specimen::of)
        .chain([Specimen::of("src/cli/init/experiment.yaml")]);
    fuzz("spec", 1000, samples.collect(), |file| {
        let source = Source::read(file, &[])?;
        let extent = |asked: Option<usize>| {
            let questions = asked.unwrap_or(8).min(64);
            Ok(Extent {
                questions: Some(questions),
                most_questions: questions,
                most_options: 4,
            })
        };
        let spec = Spec::new(&source)?;
        spec.mapping(&source)?;
        assert!(
            !spec
                .cells(&source, extent, |_| Ok(Precision::Bf16))?
                .is_empty()
        );
        Ok(())
    });
}

#[test]
fn dataset_rows() {
    const TABLE: &str = "columns: {state: [title, text], group: shop}\nquestions:\n  stars: \
                         {type: score, instructions: How good?, criteria: [bad, fair, good], \
                         expected: stars, labels: [1, 2, 3]}\n  topic: {type: choice, \
                         instructions: On what?, criteria_from: topics, expected: topic}";
    const LISTS: &str =
        "questions: {q: {type: noul, each: asked, instructions_from: text, expected: right}}";
    let csv = "\u{feff}id,shop,title,text,stars,topics,topic\r\n1,a,Late,\"It came, \"\"at \
               last\"\",\nin \
               May\",1,\"[\"\"post\"\",\"\"price\"\"]\",post\r\n2,b,Café,Cheap,3.0,\"{\"\"post\"\"\
               :null,\"\"price\"\":\"\"Cost\"\"}\",Price\r\n";
    let tsv = "id\tshop\ttitle\ttext\tstars\ttopics\ttopic\n1\ta\tLate\t\"At last\" it \
               came\t2\t[\"post\",\"price\"]\t\n";
    let json = r#"[{"id": 1, "state": {"oak": [1, 2.5]}, "asked": [{"text": "Oak?", "right": true}, {"text": "Elm?", "right": "no"}]},
                   {"id": 2, "state": "Ash", "asked": [{"text": "Ash?", "right": null}]}]"#;
    let samples = [
        (Specimen::of("fixtures/tables/requests.jsonl"), ""),
        (Specimen::new("t.csv", csv), TABLE),
        (Specimen::new("t.tsv", tsv), TABLE),
        (Specimen::new("t.json", json), LISTS),
    ];
    let samples = samples.map(|(sample, keys)| {
        fs::write(
            sample.folder.path().join("spec.yaml"),
            format!("model: m\ndataset: d\n{keys}"),
        )
        .unwrap();
        sample
    });
    fuzz("dataset_rows", 2000, samples.into(), |file| {
        let source = Source::read(&file.with_file_name("spec.yaml"), &[])?;
        let mapping = Spec::new(&source)?.mapping(&source)?;
        let draw = Draw {
            spare: 0,
            seed: Seed::new(0),
            states: usize::MAX,
            companions: Default::default(),
        };
        for row in sample(vec![Dataset::read(
            file,
            &file.to_string_lossy(),
            &mapping,
            "",
            &draw,
        )?])? {
            let questions = row.request.questions().values();
            assert!(
                questions
                    .zip(row.expected)
                    .all(|(question, expected)| expected < Some(question.options().len()))
            );
        }
        Ok(())
    });
}

#[test]
fn journal() {
    let samples = vec![Specimen::among("fixtures/formats/run-1/journal.jsonl")];
    fuzz("journal", 200, samples, |file| {
        let folder = file.parent().unwrap();
        report::publish(folder, &folder.join("report")).map(drop)
    });
}
