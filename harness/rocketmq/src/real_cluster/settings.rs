//! A topology, in the files that the real servers read.

use std::collections::BTreeMap;

use lockstride_engine::Programs;
use lockstride_models::rocketmq::{NAME_SERVER, Perm, address_of};
use lockstride_models::{NodeName, Time};
use serde_json::json;

use super::{BACKEND, CONTROLLER};
use crate::Sim;
use crate::cluster::{ReplicationMode, Topology};

/// Broker settings for files of 10 MB in all, where the defaults would take gigabytes.
pub const SMALL_STORE: &str = "\
mappedFileSizeCommitLog=8388608
mappedFileSizeConsumeQueue=200000
maxHashSlotNum=1000
maxIndexNum=40000
timerWheelEnable=false
";

/// A slow machine must not make the broker turn requests away as busy.
const PATIENT: &str = "\
brokerFastFailureEnable=false
osPageCacheBusyTimeOutMills=60000
";

pub fn program_name(node: NodeName) -> &'static str {
    if node == NAME_SERVER { "name-server" } else { "broker" }
}

/// Says what keeps the real servers from having this topology.
pub fn check(topology: &Topology, programs: &Programs) -> Result<(), String> {
    let usual = Topology { copy_period: None, ..topology.clone() };
    if let Some(name) = topology.nodes().map(program_name).find(|name| !programs.contains_key(*name)) {
        Err(format!("the target has no `[program.{name}]`"))
    } else if topology.delay_levels.iter().any(|&delay| delay != delay.round_up(Time::secs(1))) {
        Err("a real broker's delay levels are whole seconds".into())
    } else if topology.copy_period() != usual.copy_period() {
        Err("a real slave has no setting for `copy-period`".into())
    } else {
        Ok(())
    }
}

pub fn files(sim: &Sim, topology: &Topology, node: NodeName, first_start: bool) -> BTreeMap<String, String> {
    let port = address_of(node).map_or(0, |address| address.port());
    let own = if node == NAME_SERVER { name_server(topology) } else { broker(sim, topology, node) };
    let lease = topology.lease.as_millis();
    let mut files = BTreeMap::from([
        ("server.properties".into(), format!("bindAddress={BACKEND}\nlistenPort={port}\n{own}")),
        ("server.options".into(), format!("-Drocketmq.broker.rebalance.lockMaxLiveTime={lease}\n")),
    ]);
    if first_start && node != NAME_SERVER {
        // A slave would otherwise have no topics until its first copy, a minute in.
        files.insert("store/config/topics.json".into(), topics(topology));
    }
    files
}

fn name_server(topology: &Topology) -> String {
    if !topology.replication.has_controller() {
        return String::new();
    }
    format!(
        "enableControllerInNamesrv=true\n\
         controllerDLegerGroup=g\n\
         controllerDLegerPeers=n0-{CONTROLLER}\n\
         controllerDLegerSelfId=n0\n\
         mappedFileSize=8388608\n"
    )
}

fn broker(sim: &Sim, topology: &Topology, node: NodeName) -> String {
    let Topology { slave_read, auto_create_topics, auto_create_groups, .. } = topology;
    let name_server = address_of(NAME_SERVER).map(|address| sim.address_for(node, address).to_string());
    let delays: Vec<_> = topology.delay_levels.iter().map(|delay| format!("{}s", delay.as_millis() / 1000)).collect();
    format!(
        "brokerName={}\n\
         brokerIP1=127.0.0.1\n\
         brokerIP2=127.0.0.1\n\
         namesrvAddr={}\n\
         messageDelayLevel={}\n\
         flushConsumerOffsetInterval={}\n\
         slaveReadEnable={slave_read}\n\
         autoCreateTopicEnable={auto_create_topics}\n\
         autoCreateSubscriptionGroup={auto_create_groups}\n\
         {SMALL_STORE}{PATIENT}{}",
        node.family(),
        name_server.unwrap_or_default(),
        delays.join(" "),
        topology.flush_period.as_millis(),
        role(sim, topology, node),
    )
}

fn role(sim: &Sim, topology: &Topology, node: NodeName) -> String {
    match (topology.replication, &node.as_str()[node.family().len()..]) {
        (mode @ (ReplicationMode::Controller | ReplicationMode::ControllerAllAck), _) => format!(
            "enableControllerMode=true\ncontrollerAddr={}\nallAckInSyncStateSet={}\n",
            sim.address_for(node, CONTROLLER),
            mode == ReplicationMode::ControllerAllAck
        ),
        (ReplicationMode::Async, "0") => "brokerRole=ASYNC_MASTER\n".into(),
        (ReplicationMode::Sync, "0") => {
            format!("brokerRole=SYNC_MASTER\ninSyncReplicas=2\ntotalReplicas={}\n", (topology.slaves + 1).max(2))
        }
        (_, replica) => format!("brokerRole=SLAVE\nbrokerId={replica}\n"),
    }
}

fn topics(topology: &Topology) -> String {
    let queues = topology.queues;
    let config =
        |name| json!({"topicName": name, "readQueueNums": queues, "writeQueueNums": queues, "perm": Perm::READ_WRITE});
    let table: BTreeMap<_, _> = topology.topics.iter().map(|name| (name, config(name))).collect();
    json!({"topicConfigTable": table}).to_string()
}
