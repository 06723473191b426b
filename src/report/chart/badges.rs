//! Places markers and their labels so that none hides another.

use super::canvas::{Pixel, text_width};

/// The top left and bottom right corners.
type Area = [Pixel; 2];

/// Half the side of the square that the largest marker fits in.
const MARKER: i32 = 8;
/// Half the height of a label.
const TEXT: i32 = 8;
/// The gap that keeps a label from seeming to belong to a neighbour.
const GAP: i32 = 4;
const STEP: usize = 6;

/// A marker with its label at one of its corners.
#[derive(Debug, Clone, Copy)]
pub struct Badge {
    pub marker: Pixel,
    /// The middle of the label's left edge.
    pub label: Pixel,
    label_width: i32,
}

impl Badge {
    /// The label is never level with the marker, where intervals and the front run.
    fn around((x, y): Pixel, label_width: i32) -> [Self; 4] {
        let (right, left) = (x + MARKER + 1, x - MARKER - 1 - label_width);
        let (above, below) = (y - TEXT - 1, y + TEXT + 2);
        [(right, above), (right, below), (left, above), (left, below)].map(|label| Self {
            marker: (x, y),
            label,
            label_width,
        })
    }

    fn areas(&self) -> [Area; 2] {
        let (x, y) = self.label;
        let label = [(x - GAP, y - TEXT), (x + self.label_width + GAP, y + TEXT)];
        [square(self.marker, MARKER), label]
    }

    /// How far it stands from `place`, along the axis on which that is most.
    pub fn distance(&self, place: Pixel) -> i32 {
        let (dx, dy) = (self.marker.0 - place.0, self.marker.1 - place.1);
        dx.abs().max(dy.abs())
    }
}

fn square((x, y): Pixel, half: i32) -> Area {
    [(x - half, y - half), (x + half, y + half)]
}

fn overlap([a, b]: Area, [c, d]: Area) -> bool {
    a.0 < d.0 && c.0 < b.0 && a.1 < d.1 && c.1 < b.1
}

fn is_within([a, b]: Area, [c, d]: Area) -> bool {
    c.0 <= a.0 && c.1 <= a.1 && b.0 <= d.0 && b.1 <= d.1
}

/// Sideways is best, since it keeps the latency true. Down is the last resort: it would make a
/// point look faster than it is.
fn cost(right: i32, down: i32) -> (bool, i32) {
    (down > 0, right.pow(2) + 3 * down.pow(2))
}

/// A badge for each place and label, as near to the place as there is room in `grid`. The earlier
/// ones choose first. None if there is no room for one.
pub fn place(points: &[(Pixel, &str)], grid: Area) -> Option<Vec<Badge>> {
    let [(left, top), (right, bottom)] = grid;
    let room = [(left - GAP, top - TEXT), (right + 2 * MARKER, bottom)];
    let mut placed: Vec<Badge> = Vec::new();
    for (own, &((x, y), text)) in points.iter().enumerate() {
        let columns = (left + MARKER..=right).step_by(STEP).chain([x]);
        let rows = || (top..=bottom - MARKER).step_by(STEP).chain([y]);
        let mut spots = Vec::from_iter(columns.flat_map(|x| rows().map(move |y| (x, y))));
        spots.sort_by_key(|spot| cost(spot.0 - x, spot.1 - y));

        let is_free = |badge: &Badge| {
            let [marker, label] = badge.areas();
            let is_moved = badge.marker != (x, y);
            let mut taken = placed.iter().flat_map(Badge::areas);
            // The true places of the others stay clear, for their own markers or dots.
            let mut others = (0..points.len())
                .filter(|&other| other != own)
                .map(|other| square(points[other].0, if other > own { MARKER } else { 2 }));
            is_within(label, room)
                && !taken.any(|area| overlap(area, marker) || overlap(area, label))
                && !others.any(|area| {
                    let is_apart = !overlap(area, square((x, y), MARKER));
                    is_apart && (overlap(area, label) || is_moved && overlap(area, marker))
                })
        };
        let mut badges = spots
            .into_iter()
            .flat_map(|spot| Badge::around(spot, text_width(text)));
        placed.push(badges.find(is_free)?);
    }
    Some(placed)
}

/// Where to draw the markers of curves, which have no labels. One that would hide another is moved
/// sideways, so that its height stays true. It is left out if there is no room nearby.
pub fn dodge(places: &[Pixel], [(left, _), (right, _)]: Area) -> Vec<Option<Pixel>> {
    const HALF: i32 = MARKER - 2;
    // Any further, and it would seem to belong to the next value on the axis.
    const MOST_STEPS: i32 = 2;
    let mut placed: Vec<Option<Pixel>> = Vec::new();
    for &(x, y) in places {
        let steps = (0..=MOST_STEPS).flat_map(|step| [step, -step]);
        let mut spots = steps.map(|step| (x + 2 * HALF * step, y));
        let is_free = |&spot: &Pixel| {
            let mut others = placed.iter().flatten();
            (spot.0 == x || (left..=right).contains(&spot.0))
                && !others.any(|&other| overlap(square(other, HALF), square(spot, HALF)))
        };
        placed.push(spots.find(is_free));
    }
    placed
}

#[cfg(test)]
mod tests {
    use super::*;

    const GRID: Area = [(60, 8), (460, 300)];

    #[test]
    fn markers_with_room_stay_where_they_are() {
        let points = [((100, 50), "tree"), ((300, 200), "chain")];
        let badges = place(&points, GRID).unwrap();
        assert_eq!(
            [badges[0].marker, badges[1].marker],
            [(100, 50), (300, 200)]
        );
    }

    #[test]
    fn the_markers_of_curves_that_meet_stand_side_by_side_within_the_grid() {
        let places = [(60, 100), (60, 103), (60, 98), (60, 200)];
        let expected = [(60, 100), (72, 103), (84, 98), (60, 200)].map(Some);
        assert_eq!(dodge(&places, GRID), expected);
    }

    #[test]
    fn thirty_points_on_one_spot_all_get_room_and_the_first_keeps_the_spot() {
        let badges = place(&[((80, 280), "30"); 30], GRID).unwrap();
        assert_eq!(badges[0].marker, (80, 280));
        for (index, badge) in badges.iter().enumerate() {
            for earlier in &badges[..index] {
                assert!(badge.distance(earlier.marker) >= 16);
            }
        }
    }
}
