//! The pull loop of each queue.

use lockstride_models::Time;
use lockstride_models::rocketmq::{Answer, Code, Message, Pull, Pulled, Reply, Request, property};

use super::remoting::{Response, Silence};
use super::tenure::{Phase, TenureId};
use super::{Client, ClientMutant};

const MOST_BYTES: i32 = 256 << 10;
const TIMEOUT: Time = Time::secs(30);

impl Client {
    pub(super) fn pull_from_start(&mut self, id: TenureId) {
        let Some(queue) = self.active(id).map(|tenure| tenure.queue.clone()) else { return };
        self.find_start(queue, move |client, start| match start.zip(client.active(id)) {
            Some((start, tenure)) => {
                tenure.begin_at(start);
                client.pull(id);
            }
            None => client.after_pull_error(id, Client::pull_from_start),
        });
    }

    pub(super) fn pull(&mut self, id: TenureId) {
        let read_ahead = self.habits.read_ahead;
        let Some(tenure) = self.active(id) else { return };
        tenure.pull_parked = tenure.locked_at.is_none() || tenure.is_full() || tenure.waiting.len() > read_ahead;
        let Some(tenure) = self.tenures.get(&id).filter(|tenure| !tenure.pull_parked) else { return };
        let queue = tenure.queue.clone();
        let Some(server) = self.server_of(&queue.broker) else {
            return self.after_pull_error(id, Client::pull);
        };
        let commits = self.routes.master(&queue.broker).is_some() && !self.habits.pulls_without_commit;
        let pull = Pull {
            group: self.options.group.clone(),
            offset: tenure.next_pull,
            max_messages: self.habits.pull_size,
            max_bytes: Some(MOST_BYTES),
            commit: self.offset_to_commit(tenure).filter(|offset| *offset > 0 && commits),
            hold_ms: Some(self.habits.pull_hold.as_millis() as i64),
            expression: None,
            subscription_version: self.options.subscription(&queue.topic).map_or(0, |known| known.version),
            queue,
        };
        self.ask(server, Request::Pull(pull), TIMEOUT, move |client, response| client.pulled(id, response));
    }

    pub(super) fn unpark_pull(&mut self, id: TenureId) {
        if self.active(id).is_some_and(|tenure| tenure.pull_parked) {
            self.pull(id);
        }
    }

    fn after_pull_error(&mut self, id: TenureId, again: fn(&mut Client, TenureId)) {
        self.after(self.habits.after_pull_error, move |client| again(client, id));
    }

    fn pulled(&mut self, id: TenureId, response: Response) {
        match response {
            Ok(Answer { code: Code::OFFSET_MOVED, reply: Reply::Pulled(pulled), .. }) => {
                self.displace(id, pulled.next_offset);
            }
            Ok(Answer { reply: Reply::Pulled(pulled), .. }) => self.accept(id, &pulled),
            Err(Silence::ConnectionLost) if self.is(ClientMutant::LostConnectionEndsPulls) => {}
            _ if self.is(ClientMutant::RepullsFromCommit) => self.after_pull_error(id, Client::pull_from_start),
            _ => self.after_pull_error(id, Client::pull),
        }
    }

    fn accept(&mut self, id: TenureId, pulled: &Pulled) {
        let wanted: Vec<_> = pulled.messages.iter().filter(|message| self.subscribes_to(message)).cloned().collect();
        let Some(tenure) = self.active(id) else { return };
        tenure.next_pull = pulled.next_offset;
        if pulled.messages.is_empty() && tenure.is_empty() {
            tenure.advance(pulled.next_offset);
        }
        let any = !wanted.is_empty();
        wanted.into_iter().for_each(|message| tenure.buffer(message));
        self.pull(id);
        if any && self.options.orderly {
            self.greet_new_messages(id);
        } else if any {
            self.consume_concurrently(id);
        }
    }

    fn subscribes_to(&self, message: &Message) -> bool {
        let tags = self.options.subscription(&message.queue.topic).map_or(&[][..], |known| &known.tags);
        let tag = message.properties.get(property::TAGS);
        tags.is_empty() || tags.iter().any(|known| Some(known.as_str()) == tag) || self.is(ClientMutant::TrustsTagHash)
    }

    /// Follows pull result 21.
    fn displace(&mut self, id: TenureId, offset: i64) {
        let Some(tenure) = self.tenures.get_mut(&id) else { return };
        (tenure.phase, tenure.position, tenure.next_pull) = (Phase::Displaced, Some(offset), offset);
        self.commit(id);
        self.release_if_idle(id);
        self.rebalance_soon();
    }
}
