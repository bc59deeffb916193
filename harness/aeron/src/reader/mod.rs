//! The reference reader, which replays one simulated node's recordings at a time.

mod filter;
mod sink;

use lockstride_models::journal_ordering::history::{NODES, READER};
use lockstride_models::{ConnId, Time};

use self::filter::Filter;
pub use self::sink::Sink;
use crate::habits::ReaderHabits;
use crate::mutant::{Planted, Switch::*};
use crate::protocol::{Frame, Timer, address};
use crate::{Input, Sim};

pub struct Reader {
    planted: Planted,
    habits: ReaderHabits,
    epochs: usize,
    epoch: Option<Epoch>,
}

struct Epoch {
    conn: ConnId,
    filter: Filter,
    /// The recording being read, and how many were listed.
    reading: Option<(usize, usize)>,
    silent_ticks: u32,
}

impl Reader {
    pub fn start(sim: &mut Sim, planted: Planted) -> Reader {
        sim.add_node(READER);
        sim.set_timer(READER, Time::ZERO, Timer::Reader);
        Reader { planted, habits: ReaderHabits::of(sim), epochs: 0, epoch: None }
    }

    pub fn handle(&mut self, sim: &mut Sim, sink: &mut Sink, input: &Input) {
        let is_ours = |conn| self.epoch.as_ref().is_some_and(|epoch| epoch.conn == conn);
        match input {
            Input::Timer(_, Timer::Reader) => self.tick(sim, sink),
            Input::Frame(hop, frame) if hop.to == READER && is_ours(hop.conn) => self.hear(sim, sink, frame),
            Input::Closed(hop, _) if hop.from == READER && is_ours(hop.conn) => self.lose_source(sim),
            Input::Stopping(READER) => sim.stop(READER),
            Input::Started(READER) => *self = Reader::start(sim, self.planted),
            _ => {}
        }
    }

    fn tick(&mut self, sim: &mut Sim, sink: &mut Sink) {
        sim.set_timer(READER, self.habits.tick, Timer::Reader);
        self.forward(sim, sink, true);
        match &mut self.epoch {
            Some(epoch) if epoch.filter.halted && sink.connected => {}
            Some(_) if !sink.connected => self.end_epoch(sim),
            Some(epoch) if epoch.silent_ticks == self.habits.silent_ticks => self.lose_source(sim),
            Some(epoch) => {
                epoch.silent_ticks += 1;
                sim.send(READER, epoch.conn, Frame::List);
            }
            None => {
                let Some(position) = sink.connect(sim) else { return };
                let stride = if self.habits.tries_nodes_backwards { NODES.len() - 1 } else { 1 };
                let conn = sim.connect(READER, address(self.epochs * stride % NODES.len()));
                self.epochs += 1;
                self.epoch = Some(Epoch {
                    conn,
                    filter: Filter::new(self.planted, self.habits, position),
                    reading: None,
                    silent_ticks: 0,
                });
                sim.send(READER, conn, Frame::List);
            }
        }
    }

    fn hear(&mut self, sim: &mut Sim, sink: &mut Sink, frame: &Frame) {
        let Some(epoch) = &mut self.epoch else { return };
        let (next, count) = match (frame, epoch.reading) {
            (Frame::Listed(count), None) => {
                (if self.planted.is(ReadsNewestRecording) { count.saturating_sub(1) } else { 0 }, *count)
            }
            (Frame::EndOfStream, Some((recording, count))) => (recording + 1, count),
            (Frame::Messages(messages), _) => {
                messages.iter().for_each(|message| epoch.filter.read(message));
                return self.forward(sim, sink, !self.habits.holds_batch);
            }
            _ => return epoch.silent_ticks = 0,
        };
        if next < count {
            epoch.reading = Some((next, count));
            sim.send(READER, epoch.conn, Frame::Replay(next));
        } else {
            self.lose_source(sim);
        }
    }

    fn forward(&mut self, sim: &mut Sim, sink: &mut Sink, with_batch: bool) {
        let entries = self.epoch.iter_mut().flat_map(|epoch| epoch.filter.drain(with_batch));
        entries.for_each(|entry| sink.take(sim, entry));
    }

    fn lose_source(&mut self, sim: &mut Sim) {
        let stays =
            |epoch: &Epoch| epoch.filter.halted || epoch.reading.is_some() && self.planted.is(WaitsOnDeadRecording);
        if !self.epoch.as_ref().is_some_and(stays) {
            self.end_epoch(sim);
        }
    }

    fn end_epoch(&mut self, sim: &mut Sim) {
        self.epoch.take().into_iter().for_each(|epoch| sim.close(READER, epoch.conn));
    }
}
