//! Opens a recording, and gives it the checker that its case had.

use std::fmt;
use std::fs::File;
use std::path::Path;

use flate2::read::GzDecoder;
use lockstride_models::dlq_redirect::{BrokerChecker, ConcurrentChecker, Deployment, Headings};
use lockstride_models::rocketmq::{self, Name, broker_node};
use lockstride_models::{Entry, Event, Ledger, Model, NodeName, Note, Time};
use lockstride_models::{notifier_routing, orderly_retry, unique_keys};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use crate::history::{History, Saved, typed};
use crate::journal;

/// A frame of a suite whose checker reads none.
#[derive(Clone, Deserialize)]
pub struct Unread(IgnoredAny);

impl fmt::Display for Unread {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a frame")
    }
}

pub fn read(path: &Path) -> (Value, Vec<Saved>) {
    let file = File::open(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let text = std::io::read_to_string(GzDecoder::new(file)).unwrap();
    let (heading, events) = text.split_once('\n').unwrap();
    let case = heading.parse::<Value>().unwrap()["case"].take();
    (case, events.lines().map(|line| serde_json::from_str(line).unwrap()).collect())
}

pub fn open(path: &Path) -> Box<dyn History> {
    let (case, saved) = read(path);
    let topology = &case["topology"];
    let cluster = Option::<Cluster>::deserialize(&topology["cluster"]).unwrap().unwrap_or_default();
    match (case["suite"].as_str().unwrap(), case["role"].as_str().unwrap()) {
        ("orderly-retry", _) => plain(saved, move |real_time| orderly_retry::Checker::new(cluster.lease, real_time)),
        ("dlq-redirect", "client") => plain(saved, |real_time| ConcurrentChecker::new(Headings::OWN, real_time)),
        ("dlq-redirect", _) => {
            plain::<_, rocketmq::Note, _>(saved, move |real_time| BrokerChecker::new(cluster.deployment(real_time)))
        }
        ("unique-keys", _) => {
            let topology: unique_keys::Topology = Deserialize::deserialize(topology).unwrap();
            plain::<Unread, _, _>(saved, move |real_time| unique_keys::Checker::new(&topology, real_time))
        }
        ("notifier-routing", _) => {
            let nodes = 1..=topology["nodes"].as_u64().unwrap_or(2);
            let nodes: Vec<NodeName> = nodes.map(|number| format!("n{number}").parse().unwrap()).collect();
            let queue = topology["queue"].as_u64().unwrap_or(1024) as u32;
            plain::<Unread, _, _>(saved, move |real_time| notifier_routing::Checker::new(&nodes, queue, real_time))
        }
        (_, role) => journal::history(saved, role),
    }
}

fn plain<F, N, M>(saved: Vec<Saved>, checker: impl Fn(bool) -> M + 'static) -> Box<dyn History>
where
    F: Clone + DeserializeOwned + fmt::Display + 'static,
    N: Clone + DeserializeOwned + Note + 'static,
    M: Model<F, N>,
{
    typed(saved, |event| Event::deserialize(event), move |entries, real_time| judge(checker(real_time), entries))
}

pub fn judge<F, N>(mut checker: impl Model<F, N>, entries: &[Entry<F, N>]) -> Ledger {
    let mut ledger = Ledger::default();
    entries.iter().for_each(|entry| ledger.judge(&mut checker, entry, 0));
    ledger
}

/// A case's RocketMQ cluster. The defaults are those under which the histories were saved.
#[derive(Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Cluster {
    brokers: usize,
    slaves: usize,
    replication: String,
    topics: Vec<Name>,
    lease: Time,
    delay_levels: Vec<Time>,
    flush_period: Time,
    copy_period: Option<Time>,
    slave_read: bool,
    auto_create_topics: bool,
    auto_create_groups: bool,
}

impl Default for Cluster {
    fn default() -> Cluster {
        let delays = [1, 5, 10, 30, 60, 120, 180, 240, 300, 360, 420, 480, 540, 600, 1200, 1800, 3600, 7200];
        Cluster {
            brokers: 1,
            slaves: 0,
            replication: "async".into(),
            topics: vec!["T".into()],
            lease: Time::secs(60),
            delay_levels: delays.map(Time::secs).into(),
            flush_period: Time::secs(5),
            copy_period: None,
            slave_read: false,
            auto_create_topics: true,
            auto_create_groups: true,
        }
    }
}

impl Cluster {
    fn deployment(&self, real_time: bool) -> Deployment {
        let replicas = |broker| (0..=self.slaves).filter_map(move |replica| broker_node(broker, replica));
        let controller = self.replication.starts_with("controller");
        Deployment {
            processes: (0..self.brokers).flat_map(replicas).collect(),
            controller,
            sends_wait: ["sync", "controller-all-ack"].contains(&&*self.replication),
            topics: self.topics.clone(),
            lease: self.lease,
            delay_levels: self.delay_levels.clone(),
            flush_period: self.flush_period,
            copy_period: self.copy_period.unwrap_or(Time::secs(if controller { 12 } else { 60 })),
            slave_read: self.slave_read,
            auto_create_topics: self.auto_create_topics,
            auto_create_groups: self.auto_create_groups,
            real_time,
        }
    }
}
