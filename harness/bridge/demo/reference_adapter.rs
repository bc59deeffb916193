//! The reference consumer and its mutants as an async adapter, on the simulator's own sockets and timers.

use std::collections::BTreeMap;
use std::net::SocketAddrV4;

use lockstride::models::rocketmq::adapter::{self, Callback, Hello, Interrupted, PROTOCOL, Telemetry};
use lockstride::models::rocketmq::{Answer, Frame, Name, Reply};
use lockstride::models::{ConnId, Time};
use lockstride::rocketmq::client::{Client, ClientMutant};
use lockstride::rocketmq::{PushConsumer, Report, Stimulus, Surroundings};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::connection::Connection;
use super::runtime::{Exit, Harness, Instant, sleep, spawn};

enum Event {
    Start,
    Reply(u64, adapter::Reply),
    Frame(Frame),
    Closed(ConnId),
    Alarm,
}

pub async fn adapter(harness: Harness, mutant: Option<ClientMutant>) -> Exit {
    harness.request().await?.answer(&Hello { protocol: PROTOCOL, version: "1".into(), lacks: Client::lacks() });
    let start = harness.request().await?;
    let (mut client, mut unanswered) = (Client::new(&start.params()?, mutant), Some(start));
    let (events, mut inbox) = unbounded_channel();
    events.send(Event::Start)?;
    let mut outside = Sockets { began: Instant::now(), events, brokers: BTreeMap::new(), outboxes: vec![] };
    loop {
        let reports = tokio::select! {
            biased;
            Some(event) = inbox.recv() => outside.feed(&mut client, event),
            stop = harness.request() => {
                unanswered = Some(stop?);
                client.step(&mut outside, Stimulus::Stop)
            }
        };
        for report in reports {
            match report {
                Report::Started | Report::Stopped => unanswered.take().ok_or("nothing was asked")?.answer(&()),
                Report::Callback(number, Callback::Consume(call)) => {
                    let (number, reply) = (number.ok_or("a call has no number")?, harness.call("consume", &call));
                    outside.later(async move { reply.await.ok().map(|reply| Event::Reply(number, reply)) });
                }
                Report::Callback(_, Callback::Interrupted { id }) => harness.notify("interrupted", &Interrupted { id }),
                Report::Callback(_, Callback::Telemetry { operation, id }) => {
                    harness.notify("telemetry", &Telemetry { operation, id });
                }
            }
        }
    }
}

struct Sockets {
    began: Instant,
    events: UnboundedSender<Event>,
    /// From the routes so far. The wire does not say which broker a message is from.
    brokers: BTreeMap<SocketAddrV4, Name>,
    /// By connection; `None` once it is closed.
    outboxes: Vec<Option<UnboundedSender<Frame>>>,
}

impl Sockets {
    fn later(&self, event: impl Future<Output = Option<Event>> + Send + 'static) {
        let events = self.events.clone();
        spawn(async move { event.await.and_then(|event| events.send(event).ok()) });
    }

    fn feed(&mut self, client: &mut Client, event: Event) -> Vec<Report> {
        if let Event::Frame(Frame::Answer { answer: Answer { reply: Reply::Route(route), .. }, .. }) = &event {
            for (name, broker) in &route.brokers {
                self.brokers.extend(broker.addresses.values().map(|address| (*address, name.clone())));
            }
        }
        let stimulus = match &event {
            Event::Start => Stimulus::Start,
            Event::Reply(number, reply) => Stimulus::Reply(*number, *reply),
            Event::Frame(frame) => Stimulus::Frame(frame),
            Event::Closed(conn) => Stimulus::Closed(*conn),
            Event::Alarm => Stimulus::Alarm,
        };
        client.step(self, stimulus)
    }
}

/// Returns when the client closes the connection.
async fn carry(
    mut connection: Connection,
    mut outbox: UnboundedReceiver<Frame>,
    events: UnboundedSender<Event>,
) -> std::io::Result<()> {
    loop {
        tokio::select! {
            biased;
            frame = outbox.recv() => match frame {
                Some(frame) => connection.send(&frame).await?,
                None => return Ok(()),
            },
            frame = connection.receive() => drop(events.send(Event::Frame(frame?))),
        }
    }
}

impl Surroundings for Sockets {
    fn now(&self) -> Time {
        self.began.elapsed().into()
    }

    fn wall_millis(&self) -> i64 {
        self.now().as_millis() as i64
    }

    fn connect(&mut self, server: SocketAddrV4) -> ConnId {
        let (conn, (sender, outbox)) = (ConnId(self.outboxes.len() as u32), unbounded_channel());
        self.outboxes.push(Some(sender));
        let (broker, events) = (self.brokers.get(&server).cloned().unwrap_or_default(), self.events.clone());
        let carried = async move { carry(Connection::open(server, broker).await?, outbox, events).await };
        self.later(async move { carried.await.err().map(|_| Event::Closed(conn)) });
        conn
    }

    fn send(&mut self, conn: ConnId, frame: Frame) {
        self.outboxes[conn.0 as usize].as_ref().and_then(|outbox| outbox.send(frame).ok());
    }

    fn close(&mut self, conn: ConnId) {
        self.outboxes[conn.0 as usize] = None;
    }

    fn set_alarm(&mut self, after: Time) {
        let due = sleep(after.into());
        self.later(async move {
            due.await;
            Some(Event::Alarm)
        });
    }
}
