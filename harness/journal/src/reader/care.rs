//! All but the plain frame: padding, fragments, checksums, the end of a recording, and damage (JO-29 and JO-31).

use lockstride_models::journal_ordering::audit::{Next, Occurrence};
use lockstride_models::journal_ordering::{JO_29, JO_31};
use lockstride_models::{Breach, BreachKind, Rule};

use super::{Notice, Reader};
use crate::ArchiveError;
use crate::catalog::int;
use crate::checksum::Checksum;
use crate::frame::{self, BEGIN, END, HEADER_LENGTH, Header, Mistake, PADDING};

/// Aeron's own limit.
const LONGEST_MESSAGE: usize = 16 << 20;

/// Nothing, if there is more to read before there is something to tell.
type Step = Result<Option<Next>, ArchiveError>;

impl Reader<'_> {
    #[inline(never)]
    pub(super) fn advance_with_care(&mut self) -> Next {
        self.joined = None;
        let next = loop {
            match self.step() {
                Ok(Some(next)) => break next,
                Ok(None) => {}
                Err(error) => {
                    self.log.borrow_mut().error.get_or_insert(error);
                    break self.finish(None);
                }
            }
        };
        let recording = self.window.recording;
        let plain = next == Next::Message && self.joined.is_none() && !recording.checksummed;
        self.plain_payload = if plain { (recording.mtu.max(0) as usize).saturating_sub(HEADER_LENGTH) } else { 0 };
        next
    }

    fn step(&mut self) -> Step {
        let (recording, position) = (self.window.recording, self.next);
        let open = recording.stop.is_none();
        if self.ended || position >= self.window.limit {
            return Ok(Some(self.finish((open && !self.searching && !self.is_cut).then_some(Notice::NoFurtherFile))));
        }
        let Some(header) = self.window.get(position, HEADER_LENGTH)? else { return self.no_file() };
        if header.len() < HEADER_LENGTH {
            if open && frame::is_blank(header) && self.window.was_last(position, position + HEADER_LENGTH as i64)? {
                return Ok(Some(self.finish(Some(Notice::NoFurtherFile))));
            }
            return self.short_file();
        }
        let header = Header::read(header);
        if open && header.length == 0 && !self.searching && self.is_end(position)? {
            return Ok(Some(self.finish(None)));
        }
        if let Some(mistake) = header.mistake(recording, position) {
            self.seek_next_frame();
            return Ok(self.lose_step(position, mistake));
        }
        let end = position + header.aligned_length();
        if header.kind == PADDING {
            (self.next, self.searching) = (end, false);
            return Ok(None);
        }
        match self.window.get(position, header.aligned_length() as usize)? {
            Some(frame) if frame.len() >= header.length as usize => self.data_frame(&header, position, end),
            Some(_) => self.short_file(),
            None => self.no_file(),
        }
    }

    /// Whether an open recording ends at this header, whose length is 0.
    fn is_end(&self, position: i64) -> Result<bool, ArchiveError> {
        self.window.was_last(position, position + HEADER_LENGTH as i64)
    }

    /// Goes on to the next place in the window that gives its own term offset, as a header does.
    fn seek_next_frame(&mut self) {
        self.next += HEADER_LENGTH as i64;
        let offset = self.next - self.window.recording.term_start(self.next);
        let headers = self.window.from(self.next).chunks_exact(HEADER_LENGTH).zip((offset..).step_by(HEADER_LENGTH));
        let passed = headers.take_while(|(header, offset)| i64::from(int(header, 8)) != *offset).count();
        self.next += (passed * HEADER_LENGTH) as i64;
    }

    fn data_frame(&mut self, header: &Header, position: i64, end: i64) -> Step {
        let verified = self.verify(header, position);
        let frame = &self.window.from(position)[..header.length as usize];
        let blank_from = frame::blank_from(position, frame).filter(|_| verified != Some(true));
        let whole = header.flags & (BEGIN | END) == BEGIN | END;
        if let Some(kept) = blank_from {
            let followed = self.window.from(end).iter().take(4).any(|byte| *byte != 0);
            if self.window.recording.stop.is_none() && !followed && self.window.was_last(position, end)? {
                return Ok(Some(self.finish(Some(Notice::TornTail))));
            }
            let blank_after = !followed && self.window.from(end).len() >= HEADER_LENGTH;
            if verified == Some(false) || blank_after || whole && frame::is_surely_torn(&frame[HEADER_LENGTH..], kept) {
                let observed = format!("only zeros after the first {kept} bytes of its payload");
                self.report(JO_31, position, ("a torn frame before the end", "a whole frame".into(), observed));
                return Ok(self.drop_frame(end, !whole));
            }
        }
        if verified == Some(false) {
            self.report(JO_29, position, checksum_mistake());
            return Ok(self.drop_frame(end, !whole));
        }
        self.frames += 1;
        Ok(self.assemble(header, position, end))
    }

    /// Whether the frame fits its checksum, if it has one that we can compute.
    fn verify(&mut self, header: &Header, position: i64) -> Option<bool> {
        let recording = self.window.recording;
        if !recording.checksummed || header.session_id == recording.session_id {
            return None;
        }
        let frame = self.window.from(position);
        let covered = &frame[HEADER_LENGTH..frame.len().min(header.aligned_length() as usize)];
        if let Some(checksum) = self.checksum {
            return Some(checksum.of(covered) == header.session_id);
        }
        self.checksum = Checksum::that_gives(header.session_id, covered);
        if self.checksum.is_none() {
            self.unverified.get_or_insert(position);
            return None;
        }
        self.unverified.take().inspect(|earlier| self.report(JO_29, *earlier, checksum_mistake()));
        Some(true)
    }

    fn assemble(&mut self, header: &Header, position: i64, end: i64) -> Option<Next> {
        let (begins, ends) = (header.flags & BEGIN != 0, header.flags & END != 0);
        let overlong = self.fragments.as_ref().is_some_and(|(_, message)| message.len() > LONGEST_MESSAGE);
        if begins == self.fragments.is_some() || overlong {
            // A frame that begins a message is sound in itself, and is read again.
            self.next = if begins { position } else { end };
            let expected = if begins || overlong { "a message's last fragment" } else { "the start of a message" };
            let observed = format!("a frame with flags {:#04x}", header.flags);
            return self.lose_step(position, ("fragments that make no message", expected.into(), observed));
        }
        (self.next, self.searching) = (end, false);
        let at = (position - self.window.start) as usize;
        (self.position, self.message) = (position, at + HEADER_LENGTH..at + header.length as usize);
        if begins && ends {
            return Some(Next::Message);
        }
        let (_, message) = self.fragments.get_or_insert((position, vec![]));
        message.extend_from_slice(&self.window.bytes[self.message.clone()]);
        let (first_position, message) = self.fragments.take_if(|_| ends)?;
        (self.position, self.joined) = (first_position, Some(message));
        Some(Next::Message)
    }

    fn no_file(&mut self) -> Step {
        let expected = "a segment file for each part of the recording".into();
        self.leave_file(("a missing segment", expected, "no such file".into()))
    }

    fn short_file(&mut self) -> Step {
        let expected = format!("a segment file of {} bytes", self.window.recording.segment_length);
        self.leave_file(("a segment file that is cut short", expected, "the end of the file".into()))
    }

    /// Goes on in the next file that there is. Retention changes the catalog before it removes a file.
    fn leave_file(&mut self, mistake: Mistake) -> Step {
        let (archive, recording, position) = (self.window.archive, self.window.recording, self.next);
        let later = archive.segments_from(recording, position).find(|base| *base > position);
        self.next = later.unwrap_or(self.window.limit).min(self.window.limit);
        if self.searching {
            return Ok(None);
        }
        let now = archive.current_catalog()?.recordings.into_iter().find(|now| now.id == recording.id);
        match now {
            Some(now) if now.start <= position && now.stop.is_none_or(|stop| position < stop) => {
                return Ok(self.lose_step(position, mistake));
            }
            Some(now) if now.start > position => self.next = now.start,
            _ => self.next = self.window.limit,
        }
        self.notify(position, Notice::PurgedMeanwhile);
        Ok(self.drop_frame(self.next, true))
    }

    /// Reports the first mistake of each damaged stretch.
    fn lose_step(&mut self, position: i64, mistake: Mistake) -> Option<Next> {
        self.fragments = None;
        if std::mem::replace(&mut self.searching, true) {
            return None;
        }
        self.report(JO_29, position, mistake);
        Some(Next::Damage)
    }

    fn drop_frame(&mut self, end: i64, searching: bool) -> Option<Next> {
        (self.next, self.fragments, self.searching) = (end, None, searching);
        Some(Next::Damage)
    }

    fn report(&self, rule: &'static Rule, position: i64, (shape, expected, observed): Mistake) {
        self.log.borrow_mut().flaws.broke(rule, shape, || {
            let observed = format!("{observed}: {}", self.window.archive.whereabouts(self.window.recording, position));
            let breach = Breach::new(expected, observed).kind(BreachKind::Malformed);
            Occurrence::new(self.origin.at(position), None, breach)
        });
    }

    fn notify(&self, position: i64, notice: Notice) {
        self.log.borrow_mut().notices.push((self.origin.at(position), notice));
    }

    fn finish(&mut self, notice: Option<Notice>) -> Next {
        if std::mem::replace(&mut self.ended, true) {
            return Next::End;
        }
        // A recording that has had no frame yet need have no file.
        let notice = notice.filter(|notice| *notice != Notice::NoFurtherFile || self.next > 0);
        notice.inspect(|notice| self.notify(self.next, *notice));
        self.fragments.take().inspect(|(position, _)| self.notify(*position, Notice::UnfinishedMessage));
        self.unverified.inspect(|position| self.notify(*position, Notice::UnknownChecksum));
        self.window.bytes = vec![];
        let mut log = self.log.borrow_mut();
        log.flaws.checked(JO_29, self.frames);
        log.flaws.checked(JO_31, self.frames + u64::from(notice == Some(Notice::TornTail)));
        log.ends.insert((self.origin.node, self.origin.recording), self.next);
        Next::End
    }
}

fn checksum_mistake() -> Mistake {
    ("a frame that fails its checksum", "a payload that fits the frame's checksum".into(), "one that does not".into())
}
