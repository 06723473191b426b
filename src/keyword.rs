//! Enums that users spell as one word, the same in flags, specs and tables.

/// Declares such an enum with `ALL`, `name`, `Display`, `FromStr` (which suggests a near miss) and
/// serde.
macro_rules! keyword {
    ($(#[$meta:meta])* $vis:vis enum $type:ident as $what:literal {
        $($(#[$variant_meta:meta])* $variant:ident = $name:literal,)+
    }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "harness", derive(schemars::JsonSchema))]
        #[non_exhaustive]
        $vis enum $type {
            $($(#[$variant_meta])* #[cfg_attr(feature = "harness", schemars(rename = $name))] $variant,)+
        }

        impl $type {
            /// Every value, in the order of the manual.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The word that users write.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }
        }

        $crate::keyword::spelt_by_name!($type as $what);
    };
}
pub(crate) use keyword;

/// Gives a type that has `ALL` and `name` its `Display`, `FromStr` and serde.
macro_rules! spelt_by_name {
    ($type:ident as $what:literal) => {
        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl std::str::FromStr for $type {
            type Err = $crate::Error;

            fn from_str(word: &str) -> Result<Self, Self::Err> {
                let names = Self::ALL.iter().map(|value| value.name());
                let found = Self::ALL.iter().copied().find(|value| value.name() == word);
                found.ok_or_else(|| {
                    $crate::Error::Request($crate::error::unknown($what, word, names))
                })
            }
        }

        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.name())
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_str($crate::keyword::Word(std::marker::PhantomData))
            }
        }
    };
}
pub(crate) use spelt_by_name;

/// Parses inside the visitor, where a YAML or JSON reader still knows the line.
pub(crate) struct Word<T>(pub std::marker::PhantomData<T>);

impl<T: std::str::FromStr<Err = crate::Error>> serde::de::Visitor<'_> for Word<T> {
    type Value = T;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a name")
    }

    fn visit_str<E: serde::de::Error>(self, word: &str) -> Result<T, E> {
        word.parse().map_err(E::custom)
    }
}
