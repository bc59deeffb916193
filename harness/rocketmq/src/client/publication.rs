//! Handing a failed message over by sending it to the group's retry topic.

use std::sync::Arc;

use lockstride_models::Time;
use lockstride_models::rocketmq::adapter::Callback;
use lockstride_models::rocketmq::{Code, DEFAULT_TOPIC, Name, Queue, Request, SendMessage, property, sys_flag};
use smol_str::ToSmolStr;

use super::listener::id_of;
use super::remoting::Response;
use super::routes::DEFAULT_QUEUES;
use super::tenure::Held;
use super::{Client, ClientMutant, Report, Then};

pub const PRODUCER_GROUP: &str = "CLIENT_INNER_PRODUCER";
const FIRST_DELAY_LEVEL: i32 = 3;
const STORED: [Code; 4] = [Code::SUCCESS, Code::FLUSH_TIMEOUT, Code::NO_SLAVE, Code::SLAVE_TIMEOUT];
const WORTH_A_RESEND: [Code; 8] = [
    Code::SYSTEM_ERROR,
    Code::BUSY,
    Code::UNAVAILABLE,
    Code::NO_PERMISSION,
    Code::NO_TOPIC,
    Code::NO_BUYER_ID,
    Code::NOT_IN_UNIT,
    Code::GO_AWAY,
];

struct Publication {
    id: Name,
    /// Addressed as the latest send was.
    message: SendMessage,
    deadline: Time,
    /// How many queues have been tried.
    tries: u32,
    /// The latest send was the repeat after code 1500.
    repeated: bool,
    then: Then<bool>,
}

impl Client {
    /// `then` learns whether a broker acknowledged it.
    pub(super) fn publish(&mut self, held: &Held, budget: i32, then: impl FnOnce(&mut Client, bool) + 'static) {
        let (id, message, deadline) =
            (id_of(&held.stored), self.copy_for_retry(held, budget), self.now + self.habits.publication_deadline);
        let publication = Publication { id, message, deadline, tries: 0, repeated: false, then: Box::new(then) };
        let topic = self.options.retry_topic.clone();
        if self.publications > 0 && !self.routes.writable(&topic).is_empty() {
            return self.try_next_queue(publication);
        }
        self.fetch_route(topic.clone(), |client| {
            if client.routes.has(&topic) || client.is(ClientMutant::NoDefaultRoute) {
                client.try_next_queue(publication);
            } else {
                client.borrow_default_route(topic, |client| client.try_next_queue(publication));
            }
        });
    }

    fn copy_for_retry(&self, Held { stored, body, counter }: &Held, budget: i32) -> SendMessage {
        let count = if self.is(ClientMutant::PublishesBareCounter) { *counter } else { counter.saturating_add(1) };
        let mut properties = stored.properties.clone();
        let has_origin = properties.get(property::ORIGIN_MESSAGE_ID).is_some_and(|id| !id.trim().is_empty());
        if !has_origin || self.is(ClientMutant::OverwritesOriginId) {
            properties.set(property::ORIGIN_MESSAGE_ID, id_of(stored));
        }
        properties.set(property::RETRY_TOPIC, self.shown_topic(stored));
        properties.set(property::RECONSUME_TIME, count.to_smolstr());
        properties.set(property::MAX_RECONSUME_TIMES, budget.to_smolstr());
        properties.set(property::DELAY, counter.saturating_add(FIRST_DELAY_LEVEL).to_smolstr());
        properties.remove(property::TRAN_MSG);
        SendMessage {
            producer_group: PRODUCER_GROUP.into(),
            queue: Queue::new(self.options.retry_topic.clone(), "", 0),
            default_topic: DEFAULT_TOPIC.into(),
            default_queues: DEFAULT_QUEUES,
            flag: if self.is(ClientMutant::DropsFlag) { 0 } else { stored.flag },
            sys_flag: stored.sys_flag & (sys_flag::COMPRESSED | sys_flag::COMPRESSION_TYPE),
            born_time: self.wall_millis,
            reconsume_times: Some(count),
            max_reconsume_times: Some(budget),
            properties,
            body: if self.is(ClientMutant::MarksPlainBodyCompressed) { body.clone() } else { stored.body.clone() },
            batch: None,
        }
    }

    fn try_next_queue(&mut self, mut publication: Publication) {
        let most_tries = match self.mutant {
            Some(ClientMutant::OneSend) => 1,
            Some(ClientMutant::FourSends) => 4,
            _ => self.habits.most_sends,
        };
        let queues = self.routes.writable(&self.options.retry_topic);
        if queues.is_empty() || publication.tries == most_tries {
            return self.end_publication(publication, false);
        }
        let message = &mut publication.message;
        if publication.tries == 0 || !self.is(ClientMutant::ResendsToSameBroker) {
            message.queue = self.pick_queue(&queues, &message.queue.broker);
        }
        // Java's resends lose both counts, which would break OR-30.
        if publication.tries > 0 && self.is(ClientMutant::ResendsLoseCounts) {
            (message.reconsume_times, message.max_reconsume_times) = (Some(0), None);
        }
        (publication.tries, publication.repeated) = (publication.tries + 1, false);
        self.send(publication);
    }

    /// The next of `queues` in turn that is not on the broker to avoid, if there is one.
    fn pick_queue(&mut self, queues: &[Queue], avoid: &str) -> Queue {
        let in_turn = |skipped: usize| &queues[(self.publications + skipped) % queues.len()];
        let skipped = (0..queues.len()).find(|skipped| in_turn(*skipped).broker != avoid).unwrap_or(0);
        let queue = in_turn(skipped).clone();
        self.publications += skipped + 1;
        queue
    }

    fn send(&mut self, publication: Publication) {
        let master = self.routes.master(&publication.message.queue.broker);
        let Some(master) = master.filter(|_| self.now < publication.deadline) else {
            return self.end_publication(publication, false);
        };
        let request = Request::Send(Arc::new(publication.message.clone()));
        self.ask(master, request, publication.deadline - self.now, move |client, response| {
            if response.as_ref().is_ok_and(|answer| answer.code == Code::GO_AWAY) && !publication.repeated {
                client.disconnect(master);
                client.send(Publication { repeated: true, ..publication });
            } else {
                client.sent(publication, response);
            }
        });
    }

    fn sent(&mut self, publication: Publication, response: Response) {
        match response.map(|answer| answer.code) {
            Ok(Code::SUCCESS) if self.is(ClientMutant::ResendsAfterSuccess) && publication.tries == 1 => {
                self.try_next_queue(publication);
            }
            Ok(code) if !WORTH_A_RESEND.contains(&code) => self.end_publication(publication, STORED.contains(&code)),
            _ => self.try_next_queue(publication),
        }
    }

    fn end_publication(&mut self, Publication { id, then, .. }: Publication, acknowledged: bool) {
        if acknowledged {
            self.report_reject(id);
        }
        then(self, acknowledged);
    }

    pub(super) fn report_reject(&mut self, id: Name) {
        self.reports.push(Report::Callback(None, Callback::Telemetry { operation: "reject".into(), id }));
    }
}
