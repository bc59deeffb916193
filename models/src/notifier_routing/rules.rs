//! The catalogue of the notifier-routing suite. Its reference is substrate 0.8.1 with the JSON codec.
//!
//! A *transport* broadcasts opaque payloads. Each node's *router* turns a payload into calls of the *handlers* that are
//! registered for its *route*, a type and a key; that is one *dispatch*. A *subscription* follows an atom, a journal or
//! a mailbox by reading a *store*, and ends with a *terminal*.

crate::rules! { "notifier-routing";
    NR_1 = "NR-1", Must, "client", "One payload for each call",
        "Give the transport exactly one payload for each notification, whether or not anybody listens. It is a JSON \
         object of three strings: `key`; `primitiveType`, one of ATOM, JOURNAL and MAILBOX; and `eventType`, which is \
         DELETED for a delete, COMPLETED for a journal's completion and CHANGED for a write. Creating an atom is a \
         write. Creating a journal or a mailbox sends nothing.";
    NR_2 = "NR-2", Compat, "client", "Exact bytes",
        "Write the members in the order key, primitiveType, eventType, with no spaces and nothing else. In a key, \
         escape only quotes, backslashes and control characters, with upper-case hex digits.";
    NR_3 = "NR-3", Must, "client", "Every handler, once",
        "For each payload that arrives, call every handler of its route once, with the payload's key and event. The \
         order of the members and the spaces between them make no difference.";
    NR_4 = "NR-4", Must, "client", "Exact keys",
        "Call no handler of another key. Two keys match only if they are the same string: prefixes, wildcards, case, \
         spaces and Unicode normalisation play no part.";
    NR_5 = "NR-5", Must, "client", "Types are apart",
        "Keep the routes of one key under different types apart, and do not read a type out of a key's prefix.";
    NR_6 = "NR-6", Must, "client", "No magic keys",
        "Take the event from `eventType` alone. Keys that hold `__DELETED__`, `__COMPLETED__` or `delivered` are keys \
         like any other.";
    NR_7 = "NR-7", Must, "client", "No replay",
        "Forget a payload that finds no handler. A handler never hears what arrived before it was registered.";
    NR_8 = "NR-8", Must, "client", "Malformed payloads",
        "Drop a malformed payload without calling a handler, without throwing into the transport, and without harm to \
         later payloads. It is malformed if it is not a whole JSON object, if one of the three members is absent or \
         null, or if it names an unknown type or event.";
    NR_9 = "NR-9", Compat, "client", "Lenient reading",
        "Pass over unknown members and a byte order mark, and take the last of a repeated member. Drop a payload with \
         anything after the object. Trim the names of types and events, and accept their positions, from 0, as numbers \
         or strings. Read a number or boolean key as its text. Route COMPLETED for atoms and mailboxes too.";
    NR_10 = "NR-10", Must, "client", "A handler that throws",
        "When a handler throws, keep it registered, call the route's other handlers, and let the exception reach \
         neither the transport nor the producer.";
    NR_11 = "NR-11", Compat, "client", "Order of handlers",
        "Call a route's handlers one at a time, in the order of their registration. A handler object that is \
         registered twice is called twice.";
    NR_12 = "NR-12", Must, "client", "Cancel takes effect",
        "Once a registration's cancel has returned, no dispatch that begins afterwards calls it.";
    NR_13 = "NR-13", Must, "client", "Cancel touches only its own",
        "A cancel removes its own registration and no other, even if it is repeated, if another registration has the \
         same handler object, or if another is being made for the same key at that moment.";
    NR_14 = "NR-14", Must, "client", "Calls from inside a handler",
        "A handler may subscribe and cancel. That neither throws nor deadlocks, and makes the dispatch neither skip \
         nor repeat another handler.";
    NR_15 = "NR-15", Compat, "client", "A dispatch keeps its list",
        "A dispatch calls the handlers that its route had when it began: also one that is cancelled on the way, and \
         not one that is added.";
    NR_16 = "NR-16", Compat, "client", "One way in",
        "Subscribe to the transport once, when the router is made, and stay subscribed. A node's own notifications \
         reach its handlers through the transport, like any others.";
    NR_17 = "NR-17", Compat, "client", "No filter, no sorting",
        "Hand notifications on in the order of their arrival, and each copy of a repeated one.";
    NR_18 = "NR-18", Must, "client", "A best-effort transport",
        "A transport may lose, delay, repeat and reorder payloads, and subscriptions must keep their rules all the \
         same. What it does deliver has the bytes that were sent.";
    NR_19 = "NR-19", Must, "client", "Write, then notify",
        "Write to the store before notifying. If the transport then throws, the write stands.";
    NR_20 = "NR-20", Must, "client", "The first terminal stays",
        "A subscription has one terminal, the first to occur. After `next` has returned it, every `next` returns it \
         again at once, no value follows, and the subscription is not active.";
    NR_21 = "NR-21", Must, "client", "Terminals have causes",
        "End with Completed only for a completed journal or a delivered mailbox; with Deleted only after a delete of \
         that type and key; with Expired only after the time to live, or after a delete; with Errored only after a \
         failure of the store; and with Cancelled only after a cancel or a shutdown on that node.";
    NR_22 = "NR-22", Must, "client", "Cancelling a subscription",
        "A cancel makes the subscription inactive, wakes a waiting `next`, and ends it with Cancelled unless it \
         already had a terminal. It may be repeated, and leaves the primitive and other subscribers alone.";
    NR_23 = "NR-23", Must, "client", "Nothing after the end",
        "Deliver nothing that was written after the cancel returned. A subscription that is no longer active stops \
         reading the store, and removes its handler from the router.";
    NR_24 = "NR-24", Compat, "client", "Buffered values first",
        "Hand out the values that are already buffered before the terminal, after a cancel too. Stay active until the \
         terminal has been read or the subscription is cancelled.";
    NR_25 = "NR-25", Must, "client", "Callbacks",
        "Run a subscriber's callbacks one at a time and in order, and finish with exactly one terminal callback, after \
         a cancel too. A callback that throws does not end the subscription.";
    NR_26 = "NR-26", Must, "client", "Right without notifications",
        "Even if every notification is lost, a subscriber gets an atom's latest value, a journal's entries and its \
         completion, and a mailbox's value, and reaches a terminal after a delete or an expiry. It has 30 s for \
         each.";
    NR_27 = "NR-27", Compat, "client", "The 1 s poll",
        "A waiting subscriber gets a write at once if its notification arrives, and otherwise within 1 s and one read \
         of the store.";
    NR_28 = "NR-28", Compat, "client", "An unannounced delete is an expiry",
        "End with Expired when the store shows a delete whose notification has not arrived.";
    NR_29 = "NR-29", Compat, "client", "A stale Deleted",
        "Trust a Deleted notification without reading the store. A late one therefore ends a subscription to a \
         primitive that has been created again.";
    NR_30 = "NR-30", Must, "client", "Spurious notifications",
        "A Changed or Completed notification that stands for nothing new brings neither a value nor a terminal.";
    NR_31 = "NR-31", Compat, "client", "Failed reads and interrupts",
        "End with Errored at the first read of the store that fails. When the thread in `next` is interrupted, return \
         Timeout and become inactive.";
    NR_32 = "NR-32", Must, "client", "Atoms",
        "Begin with the atom's current value, unless the subscriber has shown its token. Then deliver writes in their \
         order: some may be left out, but not the latest, and no token comes twice in a row.";
    NR_33 = "NR-33", Must, "client", "Mailboxes",
        "Give every subscriber of a mailbox, however late, its value once and then Completed. Refuse a second \
         delivery as full.";
    NR_34 = "NR-34", Must, "client", "Journal order",
        "Deliver a journal's entries by rising id, each once and with none left out, however many writers append at \
         the same time. Ids compare as numbers.";
    NR_35 = "NR-35", Must, "client", "Where a journal subscription starts",
        "Start after the newest entry, just after a given id, or with the last n entries, as the subscriber asks. \
         Resuming after the last id seen, on any node, neither loses nor repeats an entry.";
    NR_36 = "NR-36", Must, "client", "Journal completion",
        "Deliver Completed only after all of a journal's entries, whatever the backlog, and refuse an append to a \
         completed journal. Any other terminal may come before the last entry.";
    NR_37 = "NR-37", Must, "client", "A slow consumer",
        "A journal subscriber that does not read holds up nobody but itself: not producers, not other subscribers, \
         not the transport. It loses no entry when its queue is full.";
    NR_38 = "NR-38", Must, "client", "Shutdown cancels",
        "Stopping a node cancels all its active subscriptions, and none of another node. Stopping it again does \
         nothing.";
    NR_39 = "NR-39", Must, "client", "Subscribing too late",
        "Cancel a subscription that is made while its node stops. One that is made afterwards is already cancelled \
         when the call returns.";
    NR_40 = "NR-40", Must, "client", "One deadline for shutdown",
        "During a stop, a cancel that blocks or throws delays no other. The stop returns within 5 s in all, and \
         abandons what has not finished.";
    NR_41 = "NR-41", Compat, "client", "The coordinator's life cycle",
        "The shutdown coordinator runs from the moment that it is made, and again after `start`. Its phase is \
         2147483647. A stop with a callback returns at once, and runs the callback when it is done.";
    NR_42 = "NR-42", Must, "client", "Reconnecting",
        "When the server can be reached again after a lost connection, a restart or a failover, registered handlers \
         hear new notifications, once each, without having to subscribe again.";
    NR_43 = "NR-43", Must, "client", "One channel",
        "Send and receive all types and keys on one channel of the server: as they are on Redis and NATS, in padded \
         Base64 on PostgreSQL. Go on listening whatever else is published there.";
}
