//! The catalogue of the orderly-retry suite. Its reference is the Java push consumer with an orderly listener.
//!
//! A *call* is one run of the listener. A client's *tenure* of a queue lasts until it unlocks the queue, a renewal is
//! refused or fails, a pull answers 21, or it exits. A message's *counter* is its `reconsumeTimes`, and the *budget*
//! is the configured `maxReconsumeTimes`. A *handover* gives a failed message to a broker, by a *publication* (a send
//! to `%RETRY%<group>`) or a send-back (request 36).

crate::rules! { "orderly-retry";
    OR_1 = "OR-1", Must, "client", "Calls need a lock",
        "Start a listener call only while you hold the queue's lock: a broker named the queue in its answer to your \
         lock request (41) within the last broker lease (60 s), and since then it has not refused you the queue and \
         you have not unlocked it. An error, a timeout, or a code 0 answer that leaves the queue out grants nothing.";
    OR_2 = "OR-2", Must, "client", "One call at a time",
        "Never run two listener calls for one queue at once, and never unlock (42) a queue while a call for it runs. \
         Calls of two clients may overlap only if the broker lost the first client's lock or let it expire.";
    OR_3 = "OR-3", Compat, "client", "Lock renewal",
        "Renew all held queues every 20 s, in one lock request (41) for each master, with a timeout of 1 s. Pause a \
         queue that the answer leaves out; after an error, carry on as before. Start no call once the queue's last \
         grant is older than the client lease (30 s).";
    OR_4 = "OR-4", Compat, "client", "Regaining a lock",
        "When messages are buffered but the lock is refused or has run out, ask for that one queue again, 3 s after \
         each refusal or timeout. Once it is granted, go on from the buffer without asking for the stored offset, \
         even if another client had the queue in between.";
    OR_5 = "OR-5", Must, "client", "One consumer for each queue",
        "When the group's members (request 38) and the topic's route have stopped changing, exactly one member \
         consumes each readable queue. So notice members that come and go, give up the queues that are no longer \
         yours, and take those that have become yours.";
    OR_6 = "OR-6", Compat, "client", "Queue assignment",
        "Work out the assignment in the client and fetch by pull (11), never by requests 400 or POP. Sort the members \
         by client id and the queues by broker name, then id. Each member takes one run of adjacent queues; the first \
         `queues mod members` take one extra. Do this every 20 s and when a broker sends request 40. If the query for \
         members (38) fails, keep the assignment.";
    OR_7 = "OR-7", Compat, "client", "Taking a queue",
        "Take a queue in this order: lock it (41), ask for its stored offset (14), wait 0.5 s, ask again, pull. Retry \
         a refused lock or a failed offset query about once a second. When the assignment changes, raise the topic's \
         `subVersion` and send a heartbeat. If a heartbeat is already under way Java skips this one, and its pulls \
         get code 25 until the next, up to 30 s later.";
    OR_8 = "OR-8", Compat, "client", "Giving up a queue",
        "Give up a queue in this order: stop starting calls, commit, wait up to 500 ms for a running call, commit \
         again, unlock (42, one-way). If the call outlasts the wait, stop renewing that lock and try again at the \
         next rebalance, 20 s later. Java unlocks in spite of the call once the last grant is more than 20 s old, \
         which breaks OR-2: a client that keeps OR-2 differs here and is right.";
    OR_9 = "OR-9", Compat, "client", "The retry topic",
        "Also subscribe to `%RETRY%<group>`, and lock, pull and consume its queues like any other. Show their \
         messages to the listener under the topic in their `RETRY_TOPIC` property. A new group's retry topic has no \
         route at first, so its queues are taken 20 to 40 s after the start.";
    OR_10 = "OR-10", Must, "client", "Queue order",
        "Give a message to the listener only when every earlier message of its queue is settled, or comes before it \
         in the same call. A message is settled when a call has succeeded for it, a broker has acknowledged its \
         handover, the subscription filters it out, or it lies before the offset at which you started the queue.";
    OR_11 = "OR-11", Must, "client", "No repeats while a queue is held",
        "While you hold a queue without a break, never deliver a settled message again; after a failed pull, go on \
         from where you had pulled to. A batch that comes again as a whole (OR-25) and a rollback (OR-27) are the \
         exceptions. Repeats are allowed after an unlock, a refused or failed renewal, pull result 21 or a restart.";
    OR_12 = "OR-12", Must, "client", "Start offset",
        "Start a queue that is new to you at the offset that request 14 returns. Use the start policy only if the \
         answer is code 22: offset 0 for \"first\"; for \"last\" the answer to request 30, but 0 on the retry topic. \
         After any other error or a timeout, ask again, and neither consume nor commit the queue meanwhile.";
    OR_13 = "OR-13", Must, "client", "Message content",
        "Give the listener the message as it is stored: body (decompressed if `sysFlag` says so), flag, tags, keys \
         and user properties. Deliver only messages whose tag is subscribed to. The broker filters by hash, and `Aa` \
         and `BB` share one, so compare the tag's text.";
    OR_14 = "OR-14", Must, "client", "Commits pass only settled messages",
        "A commit (request 15, or a pull with the commit bit) names the next offset to consume. It is never negative \
         and never lies beyond a message that is not settled (see OR-10), unless it follows pull result 21. Pulling \
         ahead of the commit is fine.";
    OR_15 = "OR-15", Must, "client", "Commits keep up",
        "While the master can be reached, sooner or later commit an offset beyond each delivered message that is \
         settled: its offset + 1. Never commit less than the offset at which you started the queue, unless that \
         follows pull result 21. Two commits may overtake each other, so a small step back is allowed.";
    OR_16 = "OR-16", Compat, "client", "When to commit",
        "Commit every held queue by a one-way request 15, 10 s after the start and then every 5 s, even if its offset \
         has not moved. Also set the commit bit in each pull from a master once the offset is above 0. When nothing \
         is buffered, let pull results 19 and 20 move the offset to their `nextBeginOffset`.";
    OR_17 = "OR-17", Compat, "client", "The pull loop",
        "Keep one pull open for each queue, for 32 messages, with a hold of 15 s and a timeout of 30 s. Send the next \
         at once, from the answer's `nextBeginOffset`; after an error wait 1 s. Stop pulling while more than 1000 \
         messages or 100 MiB are buffered.";
    OR_18 = "OR-18", Compat, "client", "Offset out of range",
        "When a pull answers 21, drop the queue's buffer, commit the answer's `nextBeginOffset`, unlock the queue, \
         and take it again as if it were new (OR-7).";
    OR_19 = "OR-19", Must, "client", "A failed message comes again",
        "A call fails when it returns SUSPEND_CURRENT_QUEUE_A_MOMENT or null, or throws. Deliver its message again, \
         unless you hand it over or lose the queue. Meanwhile keep consuming the other queues.";
    OR_20 = "OR-20", Must, "client", "The default budget is unlimited",
        "For an orderly listener `maxReconsumeTimes` -1, the default, stands for 2147483647. Retry the message \
         locally for as long as it fails, and do not hand it over.";
    OR_21 = "OR-21", Must, "client", "The budget",
        "With `maxReconsumeTimes` B >= 0: when a message fails with `reconsumeTimes` below B, add 1 and suspend the \
         queue; when it fails at B or above, hand it over to a broker. While you keep the queue, a fresh message thus \
         gets exactly B + 1 calls before its handover, and B = 0 means one call.";
    OR_22 = "OR-22", Compat, "client", "The counter",
        "The listener sees `reconsumeTimes` start at the stored value (0 for a fresh message) and rise by 1 with each \
         local retry. Keep it in memory only, so that it starts over when the queue is taken anew. If the listener \
         sets it, apply the budget (OR-21) to the new value.";
    OR_23 = "OR-23", Must, "client", "Delivery attempt",
        "If messages offer a delivery attempt besides `reconsumeTimes`, it is the stored `reconsumeTimes` + 1, and it \
         stays the same through local retries.";
    OR_24 = "OR-24", Must, "client", "Suspend time",
        "After a failed call, leave the queue alone for at least the suspend time that the listener set on the \
         call's context or, if that is -1, the consumer's setting (default 1 s). No more than 30 s is required. \
         Messages that arrive meanwhile do not end the wait.";
    OR_25 = "OR-25", Compat, "client", "Batches",
        "A call's result applies to all its messages, and the budget (OR-21) to each of them. If any has to stay, \
         deliver the whole batch again, with further messages appended if there is room. Those that were already \
         handed over keep their counter, and are handed over once more if the call fails again.";
    OR_26 = "OR-26", Compat, "client", "Suspend limits",
        "Keep the suspend time between 10 ms and 30 s, and the same for every retry: there is no back-off. Retry from \
         the buffer, without pulling the message again.";
    OR_27 = "OR-27", Compat, "client", "COMMIT and ROLLBACK",
        "Treat the results COMMIT and ROLLBACK as success. If the listener turns the context's auto-commit off, only \
         COMMIT moves the offset; ROLLBACK then suspends the queue and delivers everything since the last COMMIT \
         again, with unchanged counters.";
    OR_28 = "OR-28", Must, "client", "An acknowledged handover settles",
        "When a broker acknowledges a handover in time (code 0; for a send also 10, 11 or 12), the message is \
         settled. Go on to the next message, and let the commit pass this one.";
    OR_29 = "OR-29", Must, "client", "A failed handover keeps the message",
        "When a handover ends in an error code, a timeout or a lost connection, or cannot be sent for want of a \
         route, the message is not settled. Keep the commit before it, and deliver it or hand it over again before \
         any later message of its queue.";
    OR_30 = "OR-30", Must, "client", "A handover asks for the dead-letter queue",
        "Every send of a handover has `reconsumeTimes` above `maxReconsumeTimes` in its header; a send-back has a \
         negative `delayLevel`, or a maximum that the stored count has reached. Otherwise the broker may schedule a \
         retry, and the message returns out of order. Only that outcome breaks this rule: a miss that the broker \
         sends to the dead-letter queue anyway, because the group holds a lock there, is a difference.";
    OR_31 = "OR-31", Must, "client", "Content of a publication",
        "A failed message that is sent to `%RETRY%<group>` keeps its body, flag, tags, keys and user properties. Set \
         `RETRY_TOPIC` to the topic that the listener saw. Keep `ORIGIN_MESSAGE_ID`, or if it is blank set it to the \
         message's id. Remove `TRAN_MSG`. `sysFlag` says that the body is compressed exactly if it is.";
    OR_32 = "OR-32", Compat, "client", "Form of a publication",
        "Hand over by a send to `%RETRY%<group>` from producer group `CLIENT_INNER_PRODUCER`, not by a send-back. In \
         the header `reconsumeTimes` is the counter + 1 and `maxReconsumeTimes` the budget; properties \
         `RECONSUME_TIME` and `MAX_RECONSUME_TIMES` repeat them, and `DELAY` is 3 + the counter. Copy the other \
         properties, `UNIQ_KEY` among them. Never send to `%DLQ%<group>`: the broker redirects.";
    OR_33 = "OR-33", Compat, "client", "Resends",
        "A publication is up to three sends, one straight after the other, within one deadline of 3 s; so a broker \
         that stays silent gets only one. Send again after a lost connection or code 1, 2, 14, 16, 17, 204 or 205, \
         and give up after any other error. After code 1500 repeat the send once on a new connection, then treat it \
         like those codes, which makes up to six sends.";
    OR_34 = "OR-34", Compat, "client", "Where a publication goes",
        "Address first sends in turn to all writable queues of the retry topic that have a master, whichever broker \
         the message came from. Address a resend to a broker name other than the last one tried, if there is one.";
    OR_35 = "OR-35", Compat, "client", "Counts on a resend",
        "In Java the second and third sends of a publication have `reconsumeTimes` 0 and no `maxReconsumeTimes` in \
         their header. That breaks OR-30 unless the group holds a lock on the receiving broker: a client that keeps \
         both counts differs here and is right.";
    OR_36 = "OR-36", Compat, "client", "No retry route",
        "If the retry topic's route is neither cached nor known to the name server, publish by the route of \
         `TBW102`, using at most 4 queues of each broker. The send still names `%RETRY%<group>`. Java also consumes \
         the retry topic by that route until it has one of its own.";
    OR_37 = "OR-37", Compat, "client", "No writable retry queue",
        "If the retry topic has a route but no writable queue with a master, do not send to it by that route. Either \
         fail the publication without a send, as Java does, or use the route of `TBW102` as in OR-36.";
    OR_38 = "OR-38", Compat, "client", "After a failed publication",
        "When a publication fails, add 1 to the message's counter, suspend the queue, and call the listener again. \
         If that call succeeds the message is settled; if it fails, a new publication follows.";
    OR_39 = "OR-39", Must, "client", "One settlement",
        "However many sends a publication takes, it settles the message once. After an acknowledgement, do not hand \
         the message over again while you keep the queue, unless its batch came again and failed (OR-25). If the \
         client has telemetry, it shows one `reject` operation for the publication.";
    OR_40 = "OR-40", Must, "client", "Other modes are unchanged",
        "The orderly budget and publication apply to orderly listeners only. A concurrent listener keeps DL-19 and \
         DL-20: its failed messages are not lost, and its default budget is 16. A client that serialises messages by \
         their `__SHARDINGKEY` keeps its own limit for those.";
    OR_41 = "OR-41", Must, "client", "Progress after faults",
        "When faults have ended and the route has a master, deliver every message that the brokers still have, \
         without being restarted. You have 170 s (broker lease, route poll, heartbeat, rebalance and pull timeout), \
         plus the time spent in calls and suspends. A client that crashes or spins while consuming breaks this rule.";
    OR_42 = "OR-42", Must, "client", "Follow the master",
        "Send lock requests only to the master, broker id 0, of your latest route: a slave grants locks without \
         regard to the master's. Poll the route, and when id 0 gets a new address send locks, commits and handovers \
         there, even for messages that the old master stored.";
    OR_43 = "OR-43", Compat, "client", "Only a slave is left",
        "When a broker name has a slave but no master in the route, take none of its queues. For those that you \
         hold, pull from the slave without the commit bit, commit to the slave, and keep calling the listener until \
         the client lease ends.";
    OR_44 = "OR-44", Compat, "client", "Learning of a new route",
        "Poll each topic's route every 30 s; a failed connection does not bring the poll forward, so handovers fail \
         until then. A route that is fetched for another reason, such as the retry topic's at the first publication, \
         updates its broker names' addresses for all topics. Keep the old route if the name server fails or answers 17.";
    OR_45 = "OR-45", Compat, "client", "After a broker has lost its locks",
        "After a restart or promotion, send a heartbeat on the new connection, keep your position and counters, and \
         lock again at the next renewal. Until then another client can win the queue, and both deliver. Java sends a \
         heartbeat on every new connection, so it redials without a pause if a server accepts and closes at once.";
    OR_46 = "OR-46", Must, "client", "Clean shutdown",
        "Start no call after shutdown has returned. If no call is running at shutdown and the master can be reached, \
         commit everything that is settled. Never commit past a message that is suspended.";
    OR_47 = "OR-47", Compat, "client", "Order of shutdown",
        "Shut down in this order: wait `awaitTerminationMillisWhenShutdown` for running calls, interrupt them, unlock \
         all queues (42), commit, unregister (35), close the connections. Java's default wait is 0, so it can unlock \
         during a call, which breaks OR-2: a client that waits for the call differs here and is right.";
}
