//! The verdict as JUnit XML. What is inconclusive is an error: CI systems show a skipped test as
//! green.
//!
//! It has only attributes that Jenkins' `junit-10.xsd` allows, and a `time` wherever readers do
//! arithmetic on one.

use std::io;

use anyhow::Result;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use crate::console::line;
use crate::gate::{Check, GateVerdict};
use crate::report::figure;
use crate::results::CellNames;

struct Case {
    class: &'static str,
    name: String,
    verdict: GateVerdict,
    message: String,
}

pub fn render(check: &Check, name: &str, labels: &CellNames) -> Result<String> {
    let findings = check.findings().map(|(cell, finding)| {
        let advice = super::advice(finding).map_or(String::new(), |advice| format!("; {advice}"));
        Case {
            class: cell.topology.name(),
            name: line(&format!(
                "{}: {}",
                labels.cell(cell),
                figure::limit(&finding.limit)
            )),
            verdict: finding.verdict,
            message: line(&format!("observed {}{advice}", figure::observed(finding))),
        }
    });
    let gap = |gap: &String| Case {
        class: "gate",
        name: line(gap),
        verdict: GateVerdict::Inconclusive,
        message: line(gap),
    };
    let cases: Vec<Case> = findings.chain(check.gaps.iter().map(gap)).collect();

    let count = |verdict| {
        cases
            .iter()
            .filter(|case| case.verdict == verdict)
            .count()
            .to_string()
    };
    let (tests, failures, errors) = (
        cases.len().to_string(),
        count(GateVerdict::Fail),
        count(GateVerdict::Inconclusive),
    );
    let totals = |name| {
        [
            ("name", name),
            ("tests", &*tests),
            ("failures", &*failures),
            ("errors", &*errors),
            ("time", "0"),
        ]
    };
    let name = line(name);
    let mut xml = Writer::new_with_indent(Vec::new(), b' ', 4);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    xml.create_element("testsuites")
        .with_attributes(totals("isolab check"))
        .write_inner_content(|xml| {
            let suite = xml
                .create_element("testsuite")
                .with_attributes(totals(&name))
                .with_attribute(("skipped", "0"));
            suite
                .write_inner_content(|xml| cases.iter().try_for_each(|case| case.write(xml)))
                .map(drop)
        })?;
    Ok(String::from_utf8(xml.into_inner())?)
}

impl Case {
    fn write(&self, xml: &mut Writer<Vec<u8>>) -> io::Result<()> {
        let attributes = [
            ("name", &*self.name),
            ("classname", self.class),
            ("time", "0"),
        ];
        xml.create_element("testcase")
            .with_attributes(attributes)
            .write_inner_content(|xml| {
                if self.verdict != GateVerdict::Pass {
                    let element = xml.create_element(if self.verdict == GateVerdict::Fail {
                        "failure"
                    } else {
                        "error"
                    });
                    element
                        .with_attributes([
                            ("message", &*self.message),
                            ("type", self.verdict.name()),
                        ])
                        .write_empty()?;
                }
                xml.create_element("system-out")
                    .write_text_content(BytesText::new(&self.message))
                    .map(drop)
            })?;
        Ok(())
    }
}
