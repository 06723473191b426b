//! JSON Schemas for the values that are not parsed the way that their Rust types would suggest.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use super::axis::share::Share;
use super::layout::{Layout, Parameters};
use super::values::{Count, List, Orders};
use super::{
    Arm, Debias, Gated, ImageSize, Layer, Layers, MAX_REPEATS, Recheck, Repeats, StateTokens,
    Temperature,
};

macro_rules! schema {
    ($type:ident, |$generator:pat_param| $schema:tt) => {
        impl JsonSchema for $type {
            fn schema_name() -> Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

schema!(Arm, |_| {"type": "string", "enum": Arm::all().collect::<Vec<_>>()});
schema!(Gated, |_| {"type": "string", "enum": Gated::all().collect::<Vec<_>>()});
schema!(Count, |_| {"anyOf": [{"const": "all"}, {"type": "integer", "minimum": 1}]});
schema!(StateTokens, |_| {"anyOf": [{"const": "native"}, {"type": "integer", "minimum": 1}]});
schema!(ImageSize, |_| {"anyOf": [{"const": "native"}, {"type": "integer", "minimum": 1, "maximum": crate::engine::Vision::MAX_SIZE}]});
schema!(Temperature, |_| {"type": "number", "exclusiveMinimum": 0});
schema!(Layer, |_| {"anyOf": [{"enum": ["last", "best"]}, {"type": "integer", "minimum": 1}]});
schema!(Layers, |_| {"anyOf": [{"enum": ["auto", "all"]}, {"type": "string", "pattern": "^[1-9][0-9]* ?[-–] ?[1-9][0-9]*$"}]});
schema!(Share, |_| {"anyOf": [{"const": "auto"}, {"type": "number", "minimum": 0, "maximum": 1}]});
schema!(Recheck, |_| {"anyOf": [{"enum": ["none", "auto"]}, {"type": "number", "minimum": 0, "maximum": 1}]});
schema!(Repeats, |_| {"anyOf": [
    {"const": "auto"},
    {"type": "integer", "minimum": 1, "maximum": MAX_REPEATS},
    {
        "type": "object",
        "properties": {"auto": {"type": "number", "exclusiveMinimum": 0}},
        "required": ["auto"],
        "additionalProperties": false,
    },
]});
schema!(Debias, |_| {"anyOf": [
    {"enum": ["none", "rotations", "prior", "content-free"]},
    {"type": "string", "pattern": "^rotations-[1-9][0-9]*$"},
    {
        "type": "object",
        "properties": {"rotations": {"type": "integer", "minimum": 1}},
        "required": ["rotations"],
        "additionalProperties": false,
    },
]});
schema!(Orders, |_| {"anyOf": [
    {"enum": ["original", "reversed", "rotations"]},
    {"type": "string", "pattern": "^(rotation|shuffle)-[1-9][0-9]*$"},
    {
        "type": "object",
        "properties": {"shuffles": {"type": "integer", "minimum": 1, "maximum": 255}},
        "required": ["shuffles"],
        "additionalProperties": false,
    },
]});
schema!(Layout, |generator| {"anyOf": [
    generator.subschema_for::<Arm>(),
    {
        "type": "object",
        "propertyNames": {"enum": Arm::all().filter(|arm| arm.has_parameters()).collect::<Vec<_>>()},
        "additionalProperties": generator.subschema_for::<Parameters>(),
        "minProperties": 1,
        "maxProperties": 1,
    },
]});

impl<T: JsonSchema> JsonSchema for List<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("ListOf{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let value = generator.subschema_for::<T>();
        json_schema!({"anyOf": [value, {"type": "array", "items": value, "minItems": 1}]})
    }
}
