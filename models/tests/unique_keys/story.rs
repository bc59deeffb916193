//! Writes the history of two clients on one table, and has it judged.

use lockstride_models::unique_keys::*;
use lockstride_models::{Entry, Event, Ledger, Level, NodeName, Time};

pub const C1: NodeName = CLIENTS[0];
pub const C2: NodeName = CLIENTS[1];

pub struct Story {
    checker: Checker,
    ledger: Ledger,
    events: u32,
    now: Time,
}

pub fn plain(token: Token) -> Ticket {
    Ticket { token, job: Job::default() }
}

/// Jobs with the same message have the same key.
pub fn unique(token: Token, message: &str) -> Ticket {
    Ticket { token, job: Job { message: message.into(), by_args: true, ..Job::default() } }
}

/// What the server's clock reads at this time of the story.
pub fn moment(at: Time) -> Moment {
    Moment::from_nanos(Moment::default().nanos() + i128::from(at.as_nanos())).unwrap()
}

/// The right row for a new job. Its id is its token.
pub fn row(Ticket { token, job }: &Ticket) -> Row {
    let (key, mask) = job.unique(Moment::default()).unwrap().map(|unique| (unique.key(), unique.mask)).unzip();
    Row {
        id: (*token).into(),
        token: Some(*token),
        kind: job.kind().into(),
        queue: job.queue().into(),
        state: State::Available,
        priority: 1,
        scheduled_at: Moment::default(),
        key,
        mask,
        conflict: None,
        others: Default::default(),
    }
}

impl Story {
    pub fn new() -> Story {
        Story::with(None, None)
    }

    /// `partner` names another target that plays `c2`.
    pub fn with(standby: Option<Replication>, partner: Option<&str>) -> Story {
        let checker = Checker::new(&Topology { clients: 2, standby, ..Topology::default() }, false);
        let mut story = Story { checker, ledger: Ledger::default(), events: 0, now: Time::ZERO };
        for (client, partner) in [(C1, None), (C2, partner.map(Into::into))] {
            let abilities = Abilities { any_job: true, retry: true, scheduler: true, partner, ..Abilities::default() };
            story.note(Note::Ready { client, abilities });
        }
        story.see(&[], &[]);
        story
    }

    pub fn happen(&mut self, event: Event<(), Note>) {
        self.events += 1;
        self.ledger.judge(&mut self.checker, &Entry { id: self.events, at: self.now, event }, 0);
    }

    pub fn wait(&mut self, time: Time) {
        self.now += time;
    }

    pub fn note(&mut self, note: Note) {
        self.happen(Event::Note(note));
    }

    pub fn call(&mut self, client: NodeName, call: Call, reply: Option<Reply>) {
        self.note(Note::Called { client, call });
        reply.into_iter().for_each(|reply| self.note(Note::Replied { client, reply }));
    }

    pub fn insert(&mut self, client: NodeName, tickets: &[Ticket], in_transaction: bool, reply: Option<Reply>) {
        self.call(client, Call::Insert { tickets: tickets.into(), batch: tickets.len() > 1, in_transaction }, reply);
    }

    /// An insert that returns this row as new, and a sight of it.
    pub fn add(&mut self, client: NodeName, ticket: &Ticket, row: Row) {
        self.insert(client, std::slice::from_ref(ticket), false, inserted([row.clone()]));
        self.see(&[row], &[]);
    }

    pub fn see(&mut self, changed: &[Row], gone: &[i64]) {
        self.note(Note::Looking);
        let (changed, gone, clock) = (changed.into(), gone.into(), moment(self.now));
        self.note(Note::Saw { changed, gone, clock, notifications: vec![], missed_notifications: true });
    }

    /// Ends the run, and lists the rules of this level that broke, each with its shape.
    pub fn broken(mut self, level: Level) -> Vec<String> {
        self.happen(Event::Finished);
        let broken = self.ledger.violations.iter().filter(|violation| violation.rule.level == level);
        broken.map(|violation| format!("{}: {}", violation.rule.id, violation.shape)).collect()
    }

    pub fn failures(self) -> Vec<String> {
        self.broken(Level::Must)
    }
}

pub fn inserted(rows: impl IntoIterator<Item = Row>) -> Option<Reply> {
    Some(Reply::Inserted(rows.into_iter().map(|row| Inserted { row, duplicate: Some(false) }).collect()))
}

pub fn failed(sqlstate: &str) -> Option<Reply> {
    Some(Reply::Failed(Failure { sqlstate: Some(sqlstate.into()), ..Failure::error("no") }))
}
