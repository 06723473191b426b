//! Colours and marker shapes. A topology looks the same in every chart and every report.

use plotters::style::RGBColor;

use crate::spec::Arm;
use crate::topology::Topology;

pub const PAPER: RGBColor = RGBColor(0xFF, 0xFF, 0xFF);
pub const INK: RGBColor = RGBColor(0x1F, 0x23, 0x28);
pub const FAINT: RGBColor = RGBColor(0x59, 0x63, 0x6E);
pub const RULE: RGBColor = RGBColor(0xD8, 0xDE, 0xE4);

/// What the four above become in the dark theme.
const DARK: [(RGBColor, &str); 4] = [
    (PAPER, "#0D1117"),
    (INK, "#E6EDF3"),
    (FAINT, "#9BA5B0"),
    (RULE, "#30363D"),
];

/// The CSS that gives a chart its dark theme.
pub fn dark_theme() -> String {
    let rules = DARK.map(|(light, dark)| {
        let light = code(light);
        format!("[fill=\"{light}\"]{{fill:{dark}}}[stroke=\"{light}\"]{{stroke:{dark}}}")
    });
    format!("@media (prefers-color-scheme:dark){{{}}}", rules.concat())
}

/// Okabe and Ito's colours for colour-blind readers, with a grey, an olive and a violet in place of
/// their black and yellow, which vanish on one of the themes.
const COLOURS: [RGBColor; 8] = [
    RGBColor(0x80, 0x86, 0x8C),
    RGBColor(0x56, 0xB4, 0xE9),
    RGBColor(0x00, 0x72, 0xB2),
    RGBColor(0x00, 0x9E, 0x73),
    RGBColor(0x99, 0x99, 0x33),
    RGBColor(0xE6, 0x9F, 0x00),
    RGBColor(0xD5, 0x5E, 0x00),
    RGBColor(0xCC, 0x79, 0xA7),
];
const VIOLET: RGBColor = RGBColor(0x78, 0x5E, 0xF0);

/// A marker's corners around its centre. Nine colours are too many to tell apart by hue alone.
type Marker = &'static [(i32, i32)];

const MARKERS: [Marker; 8] = [
    &[(-5, -5), (5, -5), (5, 5), (-5, 5)],
    &[(0, -7), (6, 4), (-6, 4)],
    &[(0, 7), (6, -4), (-6, -4)],
    &[
        (-2, -5),
        (2, -5),
        (5, -2),
        (5, 2),
        (2, 5),
        (-2, 5),
        (-5, 2),
        (-5, -2),
    ],
    &[(0, -7), (5, 0), (0, 7), (-5, 0)],
    &[(-7, 0), (4, -6), (4, 6)],
    &[(7, 0), (-4, -6), (-4, 6)],
    &[
        (0, -8),
        (2, -2),
        (8, 0),
        (2, 2),
        (0, 8),
        (-2, 2),
        (-8, 0),
        (-2, -2),
    ],
];
const CROSS: Marker = &[
    (-6, -6),
    (0, -3),
    (6, -6),
    (3, 0),
    (6, 6),
    (0, 3),
    (-6, 6),
    (-3, 0),
];

/// The topologies take the colours in the order that they are registered. When those come round
/// again, each is paired with the next marker.
fn look(arm: Arm) -> (RGBColor, Marker) {
    let place = match arm {
        Arm::Together => Topology::Chain as usize,
        // A server has neither of these two, so their looks are free.
        Arm::Cached => Topology::Tree as usize,
        Arm::Concurrent => Topology::SharedBatch as usize,
        // Its turn would give it the grey of `independent`.
        Arm::Local(Topology::Frozen) => return (VIOLET, MARKERS[1]),
        Arm::Generate => return (VIOLET, CROSS),
        Arm::Local(topology) => topology as usize,
    };
    let round = place / COLOURS.len();
    (
        COLOURS[place % COLOURS.len()],
        MARKERS[(place + round) % MARKERS.len()],
    )
}

pub fn colour(arm: Arm) -> RGBColor {
    look(arm).0
}

pub fn shape(arm: Arm) -> Marker {
    look(arm).1
}

/// The topology's colour for CSS.
pub fn colour_code(arm: Arm) -> String {
    code(colour(arm))
}

fn code(RGBColor(red, green, blue): RGBColor) -> String {
    format!("#{red:02X}{green:02X}{blue:02X}")
}
