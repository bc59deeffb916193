//! How Java publishes a failed message (OR-32 to OR-37), and whether a client could have (OR-21, OR-42).

use super::client::Client;
use super::content::judge_published;
use super::handover::{Attempt, Failure, Handover};
use super::hold::Hold;
use super::retry::FailedCall;
use super::routes::writable;
use super::scene::Now;
use super::{OR_32, OR_33, OR_34, OR_35, OR_36, OR_37, OR_42};
use crate::rocketmq::{Code, Name, SendMessage, node_at, property};
use crate::{Breach, Time};

const PRODUCER_GROUP: &str = "CLIENT_INNER_PRODUCER";
const MOST_SENDS: usize = 3;
const DEADLINE: Time = Time::secs(3);
const DEFAULT_QUEUES: i32 = 4;

/// So many first sends in a row to the message's own broker, when half the queues or more lie elsewhere, are no chance.
const STAYS_HOME: u32 = 24;

#[derive(Default)]
pub struct Publisher {
    /// The client hands over by send-back, which needs no retry route.
    sends_back: bool,
    /// The latest run of first sends that stayed on their message's broker, and which broker that was.
    sends_home: (u32, Name),
}

fn invites_resend(code: Code) -> bool {
    use Code as C;
    [
        C::SYSTEM_ERROR,
        C::BUSY,
        C::UNAVAILABLE,
        C::NO_PERMISSION,
        C::NO_TOPIC,
        C::NO_BUYER_ID,
        C::NOT_IN_UNIT,
        C::GO_AWAY,
    ]
    .contains(&code)
}

/// How many sends these were, leaving out each repeat after code 1500, and whether such a repeat is due.
fn count_sends(attempts: &[Attempt]) -> (usize, bool) {
    attempts.iter().fold((0, false), |(sends, repeats), attempt| {
        let sent_away = attempt.answer.is_some_and(|(_, code)| code == Code::GO_AWAY);
        (sends + usize::from(!repeats), sent_away && !repeats)
    })
}

impl Hold {
    /// Judges one more send or send-back for `failure`.
    pub fn judge_manner(
        &self,
        now: &mut Now,
        client: &mut Client,
        failed: &FailedCall,
        failure: &Failure,
        handover: Handover,
    ) {
        let send = match handover {
            Handover::Send(send) => send,
            Handover::SendBack(_) => {
                client.publisher.sends_back = true;
                for rule in [OR_32, OR_33, OR_34, OR_35, OR_36, OR_37] {
                    now.ledger.broke(rule, "send-back in place of a publication", || {
                        Breach::new(format!("a send to {}", client.retry_topic), "a send-back")
                            .because([failed.ended.id])
                    });
                }
                return;
            }
        };
        judge_published(now, send, &failure.record, (&failure.topic, &failure.id), failed.began.id);
        // Sends whose connections are refused do not show, so the first that does may be a resend.
        if !client.driven || client.publisher.sends_back || !now.scene.reachable_since(failed.ended.at) {
            return;
        }
        if !client.routes.masters_are_up(now.scene) {
            return;
        }
        judge_route(now, client, failed, send);
        match failure.attempts.last() {
            // Nor does one that was written to a connection as it closed.
            None if client.routes.cut_since(failed.ended).is_some() => {}
            None => {
                judge_form(now, client, failure, send);
                self.judge_spread(now, client, send);
            }
            Some(previous) => judge_resend(now, client, failure, previous, send),
        }
    }

    fn judge_spread(&self, now: &mut Now, client: &mut Client, send: &SendMessage) {
        let Some(route) = &client.routes.retry.route else { return };
        let queues = |here: bool| -> i32 {
            writable(route).filter(|(broker, _)| (**broker == self.queue.broker) == here).map(|(_, count)| count).sum()
        };
        if queues(false) == 0 || queues(false) < queues(true) {
            return;
        }
        // Two queues that fail in step can each meet their own broker in a true rotation, so only one broker counts.
        let (at_home, home) = &mut client.publisher.sends_home;
        *at_home = if send.queue.broker == self.queue.broker && send.queue.broker == *home { *at_home + 1 } else { 0 };
        *home = send.queue.broker.clone();
        now.ledger.expect(OR_34, *at_home < STAYS_HOME, "publishes only to the message's own broker", || {
            Breach::new(
                "first sends go to all brokers in turn",
                format!("{STAYS_HOME} in a row stay on the message's own"),
            )
        });
    }

