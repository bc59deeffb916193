//! The faults that can be planted in the reference, to prove that the rules catch them.

use lockstride_engine::{Mutant, Subject};
use lockstride_models::journal_ordering::*;

lockstride_engine::mutants! {
    /// One switch that makes the reference wrong in one way.
    Switch;
    AlignsFields = "aligns-fields", [JO_1], "Aligns each int64 of an entry to 8 bytes.";
    StatusFromZero = "status-from-zero", [JO_1], "Numbers a terminal's status from 0.";
    CountsEgressSeq = "counts-egress-seq", [JO_5], "Takes egressSeq from a counter of its own.";
    WallClockTimestamps = "wall-clock-timestamps", [JO_5, JO_12], "Stamps entries with the node's own clock.";
    SnapshotLacksOmsIds = "snapshot-lacks-oms-ids", [JO_12], "Leaves the OMS ids of resting orders out of snapshots.";
    TradeIdPerMarket = "trade-id-per-market", [JO_6], "Numbers the trades of each market separately.";
    RestartResetsTradeId = "restart-resets-trade-id", [JO_6], "Leaves the last tradeId out of snapshots.";
    FailoverResetsTradeId = "failover-resets-trade-id", [JO_6], "Numbers trades from 1 under each new leader.";
    NoMakerFilled = "no-maker-filled", [JO_7], "Journals no FILLED for a maker.";
    FilledBeforeTrade = "filled-before-trade", [JO_8], "Journals a maker's FILLED ahead of its last trade.";
    CancelsRestingTaker = "cancels-resting-taker", [JO_9], "Journals CANCELLED for a taker that trades and then rests.";
    RejectsRestingOrder = "rejects-resting-order", [JO_9],
        "Journals REJECTED for an order that stays on the book when its amend is refused, as Open Exchange does.";
    AmendEndsOldOrder = "amend-ends-old-order", [JO_10], "Journals CANCELLED for the order that an amend replaces.";
    AmendChangesOmsId = "amend-changes-oms-id", [JO_10], "Gives the order that an amend makes a new OMS id.";
    OnlyLeaderJournals = "only-leader-journals", [JO_12, JO_16], "Journals nothing while it is a follower.";
    JournalsBeforeCommit = "journals-before-commit", [JO_13], "As leader, applies a command once its own log has it.";
    SilentReplay = "silent-replay", [JO_16], "Journals nothing while it replays its log after a restart.";
    SnapshotAheadOfRecording = "snapshot-ahead-of-recording", [JO_16], "Takes a snapshot with entries in its ring.";
    DropsOnFullRing = "drops-on-full-ring", [JO_17], "Drops entries while its ring is full.";
    DropsOnClosedPublication = "drops-on-closed-publication", [JO_17], "Drops the entry that finds its publication closed.";
    PurgesThroughWatermark = "purges-through-watermark", [JO_18], "Purges the entries at the watermark too.";
    PurgesWithoutWatermark = "purges-without-watermark", [JO_18], "Takes a watermark of 0 as leave to purge everything.";
    LosesSegment = "loses-segment", [JO_29], "Leaves an archive without one of its segment files.";
    WrongTermOffset = "wrong-term-offset", [JO_29], "Leaves an archive in which a frame has a wrong term offset.";
    TearsFrame = "tears-frame", [JO_31], "Leaves an archive with a torn frame short of a recording's end.";

    AssumesLayoutB = "assumes-layout-b", [JO_2], "Reads OMS ids from beyond a block of layout A.";
    AcceptsShortMessage = "accepts-short-message", [JO_2], "Reads a message that is too short as if zeros followed.";
    IgnoresSchemaId = "ignores-schema-id", [JO_3], "Decodes by the template alone, whatever the schema.";
    ReadsNewestRecording = "reads-newest-recording", [JO_19], "Reads only the newest recording of a node.";
    TerminalOvertakesBatch = "terminal-overtakes-batch", [JO_19], "Sends a terminal ahead of trades that it has batched.";
    DedupesByEgressSeq = "dedupes-by-egress-seq", [JO_20], "Drops a trade whose egressSeq it has seen.";
    HaltsOnEgressJump = "halts-on-egress-jump", [JO_20], "Takes a jump in egressSeq for a gap.";
    HaltsOnRepeat = "halts-on-repeat", [JO_20], "Takes a repeated trade for a gap.";
    ForwardsRepeats = "forwards-repeats", [JO_20], "Forwards trades that the consumer has had.";
    ForwardsPastGap = "forwards-past-gap", [JO_21], "Goes on after a gap in the trades.";
    TerminalsAfterHalt = "terminals-after-halt", [JO_21], "Goes on forwarding terminals after a gap.";
    SkipsAtWatermark = "skips-at-watermark", [JO_22], "Drops the terminals at the consumer's watermark.";
    WaitsOnDeadRecording = "waits-on-dead-recording", [JO_24], "Waits for ever at the end of a recording whose node died.";

    SettlesRepeat = "settles-repeat", [JO_25], "Settles a trade each time that it arrives.";
    SnapshotLacksPosition = "snapshot-lacks-position", [JO_25], "Snapshots its balances without its position.";
    ReleasesByOrderId = "releases-by-order-id", [JO_26], "Looks a terminal's hold up by orderId.";
    FailsOnUnknownOrder = "fails-on-unknown-order", [JO_27], "Fails on a terminal for which it holds nothing.";
    ReleasesTwice = "releases-twice", [JO_27], "Keeps a hold that it has released, and releases it again.";
    ReleasesManagedHold = "releases-managed-hold", [JO_27], "Releases a hold that belongs to order management.";
    MultipliesIn64Bits = "multiplies-in-64-bits", [JO_28], "Lets price times quantity overflow.";
    PaysInFull = "pays-in-full", [JO_28], "Pays the other side more than it could draw.";
}

pub fn mutants() -> Vec<Mutant> {
    Switch::all()
}

/// The one switch that is set, if any.
#[derive(Clone, Copy, Default)]
pub struct Planted(Option<Switch>);

impl Planted {
    pub fn of(subject: &Subject) -> Planted {
        let Subject::Mutant(name) = subject else { return Planted(None) };
        Planted(Switch::named(name))
    }

    pub fn is(self, switch: Switch) -> bool {
        self.0 == Some(switch)
    }
}
