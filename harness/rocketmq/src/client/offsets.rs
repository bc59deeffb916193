//! Finding a queue's start offset, and committing.

use lockstride_models::rocketmq::adapter::StartPolicy;
use lockstride_models::rocketmq::{Answer, Code, Queue, Reply, Request};

use super::tenure::{Tenure, TenureId};
use super::{Client, ClientMutant};

#[derive(Clone, Copy)]
pub enum StartOffset {
    Stored(i64),
    ByPolicy(i64),
}

impl Tenure {
    pub fn begin_at(&mut self, start: StartOffset) {
        (self.next_pull, self.position) = match start {
            StartOffset::Stored(offset) => (offset, Some(offset)),
            StartOffset::ByPolicy(offset) => (offset, None),
        };
    }
}

impl Client {
    /// `then` gets nothing after an error.
    pub(super) fn find_start(&mut self, queue: Queue, then: impl FnOnce(&mut Client, Option<StartOffset>) + 'static) {
        let Some(server) = self.server_of(&queue.broker) else { return then(self, None) };
        let group = self.options.group.clone();
        let query = Request::QueryOffset { group, queue: queue.clone(), zero_if_missing: true };
        self.ask(server, query, self.habits.query_timeout, |client, response| match response {
            Ok(Answer { reply: Reply::Offset(offset @ 0..), .. }) => then(client, Some(StartOffset::Stored(offset))),
            Ok(Answer { code: Code::NO_OFFSET, .. }) => client.apply_start_policy(queue, then),
            _ if client.is(ClientMutant::FailedQueryMeansNoOffset) => client.apply_start_policy(queue, then),
            _ => then(client, None),
        });
    }

    fn apply_start_policy(&mut self, queue: Queue, then: impl FnOnce(&mut Client, Option<StartOffset>) + 'static) {
        if self.options.from == StartPolicy::First || queue.topic == self.options.retry_topic {
            return then(self, Some(StartOffset::ByPolicy(0)));
        }
        let Some(master) = self.routes.master(&queue.broker) else { return then(self, None) };
        self.ask(master, Request::MaxOffset { queue }, self.habits.timeout, |client, response| match response {
            Ok(Answer { reply: Reply::Offset(offset), .. }) => then(client, Some(StartOffset::ByPolicy(offset))),
            _ => then(client, None),
        });
    }

    pub(super) fn offset_to_commit(&self, tenure: &Tenure) -> Option<i64> {
        match self.mutant {
            Some(ClientMutant::CommitsPullOffset) => {
                tenure.position.max(Some(tenure.next_pull).filter(|next| *next > 0))
            }
            Some(ClientMutant::CommitsLastOffset) => tenure.position.map(|position| (position - 1).max(0)),
            _ => tenure.position,
        }
    }

    pub(super) fn commit(&mut self, id: TenureId) {
        let Some(tenure) = self.tenures.get(&id) else { return };
        if let Some(offset) = self.offset_to_commit(tenure) {
            self.commit_offset(tenure.queue.clone(), offset);
        }
    }

    pub(super) fn commit_offset(&mut self, queue: Queue, offset: i64) {
        if let Some(server) = self.server_of(&queue.broker) {
            self.tell(server, Request::Commit { group: self.options.group.clone(), queue, offset });
        }
    }

    pub(super) fn commit_all(&mut self) {
        self.tenures.keys().copied().collect::<Vec<_>>().into_iter().for_each(|id| self.commit(id));
    }
}
