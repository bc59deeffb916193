//! Between typed answers and their header fields and bodies.

use std::collections::BTreeMap;
use std::net::SocketAddrV4;
use std::sync::Arc;

use lockstride_models::rocketmq::{
    Answer, BrokerAddresses, Code, Kind, Name, Perm, Pulled, Queue, Raw, Receipt, ReplicaSet, Reply, Route,
    StoredOffset, TopicConfig, property,
};
use serde::{Deserialize, Serialize};
use smol_str::format_smolstr;

use super::command::Command;
use super::request_body::{QueueBody, read_queues, sorted, write_queues};
use super::{Edge, REGION, WireError, json, record};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RouteBody {
    broker_datas: Vec<BrokerBody>,
    #[serde(skip_deserializing)]
    filter_server_table: BTreeMap<Name, ()>,
    queue_datas: Vec<TopicBody>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct BrokerBody {
    broker_addrs: BTreeMap<i64, SocketAddrV4>,
    broker_name: Name,
    cluster: Name,
    #[serde(default)]
    enable_acting_master: bool,
}

/// A route names the broker in it, and the answer to `read-topic` the topic.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct TopicBody {
    #[serde(default, skip_serializing_if = "str::is_empty")]
    broker_name: Name,
    #[serde(default, skip_serializing_if = "str::is_empty")]
    topic_name: Name,
    perm: Perm,
    read_queue_nums: i32,
    #[serde(default)]
    topic_sys_flag: i32,
    write_queue_nums: i32,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct BrokersBody {
    broker_addr_table: BTreeMap<Name, BrokerBody>,
    cluster_addr_table: BTreeMap<Name, Vec<Name>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct MembersBody {
    consumer_id_list: Vec<Name>,
}

#[derive(Serialize, Deserialize)]
struct LockedBody {
    #[serde(rename = "lockOKMQSet")]
    granted: Vec<QueueBody>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct OffsetsBody {
    /// By `topic@group`, then by queue id.
    offset_table: BTreeMap<Name, BTreeMap<i32, i64>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReplicasBody {
    replicas_info_table: BTreeMap<Name, ReplicaSetBody>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReplicaSetBody {
    /// Empty or absent while there is no master.
    master_address: Option<String>,
    in_sync_replicas: Vec<ReplicaBody>,
    not_in_sync_replicas: Vec<ReplicaBody>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReplicaBody {
    broker_address: SocketAddrV4,
}

impl BrokerBody {
    fn new((name, broker): (&Name, &BrokerAddresses), edge: &Edge) -> BrokerBody {
        BrokerBody {
            broker_addrs: broker.addresses.iter().map(|(id, address)| (*id, edge.outward(*address))).collect(),
            broker_name: name.clone(),
            cluster: broker.cluster.clone(),
            enable_acting_master: false,
        }
    }

    fn typed(self, edge: &Edge) -> (Name, BrokerAddresses) {
        let addresses = self.broker_addrs.into_iter().map(|(id, address)| (id, edge.inward(address))).collect();
        (self.broker_name, BrokerAddresses { cluster: self.cluster, addresses })
    }
}

impl TopicBody {
    fn new(broker_name: &str, topic_name: &str, config: &TopicConfig) -> TopicBody {
        TopicBody {
            broker_name: broker_name.into(),
            topic_name: topic_name.into(),
            perm: config.perm,
            read_queue_nums: config.read_queues,
            topic_sys_flag: 0,
            write_queue_nums: config.write_queues,
        }
    }

    fn config(&self) -> TopicConfig {
        TopicConfig { read_queues: self.read_queue_nums, write_queues: self.write_queue_nums, perm: self.perm }
    }
}

pub fn read(to: Kind, command: Command, edge: &Edge) -> Result<Answer, WireError> {
    let code = Code(command.code);
    let reply = match (to, code) {
        (Kind::Unknown, _) if command.raw != Raw::default() => Reply::Raw(Arc::new(command.raw)),
        (Kind::Pull, Code::SUCCESS | Code::NOTHING_NEW | Code::NO_MATCH | Code::OFFSET_MOVED) => {
            Reply::Pulled(Pulled {
                next_offset: command.field("nextBeginOffset")?,
                min_offset: command.field("minOffset")?,
                max_offset: command.field("maxOffset")?,
                suggested_broker: command.field("suggestWhichBrokerId")?,
                messages: record::read_records(&command.raw.body, edge)?,
            })
        }
        (Kind::Send, Code::SUCCESS | Code::FLUSH_TIMEOUT | Code::NO_SLAVE | Code::SLAVE_TIMEOUT) => {
            Reply::Sent(Receipt {
                offset_id: command.field("msgId")?,
                queue_id: command.field("queueId")?,
                queue_offset: command.field("queueOffset")?,
                unique_key: command.optional("transactionId"),
            })
        }
        (_, Code::SUCCESS) => read_success(to, &command, edge)?,
        _ => Reply::Empty,
    };
    Ok(Answer { to, code, remark: command.remark, reply })
}

fn read_success(to: Kind, command: &Command, edge: &Edge) -> Result<Reply, WireError> {
    let body = &command.raw.body;
    Ok(match to {
        Kind::Route => {
            let route: RouteBody = json::read_bare(body)?;
            Reply::Route(Arc::new(Route {
                brokers: route.broker_datas.into_iter().map(|broker| broker.typed(edge)).collect(),
                queues: route.queue_datas.iter().map(|topic| (topic.broker_name.clone(), topic.config())).collect(),
            }))
        }
        Kind::Members => {
            // One id may stand twice, for two connections.
            let mut members = json::read::<MembersBody>(body)?.consumer_id_list;
            members.sort();
            Reply::Members(members.into())
        }
        Kind::Lock => Reply::Locked(read_queues(json::read::<LockedBody>(body)?.granted).into()),
        Kind::QueryOffset | Kind::MaxOffset | Kind::MinOffset | Kind::OffsetByTime => {
            Reply::Offset(command.field("offset")?)
        }
        Kind::Brokers => {
            let brokers = json::read_bare::<BrokersBody>(body)?.broker_addr_table;
            Reply::Brokers(Arc::new(brokers.into_values().map(|broker| broker.typed(edge)).collect()))
        }
        Kind::ReadTopic => {
            let topic: TopicBody = json::read(body)?;
            Reply::Topic { config: topic.config(), topic: topic.topic_name }
        }
        Kind::AllOffsets => {
            let table = json::read_bare::<OffsetsBody>(body)?.offset_table;
            let offsets = table.iter().flat_map(|(key, queues)| {
                let (topic, group) = key.split_once('@').unwrap_or((key, ""));
                queues.iter().map(move |(id, offset)| StoredOffset {
                    group: group.into(),
                    queue: Queue::new(topic, edge.broker.clone(), *id),
                    offset: *offset,
                })
            });
            Reply::Offsets(sorted(offsets).into())
        }
        Kind::Replicas => {
            let addresses = |all: Vec<ReplicaBody>| sorted(all.iter().map(|one| edge.inward(one.broker_address)));
            let typed = |set: ReplicaSetBody| ReplicaSet {
                master: set.master_address.and_then(|address| address.parse().ok()).map(|address| edge.inward(address)),
                in_sync: addresses(set.in_sync_replicas),
                out_of_sync: addresses(set.not_in_sync_replicas),
            };
            let table = json::read::<ReplicasBody>(body)?.replicas_info_table;
            Reply::Replicas(Arc::new(table.into_iter().map(|(broker, set)| (broker, typed(set))).collect()))
        }
        _ => Reply::Empty,
    })
}

/// `bare_route` is for clients that expect the integer keys of a route without quotes.
pub fn write(answer: &Answer, bare_route: bool, edge: &Edge) -> Command {
    let command = Command { remark: answer.remark.clone(), ..Command::new(answer.code.0) };
    match &answer.reply {
        Reply::Empty => command,
        Reply::Route(route) => {
            let body = RouteBody {
                broker_datas: route.brokers.iter().map(|broker| BrokerBody::new(broker, edge)).collect(),
                filter_server_table: BTreeMap::new(),
                queue_datas: route.queues.iter().map(|(broker, config)| TopicBody::new(broker, "", config)).collect(),
            };
            command.with_body(if bare_route { json::write_bare(&body) } else { json::write(&body) })
        }
        Reply::Members(members) => command.with_body(json::write(&MembersBody { consumer_id_list: members.to_vec() })),
        Reply::Locked(queues) => command.with_body(json::write(&LockedBody { granted: write_queues(queues) })),
        Reply::Offset(offset) => command.with("offset", offset),
        Reply::Pulled(pulled) => command
            .with("nextBeginOffset", pulled.next_offset)
            .with("minOffset", pulled.min_offset)
            .with("maxOffset", pulled.max_offset)
            .with("suggestWhichBrokerId", pulled.suggested_broker)
            .with_body(record::write_records(&pulled.messages, edge)),
        Reply::Sent(receipt) => command
            .with("msgId", &receipt.offset_id)
            .with("queueId", receipt.queue_id)
            .with("queueOffset", receipt.queue_offset)
            .with_some("transactionId", receipt.unique_key.as_ref())
            .with(property::MSG_REGION, REGION)
            .with(property::TRACE_ON, true),
        Reply::Brokers(brokers) => {
            let mut body = BrokersBody { broker_addr_table: BTreeMap::new(), cluster_addr_table: BTreeMap::new() };
            for (name, broker) in brokers.iter() {
                body.broker_addr_table.insert(name.clone(), BrokerBody::new((name, broker), edge));
                body.cluster_addr_table.entry(broker.cluster.clone()).or_default().push(name.clone());
            }
            command.with_body(json::write_bare(&body))
        }
        Reply::Topic { topic, config } => command.with_body(json::write(&TopicBody::new("", topic, config))),
        Reply::Offsets(offsets) => {
            let mut body = OffsetsBody { offset_table: BTreeMap::new() };
            for StoredOffset { group, queue, offset } in offsets.iter() {
                body.offset_table
                    .entry(format_smolstr!("{}@{group}", queue.topic))
                    .or_default()
                    .insert(queue.id, *offset);
            }
            command.with_body(json::write_bare(&body))
        }
        Reply::Replicas(sets) => {
            let replicas = |all: &[SocketAddrV4]| {
                all.iter().map(|address| ReplicaBody { broker_address: edge.outward(*address) }).collect()
            };
            let body = |set: &ReplicaSet| ReplicaSetBody {
                master_address: set.master.map(|address| edge.outward(address).to_string()),
                in_sync_replicas: replicas(&set.in_sync),
                not_in_sync_replicas: replicas(&set.out_of_sync),
            };
            let replicas_info_table = sets.iter().map(|(broker, set)| (broker.clone(), body(set))).collect();
            command.with_body(json::write(&ReplicasBody { replicas_info_table }))
        }
        Reply::Raw(raw) => Command { raw: (**raw).clone(), ..command },
    }
}
