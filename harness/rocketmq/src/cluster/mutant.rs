//! The faults that can be planted in the simulated broker, to prove that the rules catch them.

macro_rules! mutants {
    ($($variant:ident = $name:literal, $rule:literal, $what:literal;)*) => {
        /// One switch that makes every broker of a cluster wrong in one way.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum BrokerMutant {
            $(#[doc = $what] $variant,)*
        }

        impl BrokerMutant {
            pub const ALL: &[BrokerMutant] = &[$(BrokerMutant::$variant),*];

            /// What follows `mutant:` in its target name.
            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            /// The rule that must catch it.
            pub fn rule(self) -> &'static str {
                [$($rule),*][self as usize]
            }

            pub fn description(self) -> &'static str {
                [$($what),*][self as usize]
            }
        }
    };
}

mutants! {
    GrantsHeldLock = "grants-held-lock", "DL-1", "Grants a lock that another client holds.";
    RenewalKeepsLease = "renewal-keeps-lease", "DL-1", "Grants a renewal but lets the first lease run out.";
    AnyoneUnlocks = "anyone-unlocks", "DL-1", "Lets any client free a lock.";
    UnlocksOnDisconnect = "unlocks-on-disconnect", "DL-2", "Frees a lock when its connection closes.";
    RedirectsAtMaximum = "redirects-at-maximum", "DL-3", "Dead-letters a send whose count equals the maximum.";
    WritesBothTopics = "writes-both-topics", "DL-3", "Stores a dead-lettered send in the retry topic too.";
    RedirectsAnyTopic = "redirects-any-topic", "DL-3", "Dead-letters exhausted sends to ordinary topics.";
    IgnoresLocks = "ignores-locks", "DL-4", "Retries a send although the group holds a lock.";
    CountsExpiredLocks = "counts-expired-locks", "DL-4", "Dead-letters a send because of an expired lock.";
    CountsOtherGroupsLocks = "counts-other-groups-locks", "DL-4", "Dead-letters a send for another group's lock.";
    GroupMaximumWins = "group-maximum-wins", "DL-5", "Ignores the maximum in the request.";
    AbsentMaximumIsZero = "absent-maximum-is-zero", "DL-5", "Reads a missing maximum as 0.";
    UsesProducerGroup = "uses-producer-group", "DL-5", "Takes the default maximum from the producer's group.";
    AcceptsAnyQueue = "accepts-any-queue", "DL-6", "Accepts a send to a queue that the topic lacks.";
    RaisesSendCount = "raises-send-count", "DL-7", "Adds 1 to the count of a send to the retry topic.";
    DropsFlag = "copy-drops-flag", "DL-7", "Clears the flag of a send to the retry topic.";
    DropsCompressionBits = "copy-drops-compression-bits", "DL-7", "Clears the compression bits of such a send.";
    SendBackRedirectsLate = "send-back-redirects-late", "DL-9", "Retries a send-back whose count equals the maximum.";
    SendBackKeepsCount = "send-back-keeps-count", "DL-9", "Does not raise the count of a send-back.";
    IgnoresNegativeLevel = "ignores-negative-level", "DL-9", "Retries a send-back whose level is negative.";
    SendBackHeedsLocks = "send-back-heeds-locks", "DL-9", "Dead-letters a send-back when the group holds a lock.";
    OverwritesRetryTopic = "copy-overwrites-retry-topic", "DL-10", "Replaces RETRY_TOPIC at each send-back.";
    OverwritesOriginId = "copy-overwrites-origin-id", "DL-10", "Replaces ORIGIN_MESSAGE_ID at each send-back.";
    DelaysDeadLetters = "delays-dead-letters", "DL-12", "Applies the delay to a dead-letter copy.";
    LevelOffByOne = "level-off-by-one", "DL-12", "Waits for the delay of the level below.";
    LosesHighLevels = "loses-high-levels", "DL-12", "Never releases a copy whose level is above the last.";
    WriteOnlyDlq = "write-only-dlq", "DL-14", "Creates the dead-letter queue without read permission.";
    DlqKeepsQueueId = "dlq-keeps-queue-id", "DL-14", "Dead-letters a send under the queue id that it asked for.";
    SlaveAcceptsSends = "slave-accepts-sends", "DL-15", "Stores sends and send-backs on a slave.";
    SlaveReleases = "slave-releases-delayed", "DL-15", "Releases delayed copies on a slave.";
    RestartKeepsLocks = "restart-keeps-locks", "DL-16", "Keeps its locks across a restart.";
    RestartDropsDelayed = "restart-drops-delayed", "DL-16", "Forgets pending delayed copies at a restart.";
    SkipsSlaveWait = "skips-slave-wait", "DL-16", "Acknowledges a send that no slave has, in every mode.";
    Deduplicates = "deduplicates", "DL-18", "Acknowledges a repeated handover without storing it.";
    NeverFlushesOffsets = "never-flushes-offsets", "DL-22", "Writes offsets to disk only at a clean stop.";
    NeverCopiesOffsets = "never-copies-offsets", "DL-22", "Leaves offsets out of what a slave copies.";
    DeepHeirDropsDelayed = "deep-heir-drops-delayed", "DL-16",
        "Forgets pending delayed copies when a broker that has been promoted then restarts.";
    DeepDeposedMasterAccepts = "deep-deposed-master-accepts", "DL-15",
        "Stores sends on a slave that has seen a promotion and then crashed.";
}

impl BrokerMutant {
    pub fn named(name: &str) -> Option<BrokerMutant> {
        BrokerMutant::ALL.iter().copied().find(|mutant| mutant.name() == name)
    }
}
