//! The names of the numbers that the store keeps, such as counters and the live model's version.

/// A number that the store keeps under a name. It is 0 until it is set.
#[derive(Clone, Copy, Debug)]
pub enum Counter {
    /// The seed of the key that tokens are hashed with.
    Seed,
    /// The version of the model that every node should have.
    Live,
    /// After a rollback, the newest change to the lessons that the live model leaves out.
    LiveFrom,
    /// 1 while a rollback holds the live model.
    Held,
    /// 1 while the live model may hold lessons that were erased.
    Erasing,
    /// Rises with every new model, rollback and erasure. A candidate from before one is turned down.
    Generation,
    /// The newest change to the lessons.
    Revision,
    /// The newest change to the list of people whom mailboxes have written to.
    Correspondents,
    /// The newest change to what recent mail has shown.
    Traffic,
    /// Rises when a mailbox is added.
    Mailboxes,
    /// Changes with every erasure, restore and renamed mailbox, after which every node has to
    /// discard what it has copied from the store.
    Erasures,
    /// Rises when the console asks for moves.
    PendingMoves,
    /// Rises when a lease is given up, lapses or is taken.
    FreedLeases,
    /// The highest number given to a lesson, verdict, decision, mailbox or folder.
    LastId,
    /// The highest number given to a model.
    LastVersion,
    /// Written only to see whether writing works.
    Probe,
}

impl Counter {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Seed => "seed",
            Self::Live => "live",
            Self::LiveFrom => "live_from",
            Self::Held => "held",
            Self::Erasing => "erasing",
            Self::Generation => "generation",
            Self::Revision => "revision",
            Self::Correspondents => "letters",
            Self::Traffic => "traffic",
            Self::Mailboxes => "mailboxes",
            Self::Erasures => "erasures",
            Self::PendingMoves => "pending_moves",
            Self::FreedLeases => "vacancies",
            Self::LastId => "last_id",
            Self::LastVersion => "last_version",
            Self::Probe => "probe",
        }
    }
}
