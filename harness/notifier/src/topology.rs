//! The `[topology]` table of a scenario.

use lockstride_models::NodeName;
use lockstride_models::notifier_routing::adapter::Backend;
use lockstride_servers::{Layout, Product, Standby};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};

const NODES: [&str; 8] = ["n1", "n2", "n3", "n4", "n5", "n6", "n7", "n8"];
const BUS: NodeName = NodeName::fixed("bus");

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
pub struct Topology {
    /// The transport and the store. If absent, the first that the target has.
    pub backend: Option<Backend>,
    /// What a real backend can fail over to.
    pub standby: Standby,
    /// How many nodes there are, 1 to 8, named `n1`, `n2` and so on.
    #[serde(deserialize_with = "from_one_to::<_, 8>")]
    pub nodes: u32,
    /// How many entries a journal subscription buffers.
    #[serde(deserialize_with = "from_one_to::<_, 100_000>")]
    pub queue: u32,
    /// If false, the reference hides its payloads and is judged from end to end, like a router with no envelope.
    pub taps: bool,
}

impl Default for Topology {
    fn default() -> Topology {
        Topology { backend: None, standby: Standby::None, nodes: 2, queue: 1024, taps: true }
    }
}

pub(crate) fn from_one_to<'de, D: Deserializer<'de>, const MOST: u32>(deserializer: D) -> Result<u32, D::Error> {
    let number = u32::deserialize(deserializer)?;
    if (1..=MOST).contains(&number) { Ok(number) } else { Err(de::Error::custom(format!("it goes from 1 to {MOST}"))) }
}

impl Topology {
    /// The nodes that have routers.
    pub fn clients(&self) -> Vec<NodeName> {
        NODES.into_iter().take(self.nodes as usize).map(NodeName::fixed).collect()
    }

    pub fn layout(&self, backend: Backend) -> Option<Layout> {
        let product = match backend {
            Backend::Simulated => return None,
            Backend::Redis => Product::Redis,
            Backend::Postgresql => Product::Postgres,
            Backend::Nats => Product::Nats,
        };
        Some(Layout::new(product, self.standby))
    }

    /// The first is the one that clients reach at the start.
    pub fn servers(&self, backend: Backend) -> Vec<NodeName> {
        self.layout(backend).map_or(vec![BUS], |layout| layout.nodes())
    }
}
