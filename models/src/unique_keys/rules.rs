//! The catalogue of the unique-keys suite.

crate::rules! { "unique-keys";
    UK_1 = "UK-1", Must, "client", "The key is a SHA-256 of four parts",
    "A key is the 32 bytes of SHA-256 over UTF-8 text that joins, with no escaping and in this order: `&kind=` and \
     the kind, unless `exclude_kind` is set; `&args=` and the args (UK-4, UK-9) under `by_args`; `&period=` and the \
     period (UK-13) under `by_period`; `&queue=` and the queue under `by_queue`.";

    UK_2 = "UK-2", Must, "client", "Nothing else goes into the key",
    "The set of states, the period's length, the priority, tags, metadata and attempts leave the key as it is. A job \
     that names no queue is hashed with `default`.";

    UK_3 = "UK-3", Must, "client", "A job with no option has no key",
    "If no unique option is set, `unique_key` and `unique_states` are both NULL, not empty, and the job can be \
     inserted any number of times. A `by_state` that lists states is enough to make a job unique by its kind.";

    UK_4 = "UK-4", Must, "client", "Top-level members are sorted",
    "Without selected paths, the hashed args are an object with every top-level member, ordered by the UTF-8 bytes \
     of the decoded names: `10` comes before `2`, and U+E000 before U+1F600. No whitespace surrounds a name or a \
     value.";

    UK_5 = "UK-5", Must, "client", "Values are copied, not rewritten",
    "Each value goes into the hash with the bytes that it has in the encoded args. That covers the spelling and size \
     of a number (`-0`, `1.0`, `1e+100`), the escapes of a string, `null`, and the order, repeats and whitespace \
     within an object or array.";

    UK_6 = "UK-6", Must, "client", "Names are literal, and the first counts",
    "A member's name is never a path or a pattern, be it empty, `a.b`, `@x`, `:x` or `*`. Where several names decode \
     to the same text, only the first of those members is hashed.";

    UK_7 = "UK-7", Must, "client", "Names are written anew",
    "A name is decoded before it is hashed. If all its bytes lie from 0x20 to 0x7F, with no quote or backslash among \
     them, it is put in quotes unchanged, `<` included. Any other name is escaped throughout: `\\\"`, `\\\\`, `\\b`, \
     `\\f`, `\\n`, `\\r` and `\\t` in their short forms; other bytes below 0x20, `<`, `>`, `&`, U+2028 and U+2029 as \
     `\\u` with four lower-case digits; the rest, `/` and 0x7F too, unchanged.";

    UK_8 = "UK-8", Must, "client", "Args must be an object",
    "Under `by_args` without selected paths, both `{}` and `[]` are hashed as `{}`. A job whose args are any other \
     array, or a string, number, boolean or `null`, is refused.";

    UK_9 = "UK-9", Must, "client", "Selected paths pick values",
    "A selected path is a list of literal names: `[\"user.id\"]` is not `[\"user\", \"id\"]`. It picks the first \
     value in the text that all its names lead to, even under a repeated parent. That value, `null` included, is \
     copied and nested under the same names. A path that leads nowhere adds nothing, not even its parents, and if \
     none leads anywhere the hashed args are empty text, not `{}`.";

    UK_10 = "UK-10", Must, "client", "Selected paths have one order",
    "Paths are taken in the byte order of their names joined with dots. Of two that join to the same text, the first \
     is the one that has a boundary where the other has a literal dot. Members are written in the order in which \
     they come into being, so `a-b`, `a` then `c`, and `a.c` give `{\"a-b\":2,\"a\":{\"c\":1},\"a.c\":3}`.";

    UK_11 = "UK-11", Compat, "client", "Inputs with no agreed key",
    "No verdict is given on: a path that is the start of another; a path with a name that is empty, all digits or \
     `-1`; selected paths on args that are no object; invalid Unicode; an empty `by_state` with no other option; a \
     `scheduled_at` of 0001-01-01T00:00:00Z.";

    UK_12 = "UK-12", Must, "client", "The period follows the schedule",
    "The instant that decides a job's period is its `scheduled_at`, whether that is past or to come. Only a job \
     without one uses the client's clock.";

    UK_13 = "UK-13", Must, "client", "Periods count from the year 1",
    "The instant is rounded down, to the nanosecond, to a whole number of periods since 0001-01-01T00:00:00Z, and \
     written in UTC as `YYYY-MM-DDTHH:MM:SSZ` without its fraction. Neither the offset that it was given in nor the \
     zone of the process matters.";

    UK_14 = "UK-14", Must, "client", "One bit for each state",
    "The mask is the sum of available 1, cancelled 2, completed 4, discarded 8, pending 16, retryable 32, running 64 \
     and scheduled 128, however `by_state` orders or repeats them. If `by_state` is absent or empty the mask is 245: \
     every state but cancelled and discarded.";

    UK_15 = "UK-15", Must, "client", "Invalid options are refused",
    "A job is refused, and nothing written, if its `by_state` has an unknown state or lacks any of available, \
     pending, running and scheduled; if its period is under a second but not zero; or if it has `exclude_kind` \
     without `by_args`, `by_period` or `by_queue`.";

    UK_16 = "UK-16", Compat, "client", "Args are encoded as Go encodes them",
    "Since values are copied, two producers agree on a key only if they encode alike. Go writes no whitespace, and \
     escapes every string as UK-7 escapes an odd name. From JSON that the caller gives as text it removes whitespace \
     and escapes `<`, `>`, `&`, U+2028 and U+2029, and keeps the rest.";

    UK_17 = "UK-17", Must, "client", "One holder for each key",
    "A row holds its key while its state is in its own mask. Among the jobs that these rules give the same key, at \
     most one is a holder at any time, no matter which clients inserted them.";

    UK_18 = "UK-18", Must, "client", "A free key gives a new row",
    "When nothing holds the key, an insert adds one row with the job's key and mask, and returns that row without \
     the duplicate flag. The row is pending if that was asked for, otherwise scheduled if the job has a \
     `scheduled_at`, even a past one, and otherwise available.";

    UK_19 = "UK-19", Must, "client", "A held key gives its holder",
    "When a row holds the key, an insert succeeds with the duplicate flag and returns that row as it stands. It adds \
     no row and changes no column. Whether a row holds depends on its own mask, not on the new job's.";

    UK_20 = "UK-20", Compat, "client", "A duplicate locks its holder",
    "An insert that turns out to be a duplicate still takes an id from the sequence, and keeps the holder's row \
     locked until its transaction ends.";

    UK_21 = "UK-21", Must, "client", "A batch is whole and in order",
    "Either every job of a batch takes effect or none does. There is one result for each job, in the order given, \
     and a duplicate among them does not keep the others out.";

    UK_22 = "UK-22", Must, "client", "A batch cannot repeat a key",
    "A batch in which two jobs have the same key fails as a whole, whether or not a row holds that key. A batch with \
     no jobs is refused.";

    UK_23 = "UK-23", Compat, "client", "A repeated key aborts the transaction",
    "It is the database that refuses a batch with a repeated key (21000). A caller's transaction is therefore \
     aborted, and its later inserts fail (25P02).";

    UK_24 = "UK-24", Must, "client", "Inserts belong to the caller's transaction",
    "Nobody else sees a job inserted in a caller's transaction before that commits, and a rollback leaves no trace \
     of it. A second insert of its key in the same transaction is a duplicate of it.";

    UK_25 = "UK-25", Must, "client", "A race has one winner",
    "An insert waits for any open transaction that has inserted its key. It ends as a duplicate if that transaction \
     commits, and adds the row if it rolls back. Of any number of racing inserts exactly one is not flagged, and all \
     return its row.";

    UK_26 = "UK-26", Compat, "client", "Only equal keys wait",
    "Inserts of different keys do not wait for each other. Two transactions that take two keys in opposite orders \
     deadlock, and the loser's insert returns the error (40P01) with no second try.";

    UK_27 = "UK-27", Must, "client", "A key is free when its holder lets go",
    "Once the holder's deletion, or its move to a state outside its mask, has committed, the key can be inserted \
     again; an insert waits to learn whether it commits. The earlier row keeps its key. With the default mask a \
     completed job goes on holding until it is deleted.";

    UK_28 = "UK-28", Must, "client", "A job cannot come back to a held key",
    "A retry of a row whose key another row holds fails and changes nothing (23505). When such a row comes due, the \
     scheduler discards it and sets `unique_key_conflict` to `scheduler_discarded` in its metadata. Of several due \
     rows with one free key, the first by priority, `scheduled_at` and id goes on. A row is never in conflict with \
     itself.";

    UK_29 = "UK-29", Must, "client", "A commit notifies the queue",
    "When a new available job commits, the channel `<schema>.river_insert` gets a JSON object whose `queue` is the \
     job's, unless the client has only just notified that queue (UK-30). No notification comes before the commit or \
     after a rollback.";

    UK_30 = "UK-30", Compat, "client", "Which inserts notify, and how",
    "The payload reads `{\"queue\": \"default\"}`, space included. A scheduled or pending job causes none, while a \
     duplicate that would have been available does. A client notifies each queue at most once in 100 ms, and counts \
     a notification that was rolled back.";

    UK_31 = "UK-31", Must, "client", "Success means committed",
    "When an insert outside a transaction succeeds, or the commit of a transaction in which nothing failed, its rows \
     are committed.";

    UK_32 = "UK-32", Must, "client", "A cut transaction is over",
    "An attempt whose connection is cut before its commit reaches the server leaves neither a row nor a \
     notification. A caller's transaction fails from then on, and is never continued on another connection.";

    UK_33 = "UK-33", Must, "client", "A lost reply adds no row",
    "If the connection is cut after the commit and the reply is lost, all the rows stay, and the same unique job \
     inserted again is a duplicate of its row. No call ever adds two rows for one job, whether or not it is unique.";

    UK_34 = "UK-34", Must, "client", "A client recovers",
    "When a primary can be reached again, the same process inserts again, after at most one failure for each \
     connection in its pool. Inserts that wait for a key held by a half-open backend go on when that backend ends.";

    UK_35 = "UK-35", Must, "client", "A synchronous failover loses nothing",
    "After a failover to a synchronous standby, each job whose insert succeeded is still there and still makes \
     duplicates of its key. An insert that reaches a standby fails (25006), and is not reported as a success.";

    UK_36 = "UK-36", Must, "client", "After a lossy failover, the rows decide",
    "A failover to an asynchronous standby may lose the latest transactions, each as a whole, through no fault of \
     the client. From then on answers must agree with the rows that survived: a lost key is free, and a lost id may \
     be given out again.";
}
