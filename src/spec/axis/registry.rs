//! Turns the list of axes into the types that have a field or a variant for each.

/// Declares `Axis`, `Cell` and `Sweep` from lines such as `Layer = layer::LayerAxis`. The file's
/// name is the spec's key.
macro_rules! axes {
    ($($(#[$meta:meta])* $variant:ident = $key:ident :: $axis:ident,)+) => {
        $(pub(super) mod $key;)+

        /// A field of [`Cell`].
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Axis {
            $($variant,)+
        }

        /// A value on every axis. An axis that is newer than a stored cell is at rest there.
        #[derive(Debug, Clone, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct Cell {
            $(pub $key: <$key::$axis as Declaration>::Value,)+
        }

        /// The values of each axis. Every combination is a cell.
        #[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        #[serde(expecting = "axes and their values, as in {topology: [independent, tree]}")]
        pub struct Sweep {
            $(
                $(#[$meta])*
                #[schemars(description = $key::$axis.help())]
                pub $key: $crate::spec::values::List<<$key::$axis as Declaration>::Written>,
            )+
            /// Keeps only the cells that match one of these patterns.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub include: Option<$crate::spec::values::List<$crate::spec::pattern::Pattern>>,
            /// Drops the cells that match one of these patterns.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub exclude: Option<$crate::spec::values::List<$crate::spec::pattern::Pattern>>,
        }

        impl Default for Cell {
            fn default() -> Self {
                Self { $($key: $key::$axis::unused(&[]),)+ }
            }
        }

        impl Default for Sweep {
            fn default() -> Self {
                Self { $($key: $key::$axis::unswept(),)+ include: None, exclude: None }
            }
        }

        impl Axis {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The spec's key, which is also the column.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => stringify!($key),)+
                }
            }

            pub fn declaration(self) -> &'static dyn Declaration {
                match self {
                    $(Self::$variant => &$key::$axis,)+
                }
            }

            /// The cell's value as a manifest stores it.
            pub fn json(self, cell: &Cell) -> serde_json::Value {
                match self {
                    $(Self::$variant => serde_json::json!(cell.$key),)+
                }
            }

            /// Whether `sweep` gives it anything but its default.
            pub fn is_swept(self, sweep: &Sweep) -> bool {
                match self {
                    $(Self::$variant => sweep.$key != $key::$axis::unswept(),)+
                }
            }

            /// Makes `text`, as a flag gives it, the one value that `sweep` has here.
            pub fn set(self, sweep: &mut Sweep, text: &str) -> Result<(), String> {
                match self {
                    $(Self::$variant => sweep.$key = $crate::spec::values::List::parse(text)?,)+
                }
                Ok(())
            }

            /// A copy of `cell` for each value that `sweep` has here.
            pub(super) fn spread(self, cell: &Cell, sweep: &Sweep, extent: Extent) -> Vec<Cell> {
                match self {
                    $(Self::$variant => {
                        let values = sweep.$key.iter().flat_map(|written| $key::$axis::values(written, extent));
                        values.map(|$key| Cell { $key, ..cell.clone() }).collect()
                    })+
                }
            }

            /// How many copies [`Self::spread`] makes.
            pub(super) fn count(self, sweep: &Sweep, extent: Extent) -> usize {
                match self {
                    $(Self::$variant => {
                        sweep.$key.iter().map(|written| $key::$axis::values(written, extent).len()).sum()
                    })+
                }
            }

            /// Gives `cell` the value of one that the axis does not apply to.
            pub(super) fn rest(self, cell: &mut Cell, sweep: Option<&Sweep>) {
                match self {
                    $(Self::$variant => cell.$key = $key::$axis::unused(sweep.map_or(&[], |sweep| &sweep.$key)),)+
                }
            }

            /// Gives `cell` the value of `other`.
            pub(super) fn copy(self, cell: &mut Cell, other: &Cell) {
                match self {
                    $(Self::$variant => cell.$key.clone_from(&other.$key),)+
                }
            }

            /// Gives `cell` the value that a silent spec means.
            pub(super) fn give_default(self, cell: &mut Cell) {
                match self {
                    $(Self::$variant => {
                        cell.$key = $key::$axis::values(&$key::$axis::default(), Extent::default()).remove(0)
                    })+
                }
            }
        }
    };
}
pub(super) use axes;
