//! Judges each call of a handler as it is made.

use smol_str::SmolStr;

use super::*;
use crate::notifier_routing::adapter::Signal;

pub(super) fn looks_magic(key: &str) -> bool {
    ["__DELETED__", "__COMPLETED__", "delivered"].iter().any(|word| key.contains(word))
}

impl Routes {
    /// `sending` says whether the node has a producer's call open.
    pub fn handled(
        &mut self,
        node: NodeName,
        handler: Id,
        (key, signal): (&SmolStr, Signal),
        message: Option<CallId>,
        sending: bool,
        judge: &mut Judge,
    ) {
        self.running.insert(handler, message.map_or(Place::Node(node), Place::Message));
        let mut own: Vec<_> = self.registrations.values_mut().filter(|own| own.handler == handler).collect();
        let Some(first) = own.first_mut() else { return };
        let dispatch = match message {
            Some(call) => self.messages.get_mut(&call),
            None => self.open.get_mut(&node),
        };
        let observed = || format!("handler {handler} hears {signal} on {key:?}");
        let Some(dispatch) = dispatch else {
            let breach = || Breach::new("no call without a payload", observed());
            if sending && first.listen.done.is_some() {
                first.direct.push(judge.now);
                return judge.broke(NR_16, "local handlers are called directly", breach);
            }
            return judge.broke(NR_7, "a call outside any dispatch", breach);
        };
        let evidence = [first.listen.called.id, dispatch.span.called.id];
        let wrong = match &dispatch.reading {
            Reading::Malformed(flaw) => Some((NR_8, format!("routes a payload with {flaw}"))),
            Reading::Lenient(read) if read.as_ref() != Some(&Envelope { route: first.route.clone(), signal }) => {
                Some((NR_9, "reads a payload otherwise".into()))
            }
            Reading::Sound(Envelope { route, .. }) if route.key != first.route.key || first.node != node => {
                Some((NR_4, "a handler of another key is called".into()))
            }
            Reading::Sound(Envelope { route, .. }) if route.kind != first.route.kind => {
                Some((NR_5, "a handler of another type is called".into()))
            }
            Reading::Sound(sent) if (&sent.route.key, sent.signal) != (key, signal) => {
                dispatch.calls.push((handler, judge.now));
                Some((if looks_magic(&sent.route.key) { NR_6 } else { NR_3 }, "wrong key or event".into()))
            }
            _ => None,
        };
        if let Some((rule, shape)) = wrong {
            let expected = || format!("only notifications for {}, as they were sent", first.route);
            return judge.broke(rule, &shape, || Breach::new(expected(), observed()).because(evidence));
        }
        let earlier = first.direct.drain(..).map(|mark| (handler, mark));
        dispatch.calls.extend(earlier.chain([(handler, judge.now)]));
        judge_count(dispatch, &own, judge);
        if let Some(message) = message {
            judge_order(message, &self.messages, &mut own, judge);
        }
    }
}

/// `own` are the registrations of the handler that has just been called.
fn judge_count(dispatch: &Dispatch, own: &[&mut Registration], judge: &mut Judge) {
    let (handler, start) = (own[0].handler, dispatch.span.called);
    let trusted = dispatch.node.is_some() || dispatch.calm == Some(judge.weather.epoch);
    // A fault may delay or repeat a notification on its way to the router.
    let sent = dispatch.span.done.filter(|_| trusted && !judge.disturbed());
    let too_late = |own: &Registration| sent.is_some_and(|sent| sent.at + judge.slack < own.listen.called.at);
    let cancelled = |own: &Registration| own.cancel.is_some_and(|cancel| cancel.done_before(start));
    let entitled = own.iter().filter(|own| !cancelled(own) && !too_late(own)).count();
    if dispatch.calls_of(handler) <= entitled || !trusted && entitled > 0 {
        return;
    }
    let breach = |expected: &str, cause: Option<Mark>| {
        let breach = Breach::new(expected, format!("handler {handler} is called"));
        breach.because(cause.into_iter().chain([start]).map(|mark| mark.id))
    };
    let again = || breach("one call", dispatch.calls.iter().find(|call| call.0 == handler).map(|call| call.1));
    if let Some(gone) = own.iter().find(|own| cancelled(own)) {
        let shape =
            if gone.cancelled_after_fault { "called after a cancel that met a fault" } else { "called after cancel" };
        judge.broke(NR_12, shape, || breach("no call after the cancel", gone.cancel.and_then(|cancel| cancel.done)));
    } else if let Some(late) = own.iter().find(|own| too_late(own)) {
        judge.broke(NR_7, "an earlier notification is replayed", || breach("no call", Some(late.listen.called)));
    } else if dispatch.was_changed() {
        judge.broke(NR_14, "a handler is repeated", again);
    } else if dispatch.node.is_none() && judge.disturbed() {
        judge.broke_here(NR_42, "notifications arrive twice after a reconnect", again);
    } else {
        judge.broke(NR_3, "a handler is called twice", again);
    }
}

/// Without taps, notifications that were sent one after another show the order of arrival.
fn judge_order(
    message: CallId,
    messages: &BTreeMap<CallId, Dispatch>,
    own: &mut [&mut Registration],
    judge: &mut Judge,
) {
    let this = &messages[&message];
    let Some(epoch) = this.calm.filter(|epoch| *epoch == judge.weather.epoch) else { return };
    if let Some(last) = own[0].last_message.filter(|last| *last != message).map(|last| &messages[&last])
        && !this.span.overlaps(&last.span)
    {
        judge.expect(NR_17, last.span.called < this.span.called, "out of order", || {
            let breach = Breach::new("notifications in the order of their sending", "an earlier one comes later");
            breach.because([this.span.called.id, last.span.called.id])
        });
    }
    for own in own {
        own.last_message = Some(message);
        if own.heard.is_none_or(|(heard_in, _)| heard_in != epoch) {
            own.heard = Some((epoch, judge.now));
            judge.held_if(NR_42, judge.disturbed());
        }
    }
}
