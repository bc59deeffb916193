//! The catalogue of the journal-ordering suite.
//!
//! *The journal* is the one sequence of entries that follows from the committed log, and a *group* is what one command
//! adds to it. A trade is identified by its `tradeId`, a terminal by its `egressSeq` and `orderId` together.

crate::rules! { "journal-ordering";
    JO_1 = "JO-1", Must, "writer", "Each message is one well-formed entry",
    "A message of schema 3 holds a single trade or terminal, in layout A or B, and ends where its block ends: 8 bytes \
     of header, then `blockLength`. `takerIsBuy` is 0 or 1, and `status` is 2, 3 or 4.";

    JO_2 = "JO-2", Must, "reader", "The block's length tells the layout",
    "Both layouts call themselves version 1, so a reader goes by `blockLength` and takes nothing from beyond the \
     block. Of a longer block or a later version it uses the fields that it knows. It refuses a block too short for \
     layout A, and a message that ends before its block does.";

    JO_3 = "JO-3", Must, "reader", "Foreign messages are not entries",
    "A message whose `schemaId` is not 3, or whose template is neither 1 nor 2, is never taken for a trade or a \
     terminal.";

    JO_4 = "JO-4", Compat, "reader", "Foreign messages are passed over",
    "A reader steps over a message of another schema or template without stopping, and goes on with the next.";

    JO_5 = "JO-5", Must, "writer", "egressSeq follows the cluster's log",
    "An entry's `egressSeq` is the log position at which its command ends, so it never falls inside a recording. The \
     entries of a group stand together, with one `egressSeq` and one `timestamp`. Neither a jump nor a repeat in \
     `egressSeq` is a fault.";

    JO_6 = "JO-6", Must, "writer", "Trades are numbered without a gap",
    "The first trade has `tradeId` 1, and each later one the next number, whatever its market. Snapshots, restarts \
     and changes of leader do not disturb the count. A recording may begin with any number.";

    JO_7 = "JO-7", Must, "writer", "Every trade and every ending is journaled",
    "The journal has each trade, and a terminal for each order, maker or taker, that leaves the book or never gets \
     onto it. The one exception is the order that an amend replaces (JO-10).";

    JO_8 = "JO-8", Must, "writer", "FILLED comes once, after the order's trades",
    "No trade names an `orderId` after its FILLED, and no `orderId` is FILLED twice. The slices of an iceberg are \
     separate orders, although they have one `omsOrderId`.";

    JO_9 = "JO-9", Must, "writer", "A cancelled or rejected order trades no more",
    "Once an order that exists has been journaled as CANCELLED or REJECTED, the money held for it is free again, so \
     no later trade may name it.";

    JO_10 = "JO-10", Must, "writer", "An accepted amend does not end the order",
    "When an amend is accepted, the old `orderId` gets no terminal. The order goes on under a new `orderId`, and \
     keeps its `omsOrderId`.";

    JO_11 = "JO-11", Compat, "writer", "The shape of each group",
    "An `orderId` may have no terminal or several, and may never have been an order. A new order or accepted amend \
     gives each trade, followed by the maker's FILLED if nothing is left of it, and then, unless the taker rests, its \
     FILLED, its CANCELLED (it traded, and the rest cannot stay) or its REJECTED (it is invalid, or did not trade). A \
     cancel always gives one CANCELLED with the sender's `userId`, and with `omsOrderId` 0 if the order is not on the \
     book. A refused amend gives one REJECTED for the old order, which stays on the book. A command for an unknown \
     market gives nothing.";

    JO_12 = "JO-12", Must, "writer", "All nodes record the same journal",
    "Every recording, on leader or follower, is an unbroken stretch of the one journal. An entry has the same bytes on \
     each node, and each time that a replay writes it again. Frame headers, positions and recording ids are each \
     node's own.";

    JO_13 = "JO-13", Must, "writer", "Only what is committed is journaled",
    "A node journals a command only after the cluster has committed it, so a new leader takes nothing back, moves \
     nothing and leaves nothing out. A node that is slow or down merely has less.";

    JO_14 = "JO-14", Compat, "writer", "One recording for each start",
    "A new recording begins, at position 0, when the process starts and when its writer connects again, but not at a \
     snapshot or a change of role.";

    JO_15 = "JO-15", Compat, "writer", "A restart journals the replayed log again",
    "After a restart the node replays the log from its last snapshot, or from the beginning, and the new recording \
     repeats those entries. A recording may have no entry at all, and may stop in the middle of a group. After a \
     reconnect or a purge it may also begin there.";

    JO_16 = "JO-16", Must, "writer", "A node's recordings leave no hole",
    "Read in the order of their ids, with repeats dropped, the recordings of one node are an unbroken stretch of the \
     journal. A node that takes a snapshot while entries still wait in its ring, and then dies, breaks this: no replay \
     brings them back.";

    JO_17 = "JO-17", Must, "writer", "Backpressure loses nothing",
    "While the archive is slow, entries wait and keep their order. The service blocks on a full ring, the writer \
     repeats a refused offer, and if the publication has closed it offers the same entry on a new one.";

    JO_18 = "JO-18", Must, "writer", "Retention stays below the watermark",
    "A purge keeps every entry whose `egressSeq` is the watermark or higher. With a watermark of 0 or less it keeps \
     everything.";

    JO_19 = "JO-19", Must, "reader", "Entries are forwarded in the journal's order",
    "A reader takes one node's recordings of stream 4001 by rising id, each from its start, and then keeps up with \
     the one being written. It forwards in that order, so trades that wait in a batch go out before a later terminal.";

    JO_20 = "JO-20", Must, "reader", "Repeated trades are told by tradeId",
    "A reader begins each epoch with the consumer's last `tradeId`. It drops a trade at or below the last one, and \
     forwards the one that comes next. `egressSeq` has no say in this.";

    JO_21 = "JO-21", Must, "reader", "A gap in the trades halts the reader",
    "When a `tradeId` is more than one above the last, the reader delivers all that preceded it. After that it \
     forwards neither trades nor terminals until it is restarted.";

    JO_22 = "JO-22", Must, "reader", "No terminal is dropped before it is applied",
    "A reader forwards each terminal that the consumer may lack. That includes those at the consumer's watermark, its \
     highest `egressSeq`, because it may have had only part of that group.";

    JO_23 = "JO-23", Compat, "reader", "Terminals below the watermark are dropped",
    "A reader drops a terminal if and only if its `egressSeq` is under the watermark with which the epoch began. \
     Others are forwarded as often as they are read.";

    JO_24 = "JO-24", Must, "reader", "A reader outlives its source",
    "If its node dies, its recording stops or its connection to the consumer breaks, a reader begins a new epoch on \
     some node that it can reach. In the end the consumer has the whole journal.";

    JO_25 = "JO-25", Must, "consumer", "A trade settles once",
    "A trade whose `tradeId` is not above the last one applied changes nothing; gaps are the reader's concern. The \
     watermark never falls. A snapshot holds it and the last `tradeId` together with the balances.";

    JO_26 = "JO-26", Must, "consumer", "A terminal frees the rest of the hold",
    "Whatever its status, a terminal makes all that is still held for the order available again. The hold is found by \
     `userId` and `omsOrderId`. Only in layout A, which has no such id, does `orderId` stand in.";

    JO_27 = "JO-27", Must, "consumer", "A terminal with nothing to free is harmless",
    "If the user or the hold is unknown, the hold is finished, or its release is left to order management (as for \
     iceberg and stop parents), a terminal leaves every balance as it is. It still raises the watermark.";

    JO_28 = "JO-28", Must, "consumer", "Settlement conserves money",
    "The buyer's hold pays price times quantity over 10^8, multiplied in 128 bits and rounded towards zero, and the \
     seller's hold pays the quantity. What a hold lacks is taken from the available balance, as far as that goes, and \
     reported as a fault. The other side receives what was really paid, so no total changes.";

    JO_29 = "JO-29", Must, "writer", "Frames fill a recording from start to stop",
    "From a recording's start position to its stop position, one frame follows another, each with version 0, the type \
     of data or padding, the recording's stream id, and the term id and offset of its place. A length of zero or an \
     absent segment file short of a known stop position is damage, and not the end.";

    JO_30 = "JO-30", Compat, "writer", "Checkpoints point into the recordings",
    "`journal-checkpoints.dat`, next to the archive's folder, is a list of pairs of int64: an entry's `egressSeq` and \
     the position just after that entry. There is a pair for the first entry of each process, and one in each further \
     segment. An incomplete last pair does not count.";

    JO_31 = "JO-31", Must, "writer", "Only an open recording may end in a torn frame",
    "A kill can leave a frame that is blank from a 4096-byte boundary onwards. As the last frame of a recording with \
     no stop position this is no fault: it is left out, with a notice, unless a checksum shows that it is whole. In \
     any other place a torn frame is a failure.";
}
