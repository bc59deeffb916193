//! Lawful variants of a reference. They show that a MUST rule accuses nobody for merely being different.

use lockstride_models::Time;

use crate::random::{self, Rng, Stream};
use crate::{Protocol, Sim};

/// One way to use the freedom that the MUST rules leave. The target is `variant:NAME`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    Hasty,
    Patient,
    Contrary,
    Mixed,
}

impl Variant {
    pub const ALL: [Variant; 4] = [Variant::Hasty, Variant::Patient, Variant::Contrary, Variant::Mixed];

    pub fn name(self) -> &'static str {
        match self {
            Variant::Hasty => "hasty",
            Variant::Patient => "patient",
            Variant::Contrary => "contrary",
            Variant::Mixed => "mixed",
        }
    }

    pub fn about(self) -> &'static str {
        match self {
            Variant::Hasty => "The reference with short timers and small batches",
            Variant::Patient => "The reference with long timers and large batches",
            Variant::Contrary => "The reference with other orders and methods, wherever the MUST rules allow one",
            Variant::Mixed => "The reference with timers, batches, orders and methods that each seed draws anew",
        }
    }
}

/// Makes the choices that the MUST rules leave to a reference. Without a variant, each is the usual one.
pub struct Leeway(Option<(Variant, Stream)>);

impl Leeway {
    /// For the plain reference.
    pub const NONE: Leeway = Leeway(None);

    /// For the variant that `sim` runs. Within a run, one `concern` always makes the same choices.
    pub fn of<P: Protocol>(sim: &Sim<P>, concern: &str) -> Leeway {
        Leeway(sim.setting().variant.map(|variant| (variant, sim.stream(concern))))
    }

    /// Chooses a size or a count.
    pub fn size<T: Copy>(&mut self, usual: T, [least, most]: [T; 2]) -> T {
        match &mut self.0 {
            None | Some((Variant::Contrary, _)) => usual,
            Some((Variant::Hasty, _)) => least,
            Some((Variant::Patient, _)) => most,
            Some((Variant::Mixed, stream)) => [usual, least, most][stream.random_range(0..3)],
        }
    }

    /// Chooses a time. All three are in milliseconds.
    pub fn millis(&mut self, usual: u64, [least, most]: [u64; 2]) -> Time {
        if let Some((Variant::Mixed, stream)) = &mut self.0
            && stream.random_ratio(1, 4)
        {
            return random::time_between(stream, Time::millis(least), Time::millis(most));
        }
        Time::millis(self.size(usual, [least, most]))
    }

    /// Whether to do something in another way than the usual one.
    pub fn departs(&mut self) -> bool {
        match &mut self.0 {
            Some((Variant::Contrary, _)) => true,
            Some((Variant::Mixed, stream)) => stream.random(),
            _ => false,
        }
    }
}
