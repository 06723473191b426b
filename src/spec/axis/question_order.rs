//! The order of the questions. It does not apply to `independent`, where no question sees another.

use super::{Cell, Declaration, Extent, Needs, Role};
use crate::dataset::{Order, Shaping};
use crate::spec::Arm;
use crate::spec::values::Orders;

pub struct QuestionOrderAxis;

impl Declaration for QuestionOrderAxis {
    type Value = Order;
    type Written = Orders;

    fn help(&self) -> &'static str {
        "The order in which the questions are asked"
    }

    fn role(&self) -> Role {
        Role::Layout
    }

    fn changes_inference(&self, _: &Cell) -> bool {
        true
    }

    fn default() -> Orders {
        Orders::One(Order::Original)
    }

    fn values(written: &Orders, extent: Extent) -> Vec<Order> {
        written.expand(extent.most_questions)
    }

    fn applies_to(&self, cell: &Cell) -> bool {
        cell.topology != Arm::INDEPENDENT
    }

    fn needs(&self) -> Needs {
        Needs::Request
    }

    fn is_seeded(&self, cell: &Cell) -> bool {
        matches!(cell.question_order, Order::Shuffle(_))
    }

    fn shape(&self, cell: &Cell, shaping: &mut Shaping) {
        shaping.question_order = cell.question_order;
    }

    fn phrase(&self, _: &str, value: Option<&str>) -> Option<String> {
        Some(format!("questions {}", value?))
    }
}
