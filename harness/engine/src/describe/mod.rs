//! What a suite tells of its types. The schema of scenario files and the adapter protocol pages are made from it.

mod page;
mod scenario_schema;
mod shape;

use schemars::{JsonSchema, Schema, SchemaGenerator};

pub use self::page::ProtocolPage;
pub use self::scenario_schema::scenario_schema;
pub use self::shape::shape_of;
use crate::{Protocol, World};

/// Gives the schema of one type.
pub type SchemaOf = fn(&mut SchemaGenerator) -> Schema;

/// What a scenario file may say to one world.
#[derive(Clone, Copy)]
pub struct Vocabulary {
    pub topology: SchemaOf,
    pub op: SchemaOf,
    pub requests: &'static [&'static str],
    pub notes: &'static [&'static str],
}

impl Vocabulary {
    pub fn of<W: World<Topology: JsonSchema, Op: JsonSchema>>() -> Vocabulary {
        Vocabulary {
            topology: SchemaGenerator::subschema_for::<W::Topology>,
            op: W::Op::json_schema,
            requests: W::Protocol::REQUESTS,
            notes: W::Protocol::NOTES,
        }
    }
}

/// What the harness and a suite's adapters say to each other. The doc comments of the types become the page's text.
#[derive(Clone)]
pub struct AdapterProtocol {
    /// Markdown: what one process stands for, the order of the methods, and an example. The transport has its own page.
    pub about: &'static str,
    pub methods: Vec<Method>,
}

#[derive(Clone, Copy)]
pub struct Method {
    pub name: &'static str,
    pub about: &'static str,
    pub from_adapter: bool,
    pub params: SchemaOf,
    /// `None` for a notification.
    pub result: Option<SchemaOf>,
}

impl Method {
    /// A request from the harness, with params `P` and result `R`. Either is `()` if it carries nothing.
    pub fn command<P: JsonSchema, R: JsonSchema>(name: &'static str, about: &'static str) -> Method {
        Method { from_adapter: false, ..Method::callback::<P, R>(name, about) }
    }

    /// A request from the adapter.
    pub fn callback<P: JsonSchema, R: JsonSchema>(name: &'static str, about: &'static str) -> Method {
        Method { result: Some(SchemaGenerator::subschema_for::<R>), ..Method::notification::<P>(name, about) }
    }

    /// A message from the adapter that has no `id`, and gets no answer.
    pub fn notification<P: JsonSchema>(name: &'static str, about: &'static str) -> Method {
        Method { name, about, from_adapter: true, params: SchemaGenerator::subschema_for::<P>, result: None }
    }
}