    /// Judges where a publication stopped.
    pub fn judge_last_send(&self, now: &mut Now, client: &Client, failed: &FailedCall, failure: &Failure) {
        let Some((first, last)) = failure.attempts.first().zip(failure.attempts.last()) else { return };
        let visible = now.scene.reachable_since(failed.ended.at) && client.routes.masters_are_up(now.scene);
        if client.publisher.sends_back || client.shutdown.is_some() || failure.acknowledged.is_some() || !visible {
            return;
        }
        let (sends, repeats) = count_sends(&failure.attempts);
        let all_shown = client.routes.cut_since(failed.ended).is_none();
        let unfinished = last.answer.filter(|(answer, code)| {
            all_shown
                && invites_resend(*code)
                && (sends < MOST_SENDS || repeats)
                && answer.at < failed.ended.at + DEADLINE / 2
        });
        now.ledger.expect(OR_33, unfinished.is_none(), "gives up before the third send", || {
            Breach::new(format!("{MOST_SENDS} sends"), format!("the publication ends after {sends}"))
                .because([first.sent.id])
                .because(unfinished.map(|(answer, _)| answer.id))
        });
    }

    /// Whether a handover that did not show was never tried. If the route is why it did not show, that is judged here.
    pub fn could_hand_over(&self, now: &mut Now, client: &Client, failed: &FailedCall, failure: &Failure) -> bool {
        let (routes, from) = (&client.routes, failed.ended);
        let reachable = now.scene.links_sound_since(from.at) && routes.masters_are_up(now.scene);
        if client.shutdown.is_some() || !reachable || !routes.has_had_master(&self.queue.broker, Some(failed.began)) {
            return false;
        }
        let stored_by = node_at(failure.record.store_host).filter(|host| !now.scene.is_up(*host));
        if let Some(host) =
            stored_by.filter(|host| client.publisher.sends_back && routes.is_long_retired(now, client, *host))
        {
            now.ledger.broke(OR_42, "no handover of a message that a former master stored", || {
                Breach::new(format!("a handover to the master that replaced {host}"), "none reaches a broker")
                    .because([failed.began.id, from.id])
            });
        }
        if !now.scene.smooth_since(from.at) {
            return false;
        }
        if client.publisher.sends_back {
            return true;
        }
        match &routes.retry.route {
            Some(route) if writable(route).next().is_none() => now.ledger.held(OR_37),
            Some(_) => return routes.retry.changed_at < from.at && routes.retry.failed.is_none(),
            None => {
                let unknown =
                    routes.retry.failed.filter(|(answer, code)| answer.id > from.id && *code == Code::NO_TOPIC);
                if let Some((answer, _)) = unknown.filter(|_| routes.default.asked.is_none()) {
                    now.ledger.broke(OR_36, "no fall-back to the default topic", || {
                        Breach::new("a publication by the route of TBW102", "that route is never asked for")
                            .because([from.id, answer.id])
                    });
                }
            }
        }
        false
    }
}

fn judge_form(now: &mut Now, client: &Client, failure: &Failure, send: &SendMessage) {
    let counter = i64::from(failure.counter.unwrap_or_default());
    let (count, budget) = ((counter + 1).to_string(), client.budget().unwrap_or(i32::MAX).to_string());
    let number = |value: Option<i32>| value.map(|value| value.to_string());
    let get = |name| send.properties.get(name).map(String::from);
    let fields = [
        ("topic", client.retry_topic.to_string(), Some(send.queue.topic.to_string())),
        ("producer group", PRODUCER_GROUP.into(), Some(send.producer_group.to_string())),
        ("reconsumeTimes", count.clone(), number(send.reconsume_times)),
        ("maxReconsumeTimes", budget.clone(), number(send.max_reconsume_times)),
        (property::RECONSUME_TIME, count, get(property::RECONSUME_TIME)),
        (property::MAX_RECONSUME_TIMES, budget, get(property::MAX_RECONSUME_TIMES)),
        (property::DELAY, (counter + 3).to_string(), get(property::DELAY)),
    ];
    let key = failure.record.unique_key().map(|key| (property::UNIQ_KEY, key.into(), get(property::UNIQ_KEY)));
    let mut same = true;
    for (name, expected, observed) in fields.into_iter().chain(key) {
        if observed.as_ref() != Some(&expected) {
            same = false;
            now.ledger.broke(OR_32, &format!("another {name}"), || {
                let observed = observed.map_or("it is missing".into(), |observed| format!("it is {observed}"));
                Breach::new(format!("{name} is {expected}"), observed)
            });
        }
    }
    if same {
        now.ledger.held(OR_32);
    }
}

