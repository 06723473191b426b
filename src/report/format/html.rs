//! One page that needs no other file, no network and no script.

use anyhow::Result;
use minijinja::{Environment, context};

use crate::report::document::Document;

pub fn render(document: &Document) -> Result<String> {
    let mut templates = Environment::new();
    templates.set_trim_blocks(true);
    templates.set_lstrip_blocks(true);
    templates.set_undefined_behavior(minijinja::UndefinedBehavior::Strict);
    // The name's extension turns escaping on.
    let page = templates.render_named_str(
        "page.html",
        include_str!("page.html"),
        context! { document, style => include_str!("page.css") },
    )?;
    Ok(crate::console::printable(&page) + "\n")
}
