//! The order of each question's options.

use super::{Cell, Declaration, Extent, Needs, Role};
use crate::dataset::{Order, Shaping};
use crate::spec::values::Orders;

pub struct OptionOrderAxis;

impl Declaration for OptionOrderAxis {
    type Value = Order;
    type Written = Orders;

    fn help(&self) -> &'static str {
        "The order in which each question's options are listed"
    }

    fn role(&self) -> Role {
        Role::Workload
    }

    fn changes_inference(&self, _: &Cell) -> bool {
        true
    }

    fn default() -> Orders {
        Orders::One(Order::Original)
    }

    fn values(written: &Orders, extent: Extent) -> Vec<Order> {
        written.expand(extent.most_options)
    }

    fn needs(&self) -> Needs {
        Needs::Request
    }

    fn is_seeded(&self, cell: &Cell) -> bool {
        matches!(cell.option_order, Order::Shuffle(_))
    }

    fn shape(&self, cell: &Cell, shaping: &mut Shaping) {
        shaping.option_order = cell.option_order;
    }

    fn phrase(&self, _: &str, value: Option<&str>) -> Option<String> {
        Some(format!("options {}", value?))
    }

    fn default_goes_unsaid(&self) -> bool {
        true
    }
}