/// Judges the queue that a send names by the routes that the client has.
fn judge_route(now: &mut Now, client: &Client, failed: &FailedCall, send: &SendMessage) {
    let (retry, default, queue) = (&client.routes.retry, &client.routes.default, &send.queue);
    let lists =
        |route, most: i32| writable(route).any(|(broker, count)| *broker == queue.broker && queue.id < count.min(most));
    let by_default = default.route.as_deref().is_some_and(|route| lists(route, DEFAULT_QUEUES));
    let (rule, holds, shape) = match retry.route.as_deref() {
        None if default.route.is_none() && retry.asked.is_none() => return,
        None => (OR_36, by_default, "does not publish by the default topic's route"),
        // The client may have chosen its queue before the route changed.
        Some(_) if retry.changed_at + now.scene.race >= failed.ended.at && retry.changes > 1 => return,
        Some(_) if retry.changed_at + now.scene.race >= failed.ended.at && by_default => return,
        Some(route) if writable(route).next().is_none() => {
            (OR_37, by_default, "publishes to a queue that is not writable")
        }
        Some(route) => (OR_34, lists(route, i32::MAX), "publishes to a queue that the route does not offer"),
    };
    now.ledger.expect(rule, holds, shape, || {
        Breach::new("a send to a writable queue of the route", format!("a send to {queue}")).because([failed.ended.id])
    });
}

fn judge_resend(now: &mut Now, client: &Client, failure: &Failure, previous: &Attempt, send: &SendMessage) {
    let (sends, repeats) = count_sends(&failure.attempts);
    let fault = match previous.answer {
        _ if sends >= MOST_SENDS && !repeats => Some(("more than three sends", "no fourth send")),
        Some((_, code)) if !invites_resend(code) => Some(("resends after a final error", "no resend after this code")),
        Some((answer, _)) if now.overdue(answer.at, Time::ZERO) => Some(("pause before a resend", "a resend at once")),
        None if now.since(failure.attempts[0].sent) > DEADLINE + now.scene.jitter => {
            Some(("resends after the deadline", "no send after 3 s"))
        }
        None if !previous.cut && now.since(previous.sent) + now.scene.jitter < DEADLINE / 2 => {
            Some(("resends while a send is unanswered", "no resend without an answer"))
        }
        _ => None,
    };
    let evidence = [previous.sent].into_iter().chain(previous.answer.map(|(answer, _)| answer)).map(|stamp| stamp.id);
    let (shape, expected) = fault.unwrap_or_default();
    let gap = now.since(previous.sent);
    now.ledger.expect(OR_33, fault.is_none(), shape, || {
        Breach::new(expected, format!("send {} follows {gap} after the one before", sends + 1)).because(evidence)
    });
    if repeats {
        return;
    }
    let bare = send.reconsume_times.unwrap_or(0) == 0 && send.max_reconsume_times.is_none();
    now.ledger.expect(OR_35, bare, "a resend keeps its counts", || {
        Breach::new("like Java, a resend with count 0 and no maximum", "it keeps them, as OR-30 demands")
            .because([previous.sent.id])
    });
    let tried = previous.queue.as_ref().map(|queue| &queue.broker);
    let route =
        client.routes.retry.route.as_deref().filter(|_| client.routes.retry.changed_at < failure.attempts[0].sent.at);
    if route.is_some_and(|route| writable(route).any(|(broker, _)| Some(broker) != tried)) {
        now.ledger.expect(OR_34, tried != Some(&send.queue.broker), "resends to the same broker", || {
            Breach::new("a resend to another broker name", format!("it goes to {} again", send.queue.broker))
                .because([previous.sent.id])
        });
    }
}
