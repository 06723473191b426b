//! What every chart has: a card of its own, a heading above the drawing and a legend below.

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;
use serde::Serialize;

use super::canvas::{Canvas, LINE_HEIGHT, MARGIN, Pixel, WIDTH, font, text_width, wrap};
use super::palette::{self, FAINT, INK, PAPER, RULE};
use crate::spec::Arm;

const OPENING: &str = "<svg class=\"isolab-chart\" ";
const KEY_WIDTH: i32 = 46;

/// A finished chart. Its background is opaque, so it can stand on any page.
#[derive(Serialize)]
pub struct Chart {
    pub file: String,
    pub description: String,
    pub svg: String,
}

impl Chart {
    /// Whether a file's content is a chart that isolab drew.
    pub fn is_ours(content: &[u8]) -> bool {
        content.starts_with(OPENING.as_bytes())
    }
}

/// What a chart is called.
pub struct Heading {
    file: String,
    title: String,
    subtitle: String,
}

impl Heading {
    /// The chart at `index` among those of one kind: `stem.svg`, `stem-2.svg` and so on.
    pub fn new(stem: &str, index: usize, title: &str, subtitle: String) -> Self {
        let file = if index == 0 {
            format!("{stem}.svg")
        } else {
            format!("{stem}-{}.svg", index + 1)
        };
        Self {
            file,
            title: title.to_owned(),
            subtitle,
        }
    }
}

/// A sample of a mark, in a legend.
#[derive(Clone, Copy)]
pub enum LegendKey {
    Marker(Arm),
    /// A topology's line in one of its variants.
    Curve(Arm, usize),
    Dashes,
    Whisker,
    /// The line from a marker that was moved aside to its true place.
    Leader,
    Swatch(RGBAColor),
}

/// A key and what it means.
pub type LegendEntry = (LegendKey, String);

/// What the whiskers are, for a chart that has any.
pub fn whiskers(is_drawn: bool) -> Option<LegendEntry> {
    is_drawn.then(|| (LegendKey::Whisker, "90% interval".to_owned()))
}

/// Lays out the card, and has `body` draw on a canvas of `height` in its middle.
pub fn draw(
    heading: Heading,
    height: i32,
    legend: &[LegendEntry],
    body: impl FnOnce(&Canvas) -> Result<()>,
) -> Result<Chart> {
    let Heading {
        file,
        title,
        subtitle,
    } = heading;
    let subtitle_lines = wrap(&subtitle, WIDTH - 2 * MARGIN);
    let top = MARGIN + 24 + LINE_HEIGHT * subtitle_lines.len() as i32;
    let (placed, legend_height) = place(legend);
    let bottom = top + height + legend_height + MARGIN;

    let mut svg = String::new();
    {
        let card = Canvas(
            SVGBackend::with_string(&mut svg, (WIDTH as u32, bottom as u32)).into_drawing_area(),
        );
        card.rectangle([(0, 0), (WIDTH, bottom)], PAPER.filled())?;
        card.rectangle([(0, 0), (WIDTH, bottom)], RULE.stroke_width(2))?;
        let bold = font(INK)
            .font
            .resize(19.0)
            .style(FontStyle::Bold)
            .color(&INK);
        card.0.draw_text(&title, &bold, (MARGIN, MARGIN))?;
        card.lines(&subtitle_lines, (MARGIN, MARGIN + 28), FAINT)?;
        body(&Canvas(card.0.clone().shrink((0, top), (WIDTH, height))))?;
        for (key, lines, (x, y)) in placed {
            let y = top + height + y;
            draw_key(&card, key, (x, y))?;
            card.lines(&lines, (x + key_width(key), y), INK)?;
        }
        card.0.present()?;
    }
    let svg = svg.replacen("<svg ", OPENING, 1);
    Ok(Chart {
        file,
        description: format!("{title}. {subtitle}"),
        svg,
    })
}

/// Has `body` draw on a canvas of `height` that is thrown away, to learn where things will fall.
pub fn rehearse<T>(height: i32, body: impl FnOnce(&Canvas) -> Result<T>) -> Result<T> {
    let mut svg = String::new();
    let backend = SVGBackend::with_string(&mut svg, (WIDTH as u32, height as u32));
    body(&Canvas(backend.into_drawing_area()))
}

/// Flows the entries into rows and columns, and gives the height that they take.
fn place(legend: &[LegendEntry]) -> (Vec<(LegendKey, Vec<String>, Pixel)>, i32) {
    let narrowest = legend
        .iter()
        .map(|(key, text)| key_width(*key) + text_width(text))
        .min()
        .unwrap_or(0);
    let pitch = (WIDTH - 2 * MARGIN) / if narrowest < 100 { 4 } else { 2 };
    let (mut x, mut y, mut bottom) = (MARGIN, 18, 0);
    let mut placed = Vec::new();
    for (key, text) in legend {
        let width = key_width(*key) + text_width(text);
        if x > MARGIN && x + width > WIDTH - MARGIN {
            (x, y) = (MARGIN, bottom + 11);
        }
        let lines = wrap(text, WIDTH - 2 * MARGIN - key_width(*key));
        bottom = y + LINE_HEIGHT * (lines.len() as i32 - 1) + 8;
        placed.push((*key, lines, (x, y)));
        x += (width / pitch + 1) * pitch;
    }
    (placed, bottom)
}

fn key_width(key: LegendKey) -> i32 {
    if matches!(key, LegendKey::Marker(_) | LegendKey::Swatch(_)) {
        19
    } else {
        KEY_WIDTH
    }
}

fn draw_key(card: &Canvas, key: LegendKey, (x, y): Pixel) -> Result<()> {
    let sample = vec![(x, y), (x + KEY_WIDTH - 6, y)];
    match key {
        LegendKey::Marker(arm) => card.marker(arm, (x + 7, y)),
        LegendKey::Curve(arm, variant) => {
            card.dashed(sample, variant, palette::colour(arm).stroke_width(2))?;
            card.marker(arm, (x + KEY_WIDTH - 13, y))
        }
        LegendKey::Dashes => card.dashed(sample, 2, FAINT.stroke_width(1)),
        LegendKey::Whisker => card.whisker(sample[0], sample[1], FAINT),
        LegendKey::Leader => card.leader(sample[0], sample[1], FAINT),
        LegendKey::Swatch(colour) => {
            card.rectangle([(x + 1, y - 6), (x + 13, y + 6)], colour.filled())
        }
    }
}

/// Writes an axis's name under the middle of a drawing that is `height` high.
pub fn caption(canvas: &Canvas, text: &str, height: i32) -> Result<()> {
    canvas.text(text, (WIDTH / 2, height - 10), HPos::Center, FAINT)
}
