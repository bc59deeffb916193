//! Who belongs to each consumer group, and what the group subscribes to.

use std::collections::BTreeMap;

use lockstride_models::rocketmq::{
    Code, Frame, Heartbeat, Name, Reply, Request, Subscription, TopicConfig, retry_topic,
};
use lockstride_models::{ConnId, Time};

use super::{Broker, Outside, Refusal};
use crate::cluster::idle::remove_where;

const HEARTBEAT_LIMIT: Time = Time::secs(120);
const EXPIRY_SCAN: Time = Time::secs(10);

struct Member {
    client: Name,
    expires: Time,
}

/// A group that has members. Its last one takes the subscriptions with it.
#[derive(Default)]
pub struct Membership {
    members: BTreeMap<ConnId, Member>,
    pub subscriptions: BTreeMap<Name, Subscription>,
    broadcasting: bool,
}

impl Membership {
    /// Returns whether a topic came or went.
    fn subscribe(&mut self, wanted: &[Subscription]) -> bool {
        let mut old = std::mem::take(&mut self.subscriptions);
        let mut added = false;
        for subscription in wanted {
            let known = self.subscriptions.remove(&subscription.topic).or_else(|| old.remove(&subscription.topic));
            added |= known.is_none();
            let newest = known.filter(|known| known.version >= subscription.version);
            self.subscriptions.insert(subscription.topic.clone(), newest.unwrap_or_else(|| subscription.clone()));
        }
        added || !old.is_empty()
    }
}

impl Broker {
    pub(super) fn heartbeat(&mut self, out: &mut Outside, conn: ConnId, heartbeat: &Heartbeat) {
        let expires = (out.now() + HEARTBEAT_LIMIT).round_up(EXPIRY_SCAN);
        for consumer in &heartbeat.consumers {
            let Ok(config) = self.group(&consumer.group) else { continue };
            self.topic_or(&retry_topic(&consumer.group), TopicConfig::with_queues(config.retry_queues));
            let membership = self.memberships.entry(consumer.group.clone()).or_default();
            membership.broadcasting = consumer.broadcasting;
            let joined =
                membership.members.insert(conn, Member { client: heartbeat.client.clone(), expires }).is_none();
            if membership.subscribe(&consumer.subscriptions) || joined {
                self.tell_members(out, &consumer.group);
            }
            self.expiry_scan.get_or_insert(expires);
        }
    }

    /// The members are told even if the connection was not one of them.
    pub(super) fn leave(&mut self, out: &mut Outside, conn: ConnId, group: &Name) {
        let Some(membership) = self.memberships.get_mut(group) else { return };
        membership.members.remove(&conn);
        if membership.members.is_empty() {
            self.memberships.remove(group);
        }
        self.tell_members(out, group);
    }

    pub(super) fn leave_all(&mut self, out: &mut Outside, conn: ConnId) {
        let joined = self.memberships.iter().filter(|(_, membership)| membership.members.contains_key(&conn));
        for group in joined.map(|(group, _)| group.clone()).collect::<Vec<_>>() {
            self.leave(out, conn, &group);
        }
    }

    /// Sorted, and with the made-up ones.
    pub fn members(&self, group: &str) -> Vec<Name> {
        let connected = self.memberships.get(group).into_iter().flat_map(|membership| membership.members.values());
        let made_up = self.made_up.get(group).into_iter().flatten();
        let mut clients: Vec<Name> = connected.map(|member| &member.client).chain(made_up).cloned().collect();
        clients.sort();
        clients
    }

    pub(super) fn list_members(&self, group: &str) -> Result<Reply, Refusal> {
        match self.members(group) {
            none if none.is_empty() => Err(Refusal(Code::SYSTEM_ERROR, "the group has no members")),
            clients => Ok(Reply::Members(clients.into())),
        }
    }

    pub fn make_up_member(&mut self, group: &Name, client: &Name, joined: bool) {
        let clients = self.made_up.entry(group.clone()).or_default();
        if if joined { clients.insert(client.clone()) } else { clients.remove(client) } {
            self.untold.push(group.clone());
        }
    }

    pub(super) fn tell_members(&mut self, out: &mut Outside, group: &Name) {
        let Some(membership) = self.memberships.get(group).filter(|membership| !membership.broadcasting) else {
            return;
        };
        for &conn in membership.members.keys() {
            self.last_request_id = self.last_request_id.wrapping_add(1);
            self.idle.touch(conn, out.now());
            out.send(
                self.node,
                conn,
                Frame::oneway(self.last_request_id, Request::MembersChanged { group: group.clone() }),
            );
        }
    }

    /// Closes the connections that have sent no heartbeat for too long. As upstream, nobody is told.
    pub(super) fn expire_members(&mut self, out: &mut Outside) {
        let now = out.now();
        if self.expiry_scan.is_none_or(|scan| now < scan) {
            return;
        }
        let members = self.memberships.values_mut().map(|membership| &mut membership.members);
        let expired = members.flat_map(|members| remove_where(members, |member| member.expires <= now));
        let expired = crate::wire::sorted(expired);
        self.memberships.retain(|_, membership| !membership.members.is_empty());
        expired.into_iter().for_each(|conn| self.hang_up(out, conn));
        let members = self.memberships.values().flat_map(|membership| membership.members.values());
        self.expiry_scan = members.map(|member| member.expires).min();
    }
}
