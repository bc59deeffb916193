//! The catalogue of the dlq-redirect suite.

crate::rules! { "dlq-redirect";
    DL_1 = "DL-1", Must, "broker", "One holder for each lock",
    "For each consumer group, a queue's lock has at most one holder, named by client id. A lock request (41) is \
     answered with code 0 and the queues granted: those that were free, whose lease had run out, or that the caller \
     held already. Each grant starts the lease, 60 s by default, anew. An unlock request (42) releases a lock only if \
     the caller holds it.";

    DL_2 = "DL-2", Compat, "broker", "Locks are only a table in memory",
    "A lock stays in place when its holder disconnects or unregisters. Each broker process has a table of its own, \
     which is never copied to another. A grant asks neither whether the topic exists, nor whether the caller is a \
     member of the group, nor whether the process is a master. Pulls and commits are served whoever holds the lock.";

    DL_3 = "DL-3", Must, "broker", "A send is redirected once its count is over the maximum",
    "A send to `%RETRY%<group>` whose `reconsumeTimes` (0 if absent) is greater than the maximum (DL-5) is stored in \
     `%DLQ%<group>`. Otherwise it is stored in the retry topic, unless the group holds a lock (DL-4). An acknowledged \
     send leaves exactly one copy. A send to any other topic stays in that topic, whatever its count.";

    DL_4 = "DL-4", Compat, "broker", "A group's lock redirects every send",
    "As long as any client holds an unexpired lock for the group on this broker process, on any topic, each send to \
     the group's retry topic is stored in the dead-letter queue, even with a count of 0. Expired locks, the locks of \
     other groups and locks on other brokers have no such effect.";

    DL_5 = "DL-5", Must, "broker", "The request's maximum comes before the group's",
    "For sends and send-backs alike, the maximum is the request's `maxReconsumeTimes`, provided that it has one and \
     its version is 121 (release 3.4.9) or later. Otherwise it is the group's `retryMaxTimes`, by default 16. For a \
     send, the group is the one that the retry topic is named after, not the producer's. The number is used as it \
     stands: neither 0 nor -1 has a special meaning.";

    DL_6 = "DL-6", Compat, "broker", "How a send to a retry topic is checked",
    "The first check that fails gives the answer: the process is a slave (code 2); the topic's name is illegal (29); \
     the queue id is not below the larger of the topic's read and write queue counts, after a missing topic has been \
     created (29); the group is unknown and may not be created (26). A negative queue id lets the broker choose. The \
     write permissions of the topic and of the broker are not consulted. A batch is refused with code 13.";

    DL_7 = "DL-7", Must, "broker", "A send is stored as it was sent",
    "Wherever a send is stored, the copy has the request's body, byte for byte, its flag, sysFlag, born time and \
     properties, and exactly the `reconsumeTimes` that the request gave.";

    DL_8 = "DL-8", Compat, "broker", "What the broker adds to a send",
    "The stored copy gains `MSG_REGION`, `TRACE_ON`, `CLUSTER` and, if it had none, `UNIQ_KEY`, and loses `POP_CK`. It \
     gains neither `RETRY_TOPIC` nor `ORIGIN_MESSAGE_ID`. In the dead-letter queue its `DELAY` is -1. A send with \
     `TRAN_MSG` = true that is bound for the dead-letter queue is acknowledged, yet appears in neither topic. The \
     answer repeats the requested queue id, but its queue offset is that of the queue really written: the dead-letter \
     queue, or the schedule queue of a delayed message.";

    DL_9 = "DL-9", Must, "broker", "A send-back is redirected once its count reaches the maximum",
    "A send-back (36) copies the message that lies at the given offset of the broker's log. The one copy goes to \
     `%DLQ%<group>` if the stored count is at least the maximum (DL-5) or the request's delay level is negative, and \
     otherwise to `%RETRY%<group>`, whether or not the group holds a lock. Its count is one more than the stored one. \
     The original message and the group's committed offset do not change.";

    DL_10 = "DL-10", Must, "broker", "A send-back keeps the message and its origin",
    "The copy that a send-back makes has the original's body, byte for byte, its flag, sysFlag, born time, born host \
     and properties, `UNIQ_KEY` among them. If the original has no `RETRY_TOPIC`, the copy's is the original's topic; \
     if it has no `ORIGIN_MESSAGE_ID`, the copy gets one. Once set, both stay the same in every later round.";

    DL_11 = "DL-11", Compat, "broker", "How a send-back is checked and marked",
    "A new `ORIGIN_MESSAGE_ID` is the offset id of the original; the request's `originMsgId` and `originTopic` are \
     not stored. The copy has `WAIT` = false and, in the dead-letter queue, `DELAY` = 0. Its retry queue is any one \
     below the group's `retryQueueNums`. The first check that fails gives the answer: the process is a slave (code \
     2); the group is unknown (26); the broker is not writable (16); `retryQueueNums` is 0 or less (code 0, though \
     nothing is stored); the retry topic is not writable (16); no message lies at the offset (1); the copy is bound \
     for the dead-letter queue and the request has no `originTopic` (1); the store does not take it (1).";

    DL_12 = "DL-12", Must, "broker", "Retries wait for their delay, dead letters do not",
    "A copy in the retry topic with a delay level above 0 can be pulled once that level's delay has passed since it \
     was stored, and not before. A send's level is its `DELAY` property. A send-back's is its `delayLevel`, where 0 \
     stands for 3 plus the stored count. By default the 18 levels are 1 s, 5 s, 10 s, 30 s, each minute from 1 to 10, \
     20 min, 30 min, 1 h and 2 h; a higher level means the last. A copy with no level can be pulled at once, and so \
     can every copy in the dead-letter queue, whatever level was asked for. A copy may be up to 0.5 s late, or \
     2 s in real time.";

    DL_13 = "DL-13", Compat, "broker", "How a delayed copy waits",
    "A delayed copy first lies in `SCHEDULE_TOPIC_XXXX`, in the queue numbered one below its level. The broker looks \
     at these queues every 100 ms and releases each in the order of arrival. A released copy is a new record, with \
     offsets and a store time of its own and an unchanged count. It still has `DELAY`, lowered to the last level if it \
     was higher, `REAL_TOPIC` and `REAL_QID`.";

    DL_14 = "DL-14", Compat, "broker", "Retry and dead-letter topics are created on demand",
    "Each broker creates these topics for itself, readable and writable, and tells the name server at once. The \
     dead-letter topic appears with its first message and has one queue, number 0, which is written whatever its \
     permission. The retry topic appears with the group's first heartbeat or send-back, with `retryQueueNums` queues, \
     or with the first send to it: then it has the request's `defaultTopicQueueNums` queues, at most 8, if its default \
     topic may be inherited, and otherwise one. A topic that exists keeps its queues and permission. No consumer is \
     subscribed to the dead-letter topic unless it asks.";

    DL_15 = "DL-15", Must, "broker", "A slave writes nothing of its own",
    "A slave refuses sends and send-backs with code 2, stores neither, and releases no delayed copy. It refuses pulls \
     with code 2 as well, unless `slaveReadEnable` is on. It still serves heartbeats (34), offset queries (14), \
     commits (15) and member lists (38).";

    DL_16 = "DL-16", Must, "broker", "What survives a restart and a failover",
    "After a clean restart a broker still has its messages, its waiting delayed copies, its topics, its groups and \
     their offsets, and has no locks and no members. After a failover the new master's log is an unbroken beginning \
     of the old one's. If sends wait for a slave (`SYNC_MASTER` with `inSyncReplicas` of at least 2, or a controller \
     with `allAckInSyncStateSet`), that log holds every send that was answered with code 0, except those with `WAIT` = \
     false.";

    DL_17 = "DL-17", Compat, "broker", "What a failover may lose",
    "A failover loses what had not reached the slave, acknowledged or not: any write where sends do not wait for a \
     slave, which is the default; a send that was answered with 10, 11 or 12; and in every mode the copy made by a \
     send-back, which waits for neither disk nor slave. If the consumer has committed past the original by then, the \
     message is gone. Consumers can pull that tail before it is lost, except under `allAckInSyncStateSet`. Its offsets \
     are given out again, so a consumer that is ahead gets code 21 or skips new messages unawares, and a late \
     send-back fails or copies a different message. Topics that the slave has not copied yet are lost too.";

    DL_18 = "DL-18", Compat, "broker", "What may be stored twice",
    "The broker removes no duplicates: a send or send-back that is repeated, say because its answer was lost, is \
     stored again. After a crash, committed offsets fall back to the last flush (every 5 s), and after a promotion to \
     the slave's last copy of them. The progress of the delay schedule falls back in the same way (it is flushed every \
     10 s), so delayed copies are then released a second time.";

    DL_19 = "DL-19", Must, "client", "A failed message is never dropped",
    "When a concurrent listener fails a message (it returns `RECONSUME_LATER` or null, or throws), the consumer \
     either delivers that message again or hands it over to a broker, by a send-back or by a send to the group's retry \
     topic. It commits no offset beyond the message until a call for it has succeeded or a broker has acknowledged \
     the handover.";

    DL_20 = "DL-20", Must, "client", "The budget ends in the dead-letter queue",
    "Take a concurrent consumer whose `maxReconsumeTimes` is B, where -1 means 16. In the absence of faults, a \
     message that its listener always fails is delivered exactly B + 1 times, each time under the topic that it was \
     first sent to, and then lies in the group's dead-letter queue.";

    DL_21 = "DL-21", Compat, "client", "How a concurrent consumer hands over",
    "A concurrent consumer locks no queue. It hands a failed message over with a send-back (36) to the master of the \
     message's broker, giving its budget and the delay level that the listener set (0 if none), and waits 5 s for the \
     answer. If the send-back fails, it sends the message to the group's retry topic. If that fails too, it raises the \
     message's counter by one and calls the listener again 5 s later. The listener sees the counter go 0, 1, 2 and so \
     on.";

    DL_22 = "DL-22", Must, "broker", "Offsets fall back only so far",
    "A committed offset that a healthy master has held for three flush periods (5 s each) survives that master's \
     crash. One that it has held for three copy periods (60 s each, or 12 s under a controller) while the slave was \
     connected survives the promotion of that slave.";
}
