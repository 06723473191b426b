//! One page that needs no other file, no network and no script.

use anyhow::Result;
use minijinja::{Environment, context};

use crate::report::chart::dark_theme;
use crate::report::document::Document;

pub fn render(document: &Document) -> Result<String> {
    let mut templates = Environment::new();
    templates.set_trim_blocks(true);
    templates.set_lstrip_blocks(true);
    templates.set_undefined_behavior(minijinja::UndefinedBehavior::Strict);
    // A chart's own file stays white, to go into a paper. On the page it follows the theme.
    let style = format!("{}{}\n", include_str!("page.css"), dark_theme());
    // The name's extension turns escaping on.
    let page = templates.render_named_str(
        "page.html",
        include_str!("page.html"),
        context! { document, style },
    )?;
    Ok(crate::console::printable(&page) + "\n")
}
