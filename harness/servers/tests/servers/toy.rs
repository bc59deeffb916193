//! A world with the servers and one client, `c`. The results of its operations become notes.

use std::fmt;

use lockstride_engine::{Input, Label, Launch, Program, Protocol, Setting, Sim, Subject, World, rpc};
use lockstride_models::wire::Message;
use lockstride_models::{Entry, Ledger, Model, NodeName, Note};
use lockstride_servers::{Heard, Layout, Product, Servers, Splitter, Standby};
use serde::{Deserialize, Serialize};
use serde_json::json;

const CLIENT: NodeName = NodeName::fixed("c");

#[derive(Deserialize)]
pub struct Topology {
    product: Product,
    standby: Standby,
}

impl Topology {
    fn layout(&self) -> Layout {
        let setup = vec!["CREATE TABLE t (n int PRIMARY KEY);\n\n-- It's one transaction.\nANALYZE t;".into()];
        Layout { setup, ..Layout::new(self.product, self.standby) }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Op {
    /// With `node` or `change`, on a new connection: to that member, or with a part of the URL replaced.
    Ask {
        text: String,
        node: Option<NodeName>,
        change: Option<(String, String)>,
    },
    Sql {
        text: String,
        session: Option<String>,
    },
    Rest {},
    Listen {
        text: String,
    },
}

pub struct Toy {
    servers: Servers,
    open: usize,
    healed: bool,
}

impl World for Toy {
    type Protocol = Wire;
    type Topology = Topology;
    type Op = Op;

    fn nodes(topology: &Topology) -> Vec<NodeName> {
        [topology.layout().nodes(), vec![CLIENT]].concat()
    }

    fn model(_: &Topology, _: &Setting) -> Box<dyn Model<Message, Said>> {
        Box::new(Wire)
    }

    fn new(sim: &mut Sim<Wire>, topology: Topology, _: &Subject) -> Toy {
        let servers = Servers::start(sim, topology.layout());
        sim.add_real_node(CLIENT);
        let env = [("PATH".into(), "/usr/local/bin:/usr/bin:/bin".into()), ("URL".into(), servers.url(sim, CLIENT))];
        let args = ["-S", "-c", include_str!("client.py")].map(String::from).into();
        sim.launch(CLIENT, Launch::adapter(Program { command: "python3".into(), args, env: env.into(), folder: None }));
        Toy { servers, open: 0, healed: false }
    }

    fn apply(&mut self, sim: &mut Sim<Wire>, op: Op) {
        self.open += usize::from(!matches!(op, Op::Rest {}));
        match op {
            Op::Ask { text, node, change } => {
                let changed = change.map(|(old, new)| self.servers.url(sim, CLIENT).replacen(&old, &new, 1));
                let url = node.map(|node| self.servers.url_of(sim, CLIENT, node)).or(changed);
                sim.notify(CLIENT, "ask", &json!({"text": text, "url": url}));
            }
            Op::Sql { text, session } => drop(self.servers.query(sim, &session.unwrap_or_default(), text)),
            Op::Rest {} => {}
            Op::Listen { text } => drop(self.servers.listen(sim, &text)),
        }
    }

    fn handle(&mut self, sim: &mut Sim<Wire>, input: Input<Wire>) {
        let heard = self.servers.handle(sim, input);
        self.open -= usize::from(matches!(heard, Some(Heard::Rows(..) | Heard::Other(Input::Adapter(..)))));
        self.healed |= matches!(heard, Some(Heard::Other(Input::Heal)));
        let said = heard.and_then(|heard| match heard {
            Heard::Other(Input::Adapter(_, rpc::Message::Call { params, .. })) => params.as_str().map(String::from),
            Heard::Rows(_, Ok(rows)) => Some(format!("rows {}", json!(rows))),
            Heard::Rows(_, Err(error)) => Some(format!("error {}", error.code.unwrap_or_default())),
            Heard::Notification { channel, payload } => Some(format!("{channel} has {payload}")),
            Heard::ListenerLost => Some("listener lost".into()),
            Heard::Serving(node) => Some(format!("{node} serves")),
            Heard::Promoted(node) => Some(format!("{node} leads")),
            Heard::Ready | Heard::Other(_) => None,
        });
        said.into_iter().for_each(|text| sim.note(Said(text)));
        if self.healed && self.open == 0 {
            sim.finish();
        }
    }
}

#[derive(Hash, Serialize)]
pub struct Said(String);

impl fmt::Display for Said {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "says {}", self.0)
    }
}

impl Note for Said {
    fn kind(&self) -> &'static str {
        "said"
    }

    fn node(&self) -> NodeName {
        CLIENT
    }
}

pub struct Wire;

impl Model<Message, Said> for Wire {
    fn observe(&mut self, _: &Entry<Message, Said>, _: &mut Ledger) {}
}

impl Protocol for Wire {
    type Frame = Message;
    type Note = Said;
    type Timer = ();
    type Codec = Splitter;

    const REQUESTS: &'static [&'static str] = lockstride_servers::REQUESTS;
    const NOTES: &'static [&'static str] = &["said"];

    fn label(frame: &Message) -> Label<'_> {
        lockstride_servers::label(frame)
    }

    fn is_stream(_: &Message) -> bool {
        true
    }

    fn error_answer(_: &Message, _: i32) -> Option<Message> {
        None
    }
}
